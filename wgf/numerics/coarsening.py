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
        _merge(fine, None, self.axis, self.values)
        return self.values

    def average(self, fine: Array) -> Array:
        """Average a rate over the mass of each pair."""
        coarse = np.empty(self.shape)
        _merge(fine, self.share, self.axis, coarse)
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
    halving, pairs = Halving(fine.shape, axis), fine.shape[axis] // 2
    rates = np.empty((2, 2, *halving.shape))
    down, up, coarse_down, coarse_up, share, near, far = (
        array.swapaxes(0, axis) for array in (*fine.rates[axis], *rates[axis], halving.share, halving.near, halving.far)
    )
    first, second = slice(0, 2 * pairs, 2), slice(1, None, 2)
    share[-1], near[-1], far[-1], coarse_down[-1], coarse_up[-1] = 1, 1, 0, down[-1], up[-1]

    inner = up[first] + down[second] + 2e-300
    share[first], share[second] = (down[second] + 1e-300) / inner, (up[first] + 1e-300) / inner
    coarse_down[:pairs], coarse_up[:pairs] = share[first] * down[first], share[second] * up[second]
    rates[1 - axis] = [halving.average(across) for across in fine.rates[1 - axis]]

    # A flux through a pair holds back flux * lag of its mass. The cap is for a barrier or a sink inside it.
    arriving = np.maximum(np.roll(up, 1, 0)[first], np.roll(down, -1, 0)[second])
    lag = 1 / np.maximum(np.maximum(inner, arriving), np.maximum(down[first], up[second]))
    series, entering = np.ones_like(coarse_up), np.zeros_like(coarse_up)
    series[:pairs] += lag * up[second]
    entering[:pairs] = lag * down[first]
    series += np.roll(entering, -1, 0)
    coarse_up /= series
    coarse_down /= np.roll(series, 1, 0)

    near[first], far[first] = share[first] - lag * coarse_down[:pairs], lag * np.roll(coarse_up, 1, 0)[:pairs]
    near[second], far[second] = share[second] - lag * coarse_up[:pairs], lag * np.roll(coarse_down, -1, 0)[:pairs]
    halving.lag[:], halving.walled[:] = (lag[0], lag[-1] * (len(share) == 2 * pairs)), near[[0, -1]]
    widths = tuple(2 * width if index == axis else width for index, width in enumerate(fine.widths))
    return halving, replace(fine, rates=rates, widths=widths)


@inline
def _part(fine: Array, share: Array | None, i: int, j: int) -> float:
    return fine[i, j] if share is None else fine[i, j] * share[i, j]


@kernel
def _merge(fine: Array, share: Array | None, axis: int, coarse: Array) -> None:
    rows, columns = fine.shape
    for i in range(len(coarse)):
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
