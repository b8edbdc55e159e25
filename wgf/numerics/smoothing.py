"""Red-black relaxation of (c - A) z = r, with all its half-sweeps in one pass over memory.

Half-sweep k works k rows behind the first, on rows that are still in the cache. A strip of rows can go
ahead without its neighbours if each half-sweep leaves one more row at either end; the wedges left at the
seams come afterwards. The result is that of whole half-sweeps in turn, whatever the strips.
"""

import numpy as np

from wgf.numerics.hops import Hops
from wgf.numerics.jit import inline, kernel
from wgf.numerics.threads import spread, strips
from wgf.problem.grid import Array

HALF_SWEEPS = 4
OVERSHOOT = 0.25


def smooth(hops: Hops, capacity: Array, residual: Array, z: Array) -> None:
    parts = strips(z.shape)
    arrays = (hops.rates, capacity, residual, z)
    inset = int(len(z) >= 2 * HALF_SWEEPS)
    spread(lambda rows: _relax(*arrays, rows.start, rows.stop, inset), parts, z.size)
    for rows in parts:
        _relax(*arrays, rows.start, rows.start, -inset)


@inline
def _relaxed(
    rates: Array, c: Array, r: Array, z: Array, i: int, up: int, down: int, j: int, left: int, right: int
) -> float:
    """The value that balances one cell, overshot in so far as diffusion, not drift or capacity, holds it."""
    inflow = (rates[0, 1, up, j] * z[up, j] + rates[0, 0, down, j] * z[down, j]) + (
        rates[1, 1, i, left] * z[i, left] + rates[1, 0, i, right] * z[i, right]
    )
    inverse = 1 / (c[i, j] + (rates[0, 0, i, j] + rates[0, 1, i, j]) + (rates[1, 0, i, j] + rates[1, 1, i, j]))
    diffusion = min(rates[0, 0, i, j], rates[0, 1, i, j]) + min(rates[1, 0, i, j], rates[1, 1, i, j])
    balanced = (r[i, j] + inflow) * inverse
    return balanced + 2 * OVERSHOOT * diffusion * inverse * (balanced - z[i, j])


@kernel
def _relax(rates: Array, c: Array, r: Array, z: Array, start: int, stop: int, inset: int) -> None:
    """Half-sweep k covers rows start + k * inset to stop - k * inset. Both colours are computed, as vectors."""
    rows, last = z.shape[0], z.shape[1] - 1
    fresh = np.empty(last + 1)
    for front in range(start, stop + 2 * HALF_SWEEPS):
        for k in range(HALF_SWEEPS):
            if not start + k * inset <= front - k < stop - k * inset:
                continue
            i, up, down = (front - k) % rows, (front - k - 1) % rows, (front - k + 1) % rows
            fresh[0] = _relaxed(rates, c, r, z, i, up, down, 0, last, 1)
            for j in range(1, last):
                fresh[j] = _relaxed(rates, c, r, z, i, up, down, j, j - 1, j + 1)
            fresh[last] = _relaxed(rates, c, r, z, i, up, down, last, last - 1, 0)
            row = z[i]
            for j in range(last + 1):
                old, new = row[j], fresh[j]
                row[j] = old if (j ^ (i + k)) & 1 else new
