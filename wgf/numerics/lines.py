"""Solving (c - A) x = b line by line, there and back.

That is exact along a line and follows a drift across the lines, so it is fast wherever little diffuses between them.
Those are the steps of a flow that drift dominates, for which coarse grids are dear to build and of little use.
"""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.coarsening import Exits, drained
from wgf.numerics.hops import Hops
from wgf.numerics.jit import reduction

SLOW = 0.5  # a sweep that leaves more of the residual than this ends the attempt


class Lines:
    def __init__(self, hops: Hops, axis: int) -> None:
        """The lines run along `axis`. They are kept as rows."""
        self._turned = axis == 0
        self._hops = hops.transposed() if self._turned else hops
        self._inverse, self._z = np.empty((2, *self._hops.shape))

    def factor(self, capacity: Array, exits: Exits) -> None:
        self._capacity = self._by_rows(drained(capacity, exits))
        _pivots(self._hops.rates, self._capacity, self._inverse)

    def solve(self, b: Array, tolerance: float) -> Array | None:
        """The x whose residual, which bounds the error of c x, is within `tolerance` in L1; or None if that is slow."""
        residual, x = self._by_rows(b), np.zeros(self._hops.shape)
        left = whole = np.abs(residual).sum()
        while True:
            _sweep(self._hops.rates, self._inverse, residual, self._z)
            self._hops.absorb(self._z, self._capacity, x, residual)
            left, before = np.abs(residual).sum(), left
            if left <= max(tolerance, 1e-14 * whole):
                return x.T if self._turned else x
            if not left < SLOW * before:
                return None

    def _by_rows(self, values: Array) -> Array:
        return (values.T if self._turned else values).copy()


@reduction
def _pivots(rates: Array, capacity: Array, inverse: Array) -> None:
    """As in `banded`, each is a sum. What crosses the seam of a periodic line counts as leaving it."""
    for i in range(len(capacity)):
        left, right, lost = rates[1, 0, i], rates[1, 1, i], 1.0
        for j in range(len(left)):
            leak = capacity[i, j] + rates[0, 0, i, j] + rates[0, 1, i, j] + left[j] * lost
            inverse[i, j] = 1 / (leak + right[j])
            lost = leak * inverse[i, j]


@reduction
def _sweep(rates: Array, inverse: Array, residual: Array, z: Array) -> None:
    rows, columns = z.shape
    z[:] = 0
    for k in range(2 * rows - 1):
        i = min(k, 2 * rows - 2 - k)
        up, down = (i - 1) % rows, (i + 1) % rows
        left, right, scale, line = rates[1, 0, i], rates[1, 1, i], inverse[i], z[i]
        for j in range(columns):
            line[j] = residual[i, j] + rates[0, 1, up, j] * z[up, j] + rates[0, 0, down, j] * z[down, j]
        passed = 0.0
        for j in range(columns):
            line[j] = value = line[j] + passed
            passed = right[j] * scale[j] * value
        passed = 0.0
        for j in range(columns - 1, -1, -1):
            line[j] = value = (line[j] + passed) * scale[j]
            passed = left[j] * value
