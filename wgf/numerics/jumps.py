"""(c - A) x = b for rates of any size, solved for what leaves each cell.

In that unknown the rates are the odds of the next jump. They lie from 0 to 1, and change little where only the
speed of the cells does, so one multigrid serves many matrices.
"""

import numpy as np

from wgf.numerics.arrays import Array, Mask
from wgf.numerics.axis import Axis
from wgf.numerics.hops import Hops
from wgf.numerics.jit import kernel, reduction
from wgf.numerics.lines import Lines
from wgf.numerics.multigrid import QUICK_DIRECT, Multigrid
from wgf.numerics.vectors import distance

NEVER = 1e-250  # of the fastest rate: stands for none
UNMIXED = 0.7  # diffusive jumps between lines in one step, below which no coarse grid is needed
STALE = 0.1  # the error that old odds may cause in a solution


class Jumps:
    def __init__(self, axes: tuple[Axis, ...], free: Mask, direct: int = 0) -> None:
        """See `Multigrid` for `direct`."""
        padding, unit = 2 - len(axes), min(axis.width for axis in axes)
        self._periodic = (False,) * padding + tuple(axis.periodic for axis in axes)
        self._shape = (1,) * padding + tuple(axis.cells for axis in axes)
        self._blocked = np.flatnonzero(~free)
        self._escapes = (
            Hops.scharfetter_gummel(np.zeros(self._shape), axes, unit).rates.reshape(4, -1)[:, self._blocked]
            if len(self._blocked)
            else 0
        )
        self._solver: Multigrid | Lines | None = None
        self._direct, self._tau = direct, 0.0
        self._too_long = 0.0 if padding else np.inf  # the shortest step on which lines have failed

    def set_rates(self, rates: Array, tau: float, weights: Array | None = None, exact: bool = True) -> None:
        """`rates` is overwritten. With `weights` they serve one step of `tau` from that mass, and no other.

        Unless `exact`, old odds are kept if they move the weights much as these do.
        """
        odds = rates.reshape(4, -1)
        # The cells of an obstacle drain into their neighbours, so that coarse cells are as open as their free parts.
        odds[:, self._blocked] = self._escapes * (odds.max() if len(self._blocked) else 0)
        self.outflow = _to_odds(odds)
        if weights is not None and tau < self._too_long / 2:
            mixing = tau * _mixing(odds, self.outflow, weights)
            axis = int(mixing[0] < 1.5 * mixing[1] + 0.1)  # rows lie better in memory than columns
            if mixing[1 - axis] < UNMIXED:
                self._odds, self._tau, self._solver = rates, tau, Lines(Hops(rates, (1, 1), self._periodic), axis)
                return
        if isinstance(self._solver, Multigrid):
            old = self._odds.reshape(4, -1)
            if exact or weights is None:
                if distance(odds.reshape(-1), old.reshape(-1)) < 1e-14 * odds.size:
                    return
            elif _error(odds, old, self.outflow, tau, float(max(self._shape)), weights) < STALE:
                return
        # Coarse grids that failed on the last step would fail on a longer one too.
        direct = self._solver.direct if isinstance(self._solver, Multigrid) and tau >= self._tau else self._direct
        self._odds, self._tau, self._solver = rates, tau, self._multigrid(rates, direct)

    def _multigrid(self, odds: Array, direct: int = 0) -> Multigrid:
        """To it, cells are thin on the axis along which mass jumps most, by their shape or by the flow."""
        widths = (odds.reshape(2, -1).mean(1) + 1e-12) ** -0.5
        return Multigrid(Hops(odds, tuple(widths), self._periodic), direct)

    def factor(self, capacity: Array, leaks: Array | None = None) -> None:
        """c is `capacity` plus any `leaks`, which are the rates out of each cell by each wall."""
        assert self._solver
        outflow, exits = self.outflow.reshape(self._shape), []
        if leaks is not None and len(leaks):
            exits = [np.zeros((2, cells)) for cells in reversed(self._shape)]
            for wall, rates in enumerate(leaks.reshape(-1, *self._shape), 4 - len(leaks)):
                axis, side = divmod(wall, 2)
                exits[axis][side] = rates.take(-side, axis) / outflow.take(-side, axis)
        self._given = capacity.reshape(self._shape) / outflow, exits
        self._solver.factor(*self._given)

    def solve(self, b: Array, tolerance: float, imbalance: float) -> Array:
        """The x for which c x errs by `tolerance` in L1; see `Multigrid.solve`. b is overwritten."""
        if isinstance(self._solver, Lines):
            if (x := self._solver.solve(b.reshape(self._shape), min(tolerance, imbalance))) is not None:
                return self._staying(x.reshape(-1))
            self._too_long, self._solver = self._tau, self._multigrid(self._odds)
            self._solver.factor(*self._given)
        assert self._solver
        x = np.empty(b.size)
        self._solver.solve(b.reshape(self._shape), x.reshape(self._shape), tolerance, imbalance)
        return self._staying(x)

    def estimate(self, b: Array) -> Array:
        """x by one cycle, with no residual to subtract."""
        assert isinstance(self._solver, Multigrid)
        return self._staying(self._solver.cycle(b.reshape(self._shape)).reshape(-1))

    def _staying(self, leaving: Array) -> Array:
        x = leaving / self.outflow
        x[self._blocked] = 0
        return x


def dwelling(axes: tuple[Axis, ...], free: Mask, rates: Array, leaks: Array, shares: Array) -> tuple[Array, float]:
    """The time that `shares` go on to spend in each cell, and how much of them never leaks away."""
    leak, total = leaks.sum(0), shares.sum()
    reached = (rates.sum((0, 1)).reshape(-1) + leak > 0) | (shares.reshape(-1) > 0)
    free, fastest = free if free.all() else reached, rates.max() + leak.max()
    jumps = Jumps(axes, free)
    jumps.set_rates(rates.copy(), np.inf)
    # Iterations cannot tell a slower leak from round-off. If any mass waits that long, elimination takes over.
    jumps.factor(np.full(free.size, patience := 1e-16 * fastest), leaks)
    stay = jumps.solve(shares.flatten(), 1e-9 * total, 1e-8 * total)
    if patience * np.abs(stay).sum() < 1e-7 * total:
        return stay, 0.0
    left = endless(axes, free, rates, leaks, shares)
    return left / NEVER / fastest, float(left.sum())


def endless(axes: tuple[Axis, ...], free: Mask, rates: Array, leaks: Array, shares: Array) -> Array:
    """What is left of `shares` after one implicit step of nearly endless length.

    The elimination never subtracts, so it weighs wells behind any barrier. Beyond 720² cells it works on a
    coarser grid, which has the same equilibrium if the drift is a gradient, and is otherwise second order too.
    """
    jumps, fastest = Jumps(axes, free, QUICK_DIRECT), rates.max() + leaks.sum(0).max(initial=0)
    jumps.set_rates(rates / fastest, np.inf)
    jumps.factor(np.full(free.size, NEVER), leaks / fastest)
    return jumps.estimate(NEVER * shares.reshape(-1))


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
def _mixing(odds: Array, outflow: Array, weights: Array) -> Array:
    """For each axis, the mean rate of the jumps that go against the drift."""
    across = along = 0.0
    for i in range(len(outflow)):
        across += weights[i] * outflow[i] * min(odds[0, i], odds[1, i])
        along += weights[i] * outflow[i] * min(odds[2, i], odds[3, i])
    return np.array([across, along])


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
