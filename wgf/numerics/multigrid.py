"""The solver of (c - A) x = b, for a capacity c > 0 that may span hundreds of orders of magnitude.

Cycles run down to a grid that is cheap to solve directly, which in 1D is the grid itself. Where they are
slow GMRES speeds them up. A coarse grid that has lost a barrier, or that smears a drift too much, is dropped.
"""

import math

import numpy as np

from wgf.errors import SolverError
from wgf.numerics.arrays import Array
from wgf.numerics.banded import Banded, bandwidth
from wgf.numerics.coarsening import Exits, Halving, drained, halve
from wgf.numerics.dissection import Dissection
from wgf.numerics.gmres import gmres
from wgf.numerics.hops import Hops
from wgf.numerics.smoothing import Smoother

SLOW = 0.4  # a cycle that leaves more of the error than this needs help
WIDEST_BAND = 64  # cells, beyond which dissection is faster
PATIENCE = 50  # cycles within GMRES, which cost about as much as to factor the next finer grid
QUICK_DIRECT = 720**2  # cells, which take a second or two to factor
LARGEST_DIRECT = 1800**2  # cells, whose factors take about 4 GB
TWICE_FROM = 2  # the level from which grids are visited twice, unless they are so small that calls cost more


class _Level:
    """One grid, and the way to the next. Only axes with the thinnest cells are halved, so cells grow square."""

    def __init__(self, hops: Hops) -> None:
        self.hops = self.coarse = hops
        self._halvings: list[Halving] = []
        for axis, width in enumerate(hops.widths):
            if width < math.sqrt(2) * min(hops.widths):
                halving, self.coarse = halve(self.coarse, axis)
                self._halvings.append(halving)
        self._smoother = Smoother(hops)
        self._guess, self._z = np.empty((2, *hops.shape))

    def factor(self, capacity: Array, exits: Exits) -> tuple[Array, Exits]:
        """Returns the capacity and the exits of the next grid."""
        self.capacity = drained(capacity, exits)
        self._smoother.factor(self.capacity)
        for halving in self._halvings:
            capacity, exits = halving.average(capacity), exits and halving.drain(exits)
        return capacity, exits

    def restrict(self, residual: Array) -> Array:
        self.residual = residual
        for halving in self._halvings:
            residual = halving.restrict(residual)
        return residual

    def refine(self, z: Array) -> Array:
        """The correction here for the last residual, given that on the next grid."""
        for index, halving in reversed(list(enumerate(self._halvings))):
            z = halving.prolong(z, self._halvings[index - 1].values if index else self._guess)
        self._smoother.smooth(self.residual, z, self._z)
        return self._z


