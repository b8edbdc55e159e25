"""The one loop that every method runs in. It owns snapshots, progress, remarks and the stop reason."""

import logging
import os
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

from wgf.errors import InputError, SolverError, WgfError
from wgf.first_passage import fixed_rates
from wgf.methods import FiniteVolume, Particles
from wgf.methods.base import Busy, Event, Method, Remark, Snapshot, Step, Target
from wgf.methods.dispatch import evolve
from wgf.problem.arrays import Array
from wgf.problem.checks import canonical
from wgf.problem.densities import DensityLike
from wgf.problem.field import FieldLike
from wgf.problem.grid import Grid
from wgf.problem.problem import Geometry, Problem
from wgf.problem.reduction import Reduction
from wgf.problem.sde import SDE
from wgf.problem.terms import EnergyLike
from wgf.recorders import FileRecorder, MemoryRecorder, check_output
from wgf.result import COMPLETE, Header, Result
from wgf.storage import Row

Progress = Callable[[float, float], None]

CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
GENERAL_BYTES = 600  # for each cell, beyond what a relaxation needs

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
    progress: Progress | None = None,
    config: Mapping[str, Any] | None = None,
) -> Result:
    """Follow the gradient flow of `energy` from `initial`, with a snapshot at 0 and at each of `times`.

    `energy` is a sum of terms, or an `SDE`. `times="steady"` gives the steady state as one snapshot. `mass`,
    `mobility` and `geometry` are as in an experiment file.

    `method` is `FiniteVolume()` by default. Snapshots are kept in memory, or written to the HDF5 file
    `output` as they come; `force` lets a complete run replace a file of that name. `progress(t, end)` is
    called after each time step. `config` is laid over what the objects say of themselves, as the record.

    Raises `InputError` for a bad request, which leaves no file, and `SolverError` for a run that fails.
    """
    method = FiniteVolume() if method is None else method
    _check_kinds(grid, method)
    steady = isinstance(times, str) and canonical(times) == "steady"
    problem = Problem(energy, initial, grid, mass, mobility, geometry, steady)
    times = np.array([np.inf]) if steady else _snapshot_times(times)
    return drive(problem, times, method, output=output, force=force, progress=progress, config=config)


def drive(
    problem: Problem,
    times: Array,
    method: Method,
    *,
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    progress: Progress | None = None,
    config: Mapping[str, Any] | None = None,
) -> Result:
    """`solve`, once the problem is stated and the times are checked."""
    grid = problem.grid
    check_memory(grid, method, 0)
    general = Reduction.of(problem) is None  # then the current is stored too, and the method needs more room
    stored = (method.snapshot_bytes(grid) + 8 * grid.size * grid.ndim * general) * len(times)
    check_memory(grid, method, (stored if output is None else 0) + GENERAL_BYTES * grid.size * general)
    if output is not None:
        check_output(Path(output), force, stored)

    journal = _Journal(progress, float(times[-1]))
    rows = journal.rows(evolve(method, problem, times))
    first = next(rows)
    journal.remarks[:0] = problem.remarks()
    time = "steady" if problem.steady else {"end": float(times[-1]), "snapshots": times.tolist()}
    config = {**problem.describe(), "time": time, "solver": method.describe(), **(config or {})}
    if isinstance(method, Particles):  # whose default sampler depends on the equation
        config["solver"] = {**config["solver"], "sampler": method.sampler_for(problem)}
    least = journal.target.least if journal.target else np.nan
    header = Header(
        grid, config, problem.equation(), problem.label, method.name, least, _arrays(problem, journal.target)
    )
    recorder = (
        MemoryRecorder(header, first, len(times))
        if output is None
        else FileRecorder(Path(output), force, header, first, len(times), journal.remarks)
    )
    del first

    try:
        if not problem.steady:
            logger.info("following the %s flow to t = %g", problem.label, times[-1])
        for row in rows:
            recorder.add(row)
            del row  # or it would stay in memory while the method makes the next one
    except BaseException as error:
        result = recorder.finish(journal.steps(), journal.remarks, _stop_reason(error))
        kept = f"The snapshots up to t = {result.t[-1]:g} are in {result.path or 'the `result` of this error'}."
        if isinstance(error, SolverError):
            unfinished = UnfinishedError(f"{error}\n{kept}")
            unfinished.result = result
            raise unfinished from error
        if result.path:
            error.add_note(kept)
        raise
    return recorder.finish(journal.steps(), journal.remarks, COMPLETE)


class _Journal:
    """Keeps what a method says between its snapshots."""

    def __init__(self, progress: Progress | None, end: float) -> None:
        self.progress, self.end = progress, end
        self.remarks: list[str] = []
        self.target: Target | None = None
        self.columns: defaultdict[str, array[float]] = defaultdict(lambda: array("d"), t=array("d"))

    def rows(self, events: Iterator[Event]) -> Iterator[Row]:
        for event in events:
            match event:
                case Step():
                    for name, value in event.record.items():
                        self.columns[name].append(value)
                    self.columns["t"].append(event.t)
                    if self.progress:
                        self.progress(event.t, self.end)
                case Busy() if self.progress:
                    self.progress(event.t or (self.columns["t"][-1] if self.columns["t"] else 0.0), self.end)
                case Target():
                    self.target = event
                case Snapshot():
                    yield {"t": event.t, "density": event.density, **event.diagnostics}
                case Remark() if event.text not in self.remarks:
                    self.remarks.append(event.text)
            del event

    def steps(self) -> dict[str, Array]:
        # An interrupt may have come in the middle of a step's record, before its time.
        return {name: np.array(column)[: len(self.columns["t"])] for name, column in self.columns.items()}


def _stop_reason(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return "interrupted"
    return f"failed: {error}" if isinstance(error, WgfError) else f"failed: {error!r}"


def _arrays(problem: Problem, target: Target | None) -> dict[str, Array]:
    """What a result needs of the problem, whose functions and files may be gone when it is opened."""
    arrays = {"obstacle": np.where(problem.grid.free, 0.0, 1.0)} if problem.grid.obstacle else {}
    if target:
        return (
            arrays
            | target.energy.arrays()
            | {"target": target.mass * target.energy.target, "mass": np.array([target.mass])}
        )
    if problem.divergence and problem.free_energy.to_target:
        arrays["target"] = problem.mass * problem.free_energy.to_target.target
    return arrays | fixed_rates(problem)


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


def check_memory(grid: Grid, method: Method, stored: int) -> None:
    """Refuse a run that does not fit in memory beside `stored` bytes of snapshots."""
    working = method.memory(grid)
    if working + stored <= _memory_limit():
        return
    amount, things, key = " x ".join(map(str, grid.shape)), "cells", ("domain", "cells")
    if isinstance(method, Particles) and method.count > grid.size:
        amount, things, key = f"{method.count:,}", "particles", ("solver", "count")
    remedy = "store fewer snapshots, or give an `output` file" if working < _memory_limit() else f"use fewer {things}"
    raise InputError(
        f"{amount} {things} need {(working + stored) / 1e9:.3g} GB of memory, "
        f"and this machine has {_memory_limit() / 1e9:.3g} GB; {remedy}",
        *key,
    )


@cache
def _memory_limit() -> int:
    """The machine's memory in bytes, or the container's share of it."""
    limits = [path.read_text().strip() for path in CONTAINER_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit != "max")])
