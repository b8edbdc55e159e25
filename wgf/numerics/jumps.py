"""(c - A) x = b for rates of any size, solved for what leaves each cell.

In that unknown the rates are the odds of the next jump. They lie from 0 to 1, and change little where only the
speed of the cells does, so one multigrid serves many matrices.
"""

import numpy as np

from wgf.numerics.hops import Hops
from wgf.numerics.jit import kernel, reduction
from wgf.numerics.multigrid import Multigrid
from wgf.numerics.vectors import distance
from wgf.problem.arrays import Array, Mask
from wgf.problem.grid import Grid

STALE = 0.1  # the error that old odds may cause in a solution


class Jumps:
    def __init__(self, grid: Grid, free: Mask, direct: bool = False) -> None:
        self._direct = direct
        padding, unit = 2 - grid.ndim, min(axis.width for axis in grid.axes)
        self._widths = (np.inf,) * padding + tuple(axis.width / unit for axis in grid.axes)
        self._periodic = (False,) * padding + tuple(axis.periodic for axis in grid.axes)
        self._shape = (1,) * padding + grid.shape
        self._blocked = np.flatnonzero(~free)
        self._escapes = (
            Hops.scharfetter_gummel(np.zeros(grid.shape), grid, unit).rates.reshape(4, -1)[:, self._blocked]
            if grid.obstacle
            else 0
        )
        self._odds = np.zeros((4, grid.size))
        self._solver: Multigrid | None = None

    def set_rates(self, rates: Array, tau: float, weights: Array | None = None) -> None:
        """`rates` is overwritten. Old odds are kept if, over a time `tau`, they move the `weights` much as these do."""
        odds = rates.reshape(4, -1)
        # The cells of an obstacle drain into their neighbours, so that coarse cells are as open as their free parts.
        odds[:, self._blocked] = self._escapes * (odds.max() if len(self._blocked) else 0)
        self.outflow = _to_odds(odds)
        if self._solver:
            if weights is None:
                if distance(odds.reshape(-1), self._odds.reshape(-1)) < 1e-14 * odds.size:
                    return
            elif _error(odds, self._odds, self.outflow, tau, float(max(self._shape)), weights) < STALE:
                return
        self._odds, self._solver = odds, Multigrid(Hops(rates, self._widths, self._periodic), self._direct)

    def factor(self, capacity: Array, leaks: Array | None = None) -> None:
        """c is `capacity` plus any `leaks`, which are the rates out of each cell by each wall."""
        assert self._solver
        outflow, exits = self.outflow.reshape(self._shape), []
        if leaks is not None and len(leaks):
            exits = [np.zeros((2, cells)) for cells in reversed(self._shape)]
            for wall, rates in enumerate(leaks.reshape(-1, *self._shape), 4 - len(leaks)):
                axis, side = divmod(wall, 2)
                exits[axis][side] = rates.take(-side, axis) / outflow.take(-side, axis)
        self._solver.factor(capacity.reshape(self._shape) / outflow, exits)

    def solve(self, b: Array, tolerance: float, imbalance: float) -> Array:
        """The x for which c x errs by `tolerance` in L1; see `Multigrid.solve`. b is overwritten."""
        assert self._solver
        x = np.empty(b.size)
        self._solver.solve(b.reshape(self._shape), x.reshape(self._shape), tolerance, imbalance)
        x /= self.outflow
        x[self._blocked] = 0
        return x


def dwelling(grid: Grid, rates: Array, leaks: Array, shares: Array) -> Array:
    """The time that `shares` go on to spend in each cell before they leak away."""
    leak = leaks.sum(0)
    reached = (rates.sum((0, 1)) + leak > 0) | (shares.reshape(leak.shape) > 0)
    jumps = Jumps(grid, reached if grid.obstacle else grid.free)
    jumps.set_rates(rates.copy(), np.inf)
    jumps.factor(np.full(grid.size, 1e-40 * (rates.max() + leak.max())), leaks)
    return jumps.solve(shares.flatten(), 1e-9 * shares.sum(), 1e-8 * shares.sum()).reshape(leak.shape)


@kernel
def _to_odds(rates: Array) -> Array:
    outflow = np.empty(rates.shape[1])
    for i in range(len(outflow)):
        outflow[i] = rates[0, i] + rates[1, i] + rates[2, i] + rates[3, i] + 1e-180
    for side in range(4):
        for i in range(len(outflow)):
            rates[side, i] /= outflow[i]
    return outflow


@reduction
def _error(odds: Array, old: Array, outflow: Array, tau: float, reach: float, weights: Array) -> float:
    """A wrong drift shifts mass by its size times the number of jumps, against a spread of the root of that."""
    total = 0.0
    for i in range(len(outflow)):
        gap = (
            abs(odds[0, i] - old[0, i])
            + abs(odds[1, i] - old[1, i])
            + abs(odds[2, i] - old[2, i])
            + abs(odds[3, i] - old[3, i])
        )
        count = tau * outflow[i]
        total += weights[i] * gap * min(count, np.sqrt(count), reach)
    return total
