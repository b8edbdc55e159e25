"""Red-black relaxation of (c - A) z = r, with all its half-sweeps in one pass over memory.

Each row is kept as its even and its odd columns, so that one colour is a plain vector. Half-sweep k works k
rows behind the first, in a small ring of rows that stays in the cache. A strip of rows repeats a little of
its neighbours' work instead of waiting for it. The result is that of whole half-sweeps in turn.
"""

import numpy as np

from wgf.numerics.arrays import Array, Singles
from wgf.numerics.hops import Hops
from wgf.numerics.jit import inline, reduction
from wgf.numerics.threads import by_strips

HALF_SWEEPS = 4
OVERSHOOT = 0.2
RING = HALF_SWEEPS + 2
PAD = 8  # before each half row, for the cell that wraps round; a whole cache line


class Smoother:
    """Single precision does for the rates, as the residual is computed without them."""

    def __init__(self, hops: Hops) -> None:
        rows, columns = self._shape = hops.shape
        self._rates = hops.rates
        self._inflows = np.empty((rows, 2, 5, (columns + 1) // 2), np.float32)
        self._inverse = np.empty((rows, 2, (columns + 1) // 2))
        by_strips(_split_inflows, self._shape, hops.rates, self._inflows)

    def factor(self, capacity: Array) -> None:
        by_strips(_split_diagonal, self._shape, self._rates, capacity, self._inverse, self._inflows)

    def smooth(self, residual: Array, guess: Array, z: Array) -> None:
        by_strips(_relax, self._shape, self._inflows, self._inverse, residual, guess, z)


@inline
def _split(row: Array, even: Array | Singles, odd: Array | Singles) -> None:
    for m in range(len(row) // 2):
        even[m], odd[m] = row[2 * m], row[2 * m + 1]
    even[(len(row) - 1) // 2] = row[(len(row) - 1) // 2 * 2]


@reduction
def _split_inflows(rates: Array, inflows: Singles, start: int, stop: int) -> None:
    """The rates into each cell from the rows before and after it, and from its left and its right."""
    rows, columns = rates.shape[2:]
    shifted = np.empty((2, columns))
    for i in range(start, stop):
        before, after, left, right = rates[0, 1, i - 1], rates[0, 0, i + 1 - rows], rates[1, 1, i], rates[1, 0, i]
        for j in range(columns):
            shifted[0, j], shifted[1, j] = left[j - 1], right[j + 1 - columns]
        for side, row in enumerate((before, after, shifted[0], shifted[1])):
            _split(row, inflows[i, 0, side], inflows[i, 1, side])


@reduction
def _split_diagonal(rates: Array, c: Array, inverse: Array, inflows: Singles, start: int, stop: int) -> None:
    """A cell overshoots in so far as diffusion, not drift or its capacity, holds it."""
    overshoot, scale = np.empty(c.shape[1]), np.empty(c.shape[1])
    for i in range(start, stop):
        before, after, left, right = rates[0, 0, i], rates[0, 1, i], rates[1, 0, i], rates[1, 1, i]
        for j in range(len(scale)):
            diagonal = 1 / (c[i, j] + before[j] + after[j] + left[j] + right[j])
            overshoot[j] = 2 * OVERSHOOT * (min(before[j], after[j]) + min(left[j], right[j])) * diagonal
            scale[j] = (1 + overshoot[j]) * diagonal
        _split(scale, inverse[i, 0], inverse[i, 1])
        _split(overshoot, inflows[i, 0, 4], inflows[i, 1, 4])


@reduction
def _relax(inflows: Singles, inverse: Array, r: Array, guess: Array, z: Array, start: int, stop: int) -> None:
    rows, n = z.shape
    width = (n // 2 + 3 * PAD) // PAD * PAD
    ring, sources = np.empty((RING, 2, width)), np.empty((RING, 2, width))
    for front in range(start - HALF_SWEEPS, stop + HALF_SWEEPS):
        _split(guess[front % rows], ring[front % RING, 0, PAD:], ring[front % RING, 1, PAD:])
        _split(r[front % rows], sources[front % RING, 0], sources[front % RING, 1])
        for k in range(min(HALF_SWEEPS, (front - start + HALF_SWEEPS) // 2)):
            i = front - 1 - k
            half, row = (i + k) & 1, ring[i % RING]
            row[1, PAD - 1], row[n & 1, PAD + n // 2] = row[(n - 1) & 1, PAD + (n - 1) // 2], row[0, PAD]
            own, left, right = row[half, PAD:], row[1 - half, PAD - 1 + half :], row[1 - half, PAD + half :]
            before, after = ring[(i - 1) % RING, half, PAD:], ring[(i + 1) % RING, half, PAD:]
            rate, scale, source = inflows[i % rows, half], inverse[i % rows, half], sources[i % RING, half]
            for m in range((n + 1 - half) // 2):
                inflow = rate[0, m] * before[m] + rate[1, m] * after[m] + rate[2, m] * left[m] + rate[3, m] * right[m]
                own[m] = scale[m] * (source[m] + inflow) - rate[4, m] * own[m]
        done = front - HALF_SWEEPS
        if done >= start:
            even, odd, out = ring[done % RING, 0, PAD:], ring[done % RING, 1, PAD:], z[done]
            for m in range(n // 2):
                out[2 * m], out[2 * m + 1] = even[m], odd[m]
            out[(n - 1) // 2 * 2] = even[(n - 1) // 2]
