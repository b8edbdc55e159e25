"""Is the grid fine enough for the solution?"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import reduction
from wgf.problem.grid import Grid

# For a Gaussian of deviation σ, both measures are close to (h/σ)². Past these limits errors are a few percent.
BEND = 0.25
STEEPNESS = 1.5


class Resolution:
    """Watches for a density that is too narrow for the cells, or that starts on too steep a target."""

    def __init__(self, grid: Grid, worst: Sequence[Any] | None = None) -> None:
        self._grid, self.worst = grid, worst or (1.0, 0, "")

    def watch_start(self, start: Array, log_target: Array) -> None:
        for axis in range(start.ndim):
            excess = _steepness(*self._lines(axis, start, log_target)) * self._grid.cell_volume / STEEPNESS
            self._note(excess, axis, "the target changes severalfold from cell to cell where the mass starts")

    def watch(self, t: float, q: Array) -> None:
        for axis in range(q.ndim):
            excess = _bend(*self._lines(axis, q)) * self._grid.cell_volume / BEND
            self._note(excess, axis, f"at t = {t:g} the density changes within two or three cells")

    def _lines(self, axis: int, *arrays: Array) -> list[Any]:
        """Rows in which neighbours on `axis` lie a fixed stride apart, and that stride."""
        shape = self._grid.shape
        return [*(array.reshape(math.prod(shape[:axis]), -1) for array in arrays), math.prod(shape[axis + 1 :])]

    def _note(self, excess: float, axis: int, reason: str) -> None:
        self.worst = max(self.worst, (excess, axis, reason), key=lambda finding: finding[0])

    def remarks(self) -> list[str]:
        excess, index, reason = self.worst
        axis = self._grid.axes[index]
        remedy = f"Try {math.ceil(2 * math.sqrt(excess)) * axis.cells} cells on that axis, or a smaller box."
        return [f"The grid is too coarse along {axis.name}: {reason}. {remedy}"] if reason else []


@reduction
def _bend(q: Array, stride: int) -> float:
    """Σ|second difference|."""
    total = 0.0
    for row in range(len(q)):
        before, here, after = q[row], q[row, stride:], q[row, 2 * stride :]
        for i in range(len(after)):
            total += abs(before[i] - 2 * here[i] + after[i])
    return total


@reduction
def _steepness(q: Array, log_p: Array, stride: int) -> float:
    """Σ q (change of log p)². Fluxes are first order where that change is much above 1."""
    total = 0.0
    for row in range(len(q)):
        masses, here, after = q[row], log_p[row], log_p[row, stride:]
        for i in range(len(after)):
            squared = (after[i] - here[i]) ** 2
            # Where the target vanishes the cliff is meant, and no grid resolves it.
            total += masses[i] * min(squared, 9.0) if squared < np.inf else 0.0
    return total
