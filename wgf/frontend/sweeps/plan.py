"""The runs of a sweep, checked for bad input before any of them starts."""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from wgf.driver.resuming import Request
from wgf.driver.room import check_memory
from wgf.driver.sameness import content_differences, differences
from wgf.errors import InputError, SolverError
from wgf.frontend.experiment import Overrides, Source, read
from wgf.frontend.experiment.document import Document, Setting
from wgf.frontend.sweeps.combinations import Combination
from wgf.frontend.sweeps.parcels import Parcel
from wgf.methods import Particles
from wgf.methods.base import Busy, Snapshot, Step
from wgf.methods.dispatch import evolve
from wgf.results.saved import Saved
from wgf.results.storage import as_stored

REHEARSAL_SECONDS = 5.0  # of processor time, for all the runs together
REHEARSAL_BYTES = 500e6  # a run that needs more is not rehearsed


@dataclass(frozen=True)
class Job:
    combination: Combination
    document: Document
    parcel: Parcel
    draws_seed: bool
    memory: int

    def difference(self, saved: Saved) -> str:
        """How the experiment of a stored run differs from this one, or "". Any seed will do for one that is drawn."""
        experiment, old = self.parcel.unpack({}), saved.result.config
        with _naming(self.combination, self.document):
            new = as_stored(
                Request(experiment.problem, experiment.times, experiment.method, self.parcel.config).config()
            )
        if self.draws_seed:
            new["solver"]["seed"] = old["solver"].get("seed")
        found = chain(differences(old, new), content_differences(saved.plan, experiment.problem))
        return next((f"{'.'.join(map(str, key))} has {text}" for key, text in found), "")


def plan(source: Source, combinations: list[Combination], overrides: Overrides) -> list[Job]:
    """A job for each combination. Raises `InputError` for the first that is no valid experiment."""
    common = _settings(overrides)
    for setting in common:
        if swept := next((path for path in combinations[0].texts if f"{setting.path}.".startswith(f"{path}.")), None):
            error = InputError(
                f"the sweep over {swept} would replace this; set it in the swept values, or leave it out"
            )
            error.place = setting.place
            raise error
    return [_job(source, common, combination) for combination in combinations]


def _job(source: Source, common: list[Setting], combination: Combination) -> Job:
    own = sorted(combination.settings, key=lambda setting: setting.path)  # a key goes before the keys below it
    settings: list[Any] = [*common, *own]
    with _naming(combination):
        experiment = read(source, settings)
    document, method, problem = experiment.document, experiment.method, experiment.problem
    draws_seed = isinstance(method, Particles) and document.data["solver"].get("seed") is None
    return Job(combination, document, Parcel.of(experiment), draws_seed, method.memory(problem.grid))


def rehearse(jobs: list[Job]) -> None:
    """Take runs up to their first snapshot, by when most bad input has shown, for as long as that is quick."""
    spent: list[float] = []
    # Signals go to the main thread only, and Numba is not safe to interrupt.
    with ThreadPoolExecutor(1) as aside:
        for job in _each_value_early(jobs):
            if sum(spent[1:]) > REHEARSAL_SECONDS:  # the first may have had to compile
                return
            if job.memory < REHEARSAL_BYTES:
                began = time.process_time()
                with _naming(job.combination, job.document):
                    aside.submit(_begin, job).result()
                spent.append(time.process_time() - began)


def check_fit(jobs: list[Job]) -> None:
    """Refuse jobs of which one is too large for this machine's memory."""
    largest = max(jobs, key=lambda job: job.memory)
    with _naming(largest.combination, largest.document):
        experiment = largest.parcel.unpack({})
        check_memory(experiment.problem.grid, experiment.method, 0)


def _begin(job: Job) -> None:
    experiment = job.parcel.unpack({})
    with suppress(SolverError):  # no fault of the input; the run itself will report it
        events = evolve(experiment.method, experiment.problem, experiment.times)
        next(event for event in events if isinstance(event, Snapshot | Step | Busy))


def _each_value_early(jobs: list[Job]) -> list[Job]:
    """The jobs, beginning with those in which some value first appears."""
    firsts = {item: job.combination.name for job in reversed(jobs) for item in job.combination.texts.items()}
    names = set(firsts.values())
    return sorted(jobs, key=lambda job: job.combination.name not in names)


def _settings(overrides: Overrides) -> list[Setting]:
    if isinstance(overrides, Mapping):
        return [Setting(path, value, f"the override of {path}") for path, value in overrides.items()]
    return [Setting.parse(text) for text in ([overrides] if isinstance(overrides, str) else overrides)]


@contextmanager
def _naming(combination: Combination, document: Document | None = None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if document and error.key:
            error.place = document.place(error.key)
        if error.key or document:
            error.add_note(f"This is in the run with {combination}. Nothing was run.")
        raise
