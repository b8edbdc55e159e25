"""Halving a grid of hops along one axis.

Two cells merge in their local equilibrium, and the resistances along the axis add in series. For a constant
drift this gives the Scharfetter-Gummel rates of the coarse grid. It needs the rates alone, never the target.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.arrays import Array
from wgf.numerics.hops import Hops
from wgf.numerics.jit import inline, kernel
from wgf.numerics.threads import by_strips

Indices = NDArray[np.uintp]
Exits = list[Array]  # for each axis, the rates out through its low and its high wall, shaped (2, cells along the wall)


def drained(capacity: Array, exits: Exits) -> Array:
    capacity = capacity.copy() if exits else capacity
    for axis, ends in enumerate(exits):
        for end, rates in zip((0, -1), ends, strict=True):
            capacity.swapaxes(0, axis)[end] += rates
    return capacity


class Halving:
    """Moves values between a grid and the one in which cells 2k and 2k + 1 of `axis` are merged."""

    def __init__(self, shape: tuple[int, ...], axis: int) -> None:
        index, count = np.arange(shape[axis]), (shape[axis] + 1) // 2
        self.axis, self.shape = axis, (*shape[:axis], count, *shape[axis + 1 :])
        self.values = np.empty(self.shape)  # room for one array on the coarse grid
        self.share = np.empty(shape)  # of its pair's mass that a cell holds in equilibrium
        self.near, self.far = np.empty((2, *shape), np.float32)  # weights of its own pair, and of the next nearest
        self.lag, self.walled = np.zeros((2, 2, shape[1 - axis]))  # at the axis' two ends; `near` if no mass leaves
        parents = np.array([index // 2, (index // 2 + 2 * (index % 2) - 1) % count], np.uintp)
        self._parents = (np.indices((2, shape[0]), np.uintp)[1], parents) if axis else (parents, None)

    def restrict(self, fine: Array) -> Array:
        """Sum a quantity that is conserved."""
        return self.merge(fine, None, self.values)

    def average(self, fine: Array) -> Array:
        """Average a rate over the mass of each pair."""
        return self.merge(fine, self.share, np.empty(self.shape))

    def merge(self, fine: Array, weights: Array | None, coarse: Array) -> Array:
        """Set `coarse` to the weighted sum of each pair."""
        by_strips(_merge, self.shape, fine, weights, self.axis, coarse)
        return coarse

    def drain(self, exits: Exits) -> Exits:
        """The exits of the coarse grid. A wall is one more face, in series with the pair beside it."""
        axis, coarse = self.axis, list(exits)
        share = self.share.swapaxes(0, axis)
        coarse[axis] = share[[0, -1]] / (1 / (exits[axis] + 1e-300) + self.lag)
        self.near.swapaxes(0, axis)[[0, -1]] = self.walled - self.lag * coarse[axis]
        coarse[1 - axis] = np.add.reduceat(share[:, [0, -1]].T * exits[1 - axis], np.arange(0, len(share), 2), 1)
        return coarse

    def prolong(self, coarse: Array, fine: Array) -> Array:
        """Interpolate so that a steady flux stays steady. In x/p each value lies between two coarse ones."""
        by_strips(_interpolate, fine.shape, coarse, self.near, self.far, *self._parents, fine)
        return fine


def halve(fine: Hops, axis: int) -> tuple[Halving, Hops]:
    """The hops of the coarse grid, and the way there and back. An odd last cell stays alone."""
    halving = Halving(fine.shape, axis)
    rates, lag = np.empty((2, 2, *halving.shape)), np.empty(halving.shape)
    arrays = *fine.rates[axis], *rates[axis], lag, halving.share, halving.near, halving.far
    _pair_up(*(array[..., None] if axis else array[None] for array in arrays))
    for across, coarse in zip(fine.rates[1 - axis], rates[1 - axis], strict=True):
        halving.merge(across, halving.share, coarse)
    halving.lag[:], halving.walled[:] = (array.swapaxes(0, axis)[[0, -1]] for array in (lag, halving.near))
    widths = tuple(2 * width if index == axis else width for index, width in enumerate(fine.widths))
    return halving, replace(fine, rates=rates, widths=widths)


@kernel
def _pair_up(
    down: Array, up: Array, coarse_down: Array, coarse_up: Array, lag: Array, share: Array, near: Array, far: Array
) -> None:
    """Along the middle one of three axes. A flux through a pair holds back flux * `lag` of its mass."""
    blocks, cells, width = down.shape
    count = lag.shape[1]
    for b in range(blocks):
        for k in range(count):
            first, second = 2 * k, min(2 * k + 1, cells - 1)
            for j in range(width):
                forth, back = up[b, first, j] + 1e-300, down[b, second, j] + 1e-300
                low, high = (back / (forth + back), forth / (forth + back)) if first < second else (1.0, 1.0)
                share[b, first, j], share[b, second, j] = low, high
                coarse_down[b, k, j], coarse_up[b, k, j] = low * down[b, first, j], high * up[b, second, j]
                # The cap is for a barrier or a sink inside the pair.
                arriving = max(up[b, first - 1, j], down[b, second + 1 - cells, j])
                lag[b, k, j] = (second - first) / max(forth + back, arriving, down[b, first, j], up[b, second, j])
        for k in range(count):
            second, following = min(2 * k + 1, cells - 1), k + 1 if k + 1 < count else 0
            for j in range(width):
                series = 1 + lag[b, k, j] * up[b, second, j] + lag[b, following, j] * down[b, 2 * following, j]
                coarse_up[b, k, j] /= series
                coarse_down[b, following, j] /= series
        for i in range(cells):
            k = i // 2
            for j in range(width):
                leaving = coarse_up[b, k, j] if i % 2 else coarse_down[b, k, j]
                arriving = coarse_down[b, k + 1 - count, j] if i % 2 else coarse_up[b, k - 1, j]
                near[b, i, j], far[b, i, j] = share[b, i, j] - lag[b, k, j] * leaving, lag[b, k, j] * arriving


@inline
def _part(fine: Array, share: Array | None, i: int, j: int) -> float:
    return fine[i, j] if share is None else fine[i, j] * share[i, j]


@kernel
def _merge(fine: Array, share: Array | None, axis: int, coarse: Array, start: int, stop: int) -> None:
    rows, columns = fine.shape
    for i in range(start, stop):
        if axis == 1:
            coarse[i, -1] = _part(fine, share, i, columns - 1)
            for j in range(columns // 2):
                coarse[i, j] = _part(fine, share, i, 2 * j) + _part(fine, share, i, 2 * j + 1)
        else:
            partner, paired = min(2 * i + 1, rows - 1), 2 * i + 1 < rows
            for j in range(columns):
                coarse[i, j] = _part(fine, share, 2 * i, j) + paired * _part(fine, share, partner, j)


@kernel
def _interpolate(
    coarse: Array, near: Array, far: Array, rows: Indices, columns: Indices | None, fine: Array, start: int, stop: int
) -> None:
    for i in range(start, stop):
        own, other = coarse[rows[0, i]], coarse[rows[1, i]]
        for j in range(fine.shape[1]):
            if columns is None:
                fine[i, j] = near[i, j] * own[j] + far[i, j] * other[j]
            else:
                fine[i, j] = near[i, j] * own[columns[0, j]] + far[i, j] * other[columns[1, j]]
