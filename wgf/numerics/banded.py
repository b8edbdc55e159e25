"""The direct solver of (c - A) x = b, for 1D grids and the coarsest grid of the multigrid.

Elimination follows Grassmann, Taksar and Heyman: a pivot is the sum of what leaves its cell, never a
difference. So it stays accurate when the capacity c is lost in the round-off of the rates, as on long steps.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.arrays import Array
from wgf.numerics.hops import Hops
from wgf.numerics.jit import kernel


def bandwidth(hops: Hops) -> int:
    """How far apart two neighbours lie in the order of elimination."""
    return min(_strides(hops.shape, hops.periodic))


def _strides(shape: tuple[int, ...], periodic: tuple[bool, ...]) -> tuple[int, int]:
    """The bandwidth if axis 0, or axis 1, is the slow one. A periodic axis is folded, which doubles it."""
    return shape[1] * (1 + periodic[0]), shape[0] * (1 + periodic[1])


@lru_cache(8)
def _order(shape: tuple[int, ...], periodic: tuple[bool, ...]) -> NDArray[np.intp]:
    """The place of each cell in the order of elimination."""
    slow, places = int(np.argmin(_strides(shape, periodic))), [np.arange(cells) for cells in shape]
    if periodic[slow]:
        places[slow] = np.minimum(2 * places[slow], 2 * (shape[slow] - places[slow]) - 1)
    places[slow] *= shape[1 - slow]
    return np.add.outer(*places)


class Banded:
    def __init__(self, hops: Hops) -> None:
        self._rates, self._places = hops.rates, _order(hops.shape, hops.periodic)
        self._band = np.empty((self._places.size, 2 * bandwidth(hops) + 1))
        self._work = np.empty(self._places.size)

    def factor(self, capacity: Array) -> None:
        _assemble(self._rates, capacity, self._places, self._band, self._work)
        _eliminate(self._band, self._work)

    def solve(self, rhs: Array, x: Array) -> None:
        _substitute(self._band, self._places.reshape(-1), rhs.reshape(-1), x.reshape(-1), self._work)


@kernel
def _assemble(rates: Array, capacity: Array, places: NDArray[np.intp], band: Array, leak: Array) -> None:
    """band[k, width + d] is the rate from the cell in place k to that in place k + d."""
    band[:] = 0
    width, (rows, columns) = band.shape[1] // 2, places.shape
    for i in range(rows):
        for j in range(columns):
            k = places[i, j]
            leak[k] = capacity[i, j]
            below = (places[i - 1, j], places[i, j - 1])
            above = (places[i + 1 - rows, j], places[i, j + 1 - columns])
            for axis in range(2):
                if rates[axis, 0, i, j]:
                    band[k, width + below[axis] - k] += rates[axis, 0, i, j]
                if rates[axis, 1, i, j]:
                    band[k, width + above[axis] - k] += rates[axis, 1, i, j]


@kernel
def _eliminate(band: Array, leak: Array) -> None:
    """Reroute whatever enters each cell to where it would leave for. The middle column ends as 1/pivot."""
    size, width = band.shape[0], band.shape[1] // 2
    for k in range(size):
        onward = band[k, width + 1 :]
        pivot = leak[k]
        for rate in onward:
            pivot += rate
        band[k, width] = inverse = 1 / pivot
        for d in range(width):
            onward[d] *= inverse
        for d in range(1, min(width, size - 1 - k) + 1):
            rate, rerouted = band[k + d, width - d], band[k + d, width - d + 1 :]
            leak[k + d] += rate * (leak[k] * inverse)
            for e in range(width):
                rerouted[e] += rate * onward[e]


@kernel
def _substitute(band: Array, places: NDArray[np.intp], rhs: Array, x: Array, work: Array) -> None:
    """What each place passes to the very next one is kept in a register, as the chain waits for it."""
    size, width = band.shape[0], band.shape[1] // 2
    for cell in range(size):
        work[places[cell]] = rhs[cell]
    passed = 0.0
    for k in range(size):
        work[k] = value = work[k] + passed
        passed = band[k, width + 1] * value
        for d in range(2, min(width, size - 1 - k) + 1):
            work[k + d] += band[k, width + d] * value
    passed = 0.0
    for k in range(size - 1, -1, -1):
        work[k] = value = (work[k] + passed) * band[k, width]
        passed = band[k, width - 1] * value
        for d in range(2, min(width, k) + 1):
            work[k - d] += band[k, width - d] * value
    for cell in range(size):
        x[cell] = work[places[cell]]