class Multigrid:
    def __init__(self, hops: Hops, direct: int = 0) -> None:
        """A grid of at most `direct` cells is solved directly."""
        self._hops, self._contraction = hops, 0.1
        self._levels: list[_Level] = []
        self.direct, affordable = direct, 4 * hops.size
        while bandwidth(hops) > 8 and hops.size * bandwidth(hops) ** 2 > affordable and hops.size > direct:
            self._levels.append(_Level(hops))
            hops = self._levels[-1].coarse
        self._coarsest = _direct_solver(hops)

    def factor(self, capacity: Array, exits: Exits | None = None) -> None:
        """Set c, which must not change while it is in use, to `capacity` plus any `exits` through the walls."""
        self._given = capacity, exits = capacity, exits or []
        self._labour = 0
        for level in self._levels:
            capacity, exits = level.factor(capacity, exits)
        self._coarsest.factor(drained(capacity, exits))

    def solve(self, residual: Array, x: Array, tolerance: float, imbalance: float) -> None:
        """Set x so that the L1 error of c x is within `tolerance`. `residual` holds b, and is overwritten.

        Corrections show the error that the cycles can see. The residual on the coarsest grid, which must be
        within `imbalance`, shows what they may not: mass on the wrong side of a barrier that coarsening has lost.
        """
        if self._levels:
            self._iterate(residual, x, tolerance, tolerance / imbalance if tolerance and imbalance else 1.0)
        else:
            self._coarsest.solve(residual, x)

    @property
    def exact(self) -> bool:
        """Is the grid solved directly, whatever the tolerance?"""
        return not self._levels

    @property
    def sure(self) -> bool:
        """Have recent solves shown that one cycle leaves less than a tenth of the error?"""
        return self._contraction < 0.1 or self.exact

    def cycle(self, residual: Array) -> Array:
        """An approximation of x that is linear in b. The next call overwrites it."""
        return self._refine(self._restrict(residual))

    def _iterate(self, residual: Array, x: Array, tolerance: float, weight: float) -> None:
        x[:] = 0
        change = error = helped = np.inf
        # Earlier solves tell what a first cycle leaves, less surely the longer ago that was measured.
        contraction = self._contraction = min(1.3 * self._contraction, 0.2)
        while True:
            coarsest = self._restrict(residual)
            error, before = max(change * contraction / (1 - contraction), np.abs(coarsest).sum() * weight), error
            if error <= tolerance:
                return
            z = self._refine(coarsest)
            if error > SLOW * before:
                if error > helped / 10 or (self._labour > PATIENCE and self._levels[-1].hops.size <= QUICK_DIRECT):
                    break
                helped, z = error, self._accelerate(z, tolerance / error)
            change, last = self._hops.absorb(z, self._levels[0].capacity, x, residual), change
            if not 0 < change < np.inf:
                return
            if last < np.inf:
                contraction = min(change / last + 0.015, 0.9)  # early cycles flatter the later ones
                self._contraction = max(contraction, self._contraction / 2)
            tolerance = max(tolerance, 1e-14 * change)
        self._drop_coarsest()
        self.solve(residual, rest := np.empty_like(x), tolerance, tolerance / weight)
        x += rest

    def _restrict(self, residual: Array, top: int = 0) -> Array:
        for level in self._levels[top:]:
            residual = level.restrict(residual)
        return residual

    def _refine(self, coarsest: Array, top: int = 0) -> Array:
        """The way up of a cycle. The coarsest grids make most of its error and little of its cost, so they go twice."""
        z = np.empty_like(coarsest)
        self._coarsest.solve(coarsest, z)
        for index in reversed(range(top, len(self._levels))):
            level = self._levels[index]
            z = level.refine(z)
            if index == TWICE_FROM > top and z.size >= 64**2:
                level.hops.absorb(z, level.capacity, first := np.zeros_like(z), level.residual)
                z = first + self._refine(self._restrict(level.residual, index), index)
        return z

    def _accelerate(self, z: Array, reduction: float) -> Array:
        """A better correction than the cycle's own `z`, by GMRES on c z."""
        capacity = self._levels[0].capacity

        def cycled(masses: Array) -> Array:
            residual = -masses.reshape(z.shape)
            self._hops.add_to(residual, masses.reshape(z.shape) / capacity)
            return -(capacity * self.cycle(residual)).ravel()

        masses, cycles = gmres(cycled, (capacity * z).ravel(), min(max(reduction / 3, 1e-6), 0.03), 12)
        self._labour += cycles
        return masses.reshape(z.shape) / capacity

    def _drop_coarsest(self) -> None:
        hops = self._levels.pop().hops
        if hops.size > LARGEST_DIRECT:
            raise SolverError(
                "a thin, high barrier or a drift with little diffusion calls for a direct solve, and this grid is "
                "too large for one; use at most 1800² cells"
            )
        self._coarsest, self.direct = _direct_solver(hops), hops.size
        self.factor(*self._given)


def _direct_solver(hops: Hops) -> Banded | Dissection:
    return Banded(hops) if bandwidth(hops) <= WIDEST_BAND else Dissection(hops)
