"""The solver of (c - A) x = b, for a capacity c > 0 that may span hundreds of orders of magnitude.

V-cycles run down to a grid that is cheap to solve directly, which in 1D is the grid itself. Where they
are slow GMRES speeds them up, and where a coarse grid has lost a barrier of the target it is dropped.
"""

import math

import numpy as np

from wgf.errors import SolverError
from wgf.numerics.banded import Banded, bandwidth
from wgf.numerics.coarsening import Halving
from wgf.numerics.hops import Hops
from wgf.numerics.jit import reduction
from wgf.numerics.smoothing import smooth
from wgf.numerics.threads import blockwise
from wgf.problem.grid import Array

SLOW = 0.4  # a cycle that leaves more of the error than this needs help
LARGEST_BAND = 2**29  # numbers: 4 GiB, the band of 640² cells


class _Level:
    """One grid, and the way to the next. Only axes with the thinnest cells are halved, so cells grow square."""

    def __init__(self, hops: Hops) -> None:
        self.hops = self.coarse = hops
        self.halvings: list[Halving] = []
        for axis, width in enumerate(hops.widths):
            if width < math.sqrt(2) * min(hops.widths):
                self.halvings.append(Halving(self.coarse, axis))
                self.coarse = self.halvings[-1].coarse
        self._z = self.capacity = self._residual = np.empty(hops.shape)

    def average(self, capacity: Array) -> Array:
        self.capacity = capacity
        for halving in self.halvings:
            capacity = halving.average(capacity, np.empty(halving.coarse.shape))
        return capacity

    def restrict(self, residual: Array) -> Array:
        self._residual = residual
        for halving in self.halvings:
            residual = halving.restrict(residual, halving.values)
        return residual

    def refine(self, z: Array) -> Array:
        for index, halving in reversed(list(enumerate(self.halvings))):
            z = halving.prolong(z, self.halvings[index - 1].values if index else self._z)
        smooth(self.hops, self.capacity, self._residual, z)
        return z


class Multigrid:
    def __init__(self, hops: Hops) -> None:
        self.hops = hops
        self._levels: list[_Level] = []
        affordable = 4 * math.prod(hops.shape)
        while bandwidth(hops) > 8 and math.prod(hops.shape) * bandwidth(hops) ** 2 > affordable:
            self._levels.append(_Level(hops))
            hops = self._levels[-1].coarse
        self._direct = Banded(hops)

    def factor(self, capacity: Array) -> None:
        """Set c, which must not change while it is in use."""
        self._capacity = capacity
        for level in self._levels:
            capacity = level.average(capacity)
        self._direct.factor(capacity)

    def solve(self, residual: Array, x: Array, tolerance: float, imbalance: float) -> None:
        """Set x so that the L1 error of c x is within `tolerance`. `residual` holds b, and is overwritten.

        Corrections show the error that the cycles can see. The residual on the coarsest grid, which must be
        within `imbalance`, shows what they may not: mass on the wrong side of a barrier that coarsening has lost.
        """
        if self._levels:
            self._iterate(residual, x, tolerance, tolerance / imbalance)
        else:
            self._direct.solve(residual, x)

    def _iterate(self, residual: Array, x: Array, tolerance: float, weight: float) -> None:
        x[:] = 0
        change = error = helped = np.inf
        contraction = 0.1
        while True:
            coarsest = self._restrict(residual)
            error, before = max(change * contraction / (1 - contraction), np.abs(coarsest).sum() * weight), error
            if error <= tolerance:
                return
            z = self._refine(coarsest)
            if error > SLOW * before:
                if error > helped / 10:
                    break
                helped, z = error, self._accelerate(z, tolerance / error)
            change, last = self._correct(z, x, residual), change
            if not 0 < change < np.inf:
                return
            contraction, tolerance = min(max(change / last, 0.1), 0.9), max(tolerance, 1e-14 * change)
        self._drop_coarsest()
        self.solve(residual, rest := np.empty_like(x), tolerance, tolerance / weight)
        x += rest

    def _restrict(self, residual: Array) -> Array:
        for level in self._levels:
            residual = level.restrict(residual)
        return residual

    def _refine(self, coarsest: Array) -> Array:
        z = np.empty_like(coarsest)
        self._direct.solve(coarsest, z)
        for level in reversed(self._levels):
            z = level.refine(z)
        return z

    def _correct(self, z: Array, x: Array, residual: Array) -> float:
        """Add z to x, update the residual, and return the L1 norm of c z."""
        self.hops.add_to(residual, z)
        flat = [array.reshape(-1) for array in (self._capacity, z, x, residual)]
        return sum(blockwise(lambda part: _absorb(*(array[part] for array in flat)), z.size))

    def _accelerate(self, z: Array, reduction: float) -> Array:
        """A better correction than the cycle's own `z`, by GMRES on c z."""
        from scipy.sparse.linalg import LinearOperator, gmres

        capacity = self._capacity

        def cycled(masses: Array) -> Array:
            residual = -masses.reshape(z.shape)
            self.hops.add_to(residual, masses.reshape(z.shape) / capacity)
            return -(capacity * self._refine(self._restrict(residual))).ravel()

        masses = (capacity * z).ravel()
        scale = np.abs(masses).max() or 1.0
        operator = LinearOperator((z.size, z.size), cycled, dtype=float)
        masses, _ = gmres(operator, masses / scale, rtol=min(max(reduction / 3, 1e-6), 0.03), restart=12, maxiter=1)
        return masses.reshape(z.shape) * scale / capacity

    def _drop_coarsest(self) -> None:
        hops = self._levels.pop().hops
        if math.prod(hops.shape) * 2 * bandwidth(hops) > LARGEST_BAND:
            raise SolverError(
                "the target has barriers too thin and high to solve across on a grid of this size; "
                "use at most 600 cells on each axis, or widen the barriers"
            )
        self._direct = Banded(hops)
        self.factor(self._capacity)


@reduction
def _absorb(capacity: Array, z: Array, x: Array, residual: Array) -> float:
    norm = 0.0
    for i in range(len(z)):
        stored = capacity[i] * z[i]
        x[i] += z[i]
        residual[i] -= stored
        norm += abs(stored)
    return norm
