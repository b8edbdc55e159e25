"""The one loop that every method runs in. It owns snapshots, progress, remarks and the stop reason."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from itertools import chain, islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from wgf.driver.header import header_after, header_of
from wgf.driver.journal import Journal, Progress
from wgf.driver.recorders import FileRecorder, MemoryRecorder, output_path, put_in_place
from wgf.driver.resuming import Request, Resumption, find
from wgf.driver.room import check_memory, check_room
from wgf.errors import InputError, SolverError, WgfError
from wgf.methods import FiniteVolume
from wgf.methods.base import Method, Snapshot
from wgf.methods.dispatch import evolve
from wgf.numerics.arrays import Array
from wgf.problem.checks import canonical
from wgf.problem.densities import DensityLike
from wgf.problem.field import FieldLike
from wgf.problem.grid import Grid
from wgf.problem.problem import Geometry, Problem
from wgf.problem.sde import SDE
from wgf.problem.terms import EnergyLike
from wgf.results.checkpoints import Checkpoint
from wgf.results.result import COMPLETE, Result

logger = logging.getLogger("wgf")


class UnfinishedError(SolverError):
    """The run stopped part of the way. `result` holds the snapshots that it had finished."""

    result: Result


def solve(
    energy: EnergyLike | SDE,
    initial: DensityLike,
    grid: Grid,
    times: ArrayLike | str,
    method: Method | None = None,
    *,
    mass: float | str | None = None,
    mobility: FieldLike | None = None,
    geometry: Geometry = "wasserstein",
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    resume: bool = False,
    progress: Progress | None = None,
    config: Mapping[str, Any] | None = None,
) -> Result:
    """Follow the gradient flow of `energy` from `initial`, with a snapshot at 0 and at each of `times`.

    `energy` is a sum of terms, or an `SDE`. `times="steady"` gives the steady state as one snapshot. `mass`,
    `mobility` and `geometry` are as in an experiment file.

    `method` is `FiniteVolume()` by default. Snapshots are kept in memory, or written to the HDF5 file
    `output` as they come; `force` lets a complete run replace a file of that name. With `resume`, a run
    that is in that file goes on from its last snapshot, to the same end or a later one. `progress(t, end)` is
    called after each time step. `config` is laid over what the objects say of themselves, as the record.

    Raises `InputError` for a bad request, which leaves no file, and `SolverError` for a run that fails.
    """
    method = FiniteVolume() if method is None else method
    _check_kinds(grid, method)
    steady = isinstance(times, str) and canonical(times) == "steady"
    problem = Problem(energy, initial, grid, mass, mobility, geometry, steady)
    times = np.array([np.inf]) if steady else _snapshot_times(times)
    return drive(problem, times, method, output=output, force=force, resume=resume, progress=progress, config=config)


def drive(
    problem: Problem,
    times: Array,
    method: Method,
    *,
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    resume: bool = False,
    progress: Progress | None = None,
    config: Mapping[str, Any] | None = None,
) -> Result:
    """`solve`, once the problem is stated and the times are checked."""
    request, path = Request(problem, times, method, config or {}), None if output is None else output_path(output)
    check_memory(problem.grid, method, 0)
    if resume:
        if path is None:
            raise InputError("a run is resumed from its file; give that as `output`", "resume")
        if found := find(path, force, request):
            return _go_on(found, path, progress)
        if path.is_file() and not path.stat().st_size:  # as a kill may leave it, and nothing is lost
            with suppress(OSError):
                path.unlink()
    check_room(request, len(times), path, force)

    journal = Journal(progress, float(times[-1]), Checkpoint())
    snapshots = journal.snapshots(evolve(method, problem, times))
    first = next(snapshots)
    journal.remarks[:0] = problem.remarks()
    header = header_of(request, journal.target)
    recorder: MemoryRecorder | FileRecorder
    if path is None:
        recorder = MemoryRecorder(journal, header, first, len(times))
    else:
        recorder = FileRecorder(journal, path, header, request.plan(times))
        recorder.begin(first, force)
    del first
    if not problem.steady:
        logger.info("following the %s flow to t = %g", problem.label, times[-1])
    return _record(snapshots, recorder)


def _go_on(found: Resumption, output: Path, progress: Progress | None) -> Result:
    """The old file stays as it is until there is a new snapshot, or the run is complete."""
    saved, request, end = found.saved, found.request, float(found.times[-1])
    if found.finished:
        return put_in_place(saved.result, output)
    check_room(request, len(found.times), output, True)
    logger.info("resuming the %s flow at t = %g, to t = %g", request.problem.label, saved.result.t[-1], end)
    checkpoint = found.checkpoint()
    journal = Journal(progress, end, checkpoint)
    try:
        checkpoint, snapshots = found.go_on(checkpoint, journal)
        checkpoint = deepcopy(checkpoint)  # which the method would change as it goes on
        snapshots = _begun(snapshots)
    except BaseException as error:
        _stop(error, saved.result)
    recorder = FileRecorder(journal, output, header_after(found), request.plan(found.times))
    recorder.take_over(saved, checkpoint)
    return _record(snapshots, recorder)


def _begun(snapshots: Iterator[Snapshot]) -> Iterator[Snapshot]:
    """The same, with the first one made now."""
    return chain(iter(list(islice(snapshots, 1))), snapshots)  # unlike a list, an iterator lets go of what it gave


def _record(snapshots: Iterator[Snapshot], recorder: MemoryRecorder | FileRecorder) -> Result:
    try:
        for snapshot in snapshots:
            recorder.add(snapshot)
            del snapshot  # or it would stay in memory while the method makes the next one
    except BaseException as error:
        _stop(error, recorder.finish(_stop_reason(error)))
    return recorder.finish(COMPLETE)


def _stop(error: BaseException, result: Result) -> NoReturn:
    """Raise the error, with word of what is kept."""
    kept = f"The snapshots up to t = {result.t[-1]:g} are in {result.path or 'the `result` of this error'}."
    if isinstance(error, SolverError):
        unfinished = UnfinishedError(f"{error}\n{kept}")
        unfinished.result = result
        raise unfinished from error
    if result.path:
        error.add_note(kept if isinstance(error, Exception) else f"{kept} Go on with --resume (resume=True).")
    raise error


def _stop_reason(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return "interrupted"
    return f"failed: {error}" if isinstance(error, WgfError) else f"failed: {error!r}"


def _check_kinds(grid: object, method: object) -> None:
    for value, kind, example, key in (
        (grid, Grid, "wgf.Grid(x=(-5, 5), cells=512)", "grid"),
        (method, Method, "wgf.FiniteVolume()", "method"),
    ):
        if not isinstance(value, kind):
            raise InputError(f"expected an object such as {example}, got a {type(value).__name__}", key)


def _snapshot_times(times: ArrayLike | str) -> Array:
    try:
        values = np.array(times, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise InputError(f"expected a list of times such as [0.5, 1], got {times!r}", "time") from None
    if values.ndim == 1 and values.size:
        values = np.concatenate(([0.0], values[1:] if values[0] == 0 else values))
        if values.size > 1 and np.isfinite(values).all() and (values[1:] > values[:-1]).all():
            return values
    raise InputError(f"expected finite times that increase from 0, such as [0, 0.5, 1], got {times!r}", "time")
