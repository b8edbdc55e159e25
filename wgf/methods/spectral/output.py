"""From the nodes of a run to the user's grid and units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Generic

import numpy as np

from wgf.methods.base import Event, Memo, Snapshot, Step
from wgf.methods.spectral.run import AnyRun
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid


class Output(ABC, Generic[AnyRun]):
    def __init__(self, grid: Grid, times: Array, tolerance: float) -> None:
        self.grid, self.times, self.tolerance = grid, times, tolerance
        self._volume = math.prod(axis.length for axis in grid.axes)
        self.done = 0  # snapshots

    @abstractmethod
    def opening(self, run: AnyRun) -> Iterator[Event]:
        """What comes before the first step."""

    @abstractmethod
    def _snapshot(self, t: float, density: Array, run: AnyRun) -> Snapshot:
        """`density` is that of a start of mass 1."""

    def record(self, run: AnyRun, error: float, memo: Memo) -> Iterator[Event]:
        """The next snapshot and the steps to it, but not those that repeat the way to earlier ones."""
        last, t = float(self.times[self.done - 1]), float(self.times[self.done])
        counts = {f"modes_{axis.name}": size for axis, size in zip(self.grid.axes, run.space.shape, strict=True)}
        for time, record in run.take_steps():
            if (end := t if time == run.time else time / run.clock) > last * (1 + 1e-14) or end == t:
                yield Step(end, {"error": error, **record, **counts})
        density = np.maximum(run.space.on_grid(run.q), 0) / self._volume
        yield replace(self._snapshot(t, density, run), memo={**memo, "run": run.memo()})
        self.done += 1
