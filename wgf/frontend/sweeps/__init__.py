"""Every combination of some values of an experiment's keys, run on local processes or on a Dask cluster."""

import logging
import os
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from wgf.errors import InputError, SolverError
from wgf.frontend.experiment import Overrides, Source
from wgf.frontend.sweeps.cluster import run_on_cluster
from wgf.frontend.sweeps.combinations import Over, combinations
from wgf.frontend.sweeps.folder import Folder
from wgf.frontend.sweeps.local import run_locally
from wgf.frontend.sweeps.plan import plan, rehearse
from wgf.frontend.sweeps.summary import FIGURE, TABLE, Run, Sweep
from wgf.problem.checks import positive

__all__ = ["Run", "Sweep", "sweep"]

logger = logging.getLogger("wgf")


def sweep(
    source: Source,
    over: Over,
    output: str | os.PathLike[str] | None = None,
    *,
    overrides: Overrides = (),
    scheduler: Any = None,
    workers: int | None = None,
    wait: float = 20.0,
    force: bool = False,
) -> Sweep:
    """Run an experiment for every combination of the values in `over`, but for those that `output` already holds.

    `over` is `{"domain.cells": [64, 128]}` or `["domain.cells=64,128"]`. `overrides` change every run, as in `run`.
    The folder `output`, by default `outputs/EXPERIMENT`, gets a result for each run, a CSV summary and a figure.
    `force` lets them replace files of a different experiment.

    Runs go to local processes, or to the Dask `scheduler` (an address, a cluster or a client), which has `wait`
    seconds to find a worker. At most `workers` run at once.

    Raises `InputError` before anything runs. A run that fails raises nothing: see `complete` and `runs` of the answer.
    """
    if workers is not None and not (isinstance(workers, Integral) and workers > 0):
        raise InputError(f"expected a whole number from 1 up, got {workers!r}", "workers")
    patience = positive(wait, "wait")
    jobs = plan(source, combinations(over), overrides)
    folder = Folder(
        Path(output or Path("outputs", "sweep" if isinstance(source, Mapping) else Path(source).stem)), jobs
    )
    rehearse(jobs)
    with folder.claimed():
        missing = folder.missing(force)
        halt = ""
        try:
            if missing and scheduler is None:
                run_locally(missing, folder, workers)
            elif missing:
                run_on_cluster(missing, folder, scheduler, workers, patience)
        except SolverError as error:
            halt = str(error)
        except KeyboardInterrupt as interrupt:
            _write_table(folder, "interrupted")
            interrupt.add_note(f"The finished runs are in {folder.path}. The same call again does the rest.")
            raise
        outcome = _write_table(folder, halt)
        _write_figure(outcome)
    if not outcome.complete:
        logger.warning("not every run is complete; %s gives the reasons", folder.path / TABLE)
    return outcome


def _write_table(folder: Folder, halt: str) -> Sweep:
    """The figure of an earlier call goes, as it would not match."""
    outcome = Sweep(folder.outcome(halt), folder.path)
    try:
        with folder.draft() as draft:
            outcome.write_table(draft)
            draft.replace(folder.path / TABLE)
        (folder.path / FIGURE).unlink(missing_ok=True)
    except OSError as error:
        raise SolverError(f"cannot write {folder.path / TABLE}: {error.strerror}; finished runs are kept") from error
    return outcome


def _write_figure(outcome: Sweep) -> None:
    from matplotlib.figure import Figure

    from wgf.frontend.plots import files, sweeps

    if any(run.complete for run in outcome):
        # A figure that pyplot does not know opens no window, and stays out of a notebook.
        files.save(sweeps.draw(outcome.runs, Figure), outcome.folder / FIGURE)
