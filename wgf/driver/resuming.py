"""Finding the run that a call goes on with, and the point from which it can."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from wgf.driver import sameness
from wgf.driver.journal import Journal
from wgf.driver.recorders import partial_name
from wgf.errors import InputError
from wgf.methods.base import Method, Snapshot
from wgf.methods.dispatch import evolve
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem
from wgf.results import storage
from wgf.results.checkpoints import Checkpoint, Plan
from wgf.results.saved import Saved


@dataclass(frozen=True)
class Request:
    """What a run is asked. `notes` are laid over what the objects say of themselves."""

    problem: Problem
    times: Array
    method: Method
    notes: Mapping[str, Any]

    def config(self) -> dict[str, Any]:
        time = "steady" if self.problem.steady else _listed(self.times)
        config = {**self.problem.describe(), "time": time, "solver": self.method.describe(), **self.notes}
        return config | {"solver": {**config["solver"], **self.method.choices(self.problem)}}

    def plan(self, times: Array) -> Plan:
        """For a run with rows at `times`."""
        return Plan(times, self.times, sameness.probes(self.problem, times[-1]))


class Resumption:
    """A `saved` run, and the `times` of its rows once it has done what is now asked."""

    def __init__(self, saved: Saved, request: Request) -> None:
        result, asked = saved.result, request.times
        self.saved = saved
        self.request = request = replace(request, method=request.method.continuing(result.config["solver"]))
        self._refuse_another_experiment()
        self._extends = sameness.is_later(asked[-1], saved.plan.times[-1])
        self.times = saved.plan.times
        if self._extends:
            self.times = np.append(result.t, asked[sameness.is_later(asked, result.t[-1])])
        self.finished = result.complete and not self._extends

    def _refuse_another_experiment(self) -> None:
        saved, request = self.saved, self.request
        old, new = map(sameness.essence, (saved.result.config, storage.as_stored(request.config())))
        for key, difference in chain(
            sameness.differences(old, new),
            sameness.time_differences(saved.plan, request.times),
            sameness.content_differences(saved.plan, request.problem),
        ):
            raise InputError(
                f"{saved.path} was run with {difference}. A resumed run may differ only by a later end; "
                "restore this key, choose another output, or start again with --force (force=True)",
                *key,
            )

    def config(self) -> dict[str, Any]:
        """It lists the times if the experiment's own would not make the same result."""
        listed = {} if sameness.same_times(self.times, self.request.times) else {"time": _listed(self.times)}
        return self.request.config() | listed

    def checkpoint(self) -> Checkpoint:
        """The latest from which a method can set out: that of neither the first row nor the last."""
        usable = self.saved.checkpoint(min(len(self.saved.result.t), len(self.times) - 1))
        return usable if usable.rows > 1 else Checkpoint(remarks=self.request.problem.remarks())

    def go_on(self, checkpoint: Checkpoint, journal: Journal) -> tuple[Checkpoint, Iterator[Snapshot]]:
        """The checkpoint at the last saved row, and the snapshots that follow it.

        If the saved checkpoint lags behind, the run is first repeated from there, as it was planned at the time.
        """
        result, problem, method = self.saved.result, self.request.problem, self.request.method
        since = None
        if checkpoint.rows:
            row = {name: values[checkpoint.rows - 1] for name, values in result.series.items()}
            since = Snapshot(float(row.pop("t")), np.array(row.pop("density")), row, checkpoint.memo)
        if lag := len(result.t) - checkpoint.rows:
            planned = self.saved.plan.times if len(result.t) > 1 else self.times
            repeated = journal.snapshots(evolve(method, problem, planned, since))
            since = next(islice(repeated, lag - 1, None))
        assert since
        latest = journal.checkpoint(since.memo)
        if lag and planned is self.times:
            return latest, repeated
        return latest, journal.snapshots(evolve(method, problem, self.times, since))


def find(output: Path, force: bool, request: Request) -> Resumption | None:
    """The run to go on with, or None to start afresh. With `force`, what cannot be resumed is to be replaced."""
    stray = next(_strays(output, request), None)
    taken = output.is_file() and output.stat().st_size > 0
    if stray and (force or not taken):
        return _unless_running(stray)
    if not taken:
        return None
    try:
        found = Resumption(Saved(output), request)
    except InputError as error:
        if force:
            return None
        if stray:
            error.message += f". With both --resume and --force, the run in {stray.saved.path} goes on and replaces it"
        raise
    return _unless_running(found)


def _strays(output: Path, request: Request) -> Iterator[Resumption]:
    """Runs of this experiment that were to replace the output as it is now, the latest first."""
    output = output.resolve()
    with suppress(OSError):
        written = output.stat().st_mtime if output.exists() else 0
        pattern = partial_name(Path(glob.escape(output.name)), "*").name
        dated = sorted(((path.stat().st_mtime, path) for path in output.parent.glob(pattern)), reverse=True)
        for path in (path for date, path in dated if date >= written):
            with suppress(InputError):
                yield Resumption(Saved(path), request)


def _unless_running(found: Resumption) -> Resumption:
    path, writer = found.saved.path, found.saved.writer()
    with suppress(psutil.Error):
        if writer and any(Path(file.path) == path.resolve() for file in psutil.Process(writer).open_files()):
            raise InputError(f"process {writer} is still writing {path}; wait for it, or stop it and resume then")
    return found


def _listed(times: Array) -> dict[str, Any]:
    return {"end": float(times[-1]), "snapshots": times.tolist()}
