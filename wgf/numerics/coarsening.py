"""Halving a grid of hops along one axis.

Two cells merge in their local equilibrium, and the resistances along the axis add in series. For a constant
drift this gives the Scharfetter-Gummel rates of the coarse grid. It needs the rates alone, never the target.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.hops import Hops
from wgf.numerics.jit import inline, kernel
from wgf.numerics.threads import spread, strips
from wgf.problem.grid import Array

Indices = NDArray[np.intp]


class Halving:
    """Merges cells 2k and 2k + 1 of `axis`; an odd last cell stays alone."""

    def __init__(self, fine: Hops, axis: int) -> None:
        self._axis, cells = axis, fine.shape[axis]
        pairs, count = cells // 2, (cells + 1) // 2
        shape = tuple(count if index == axis else size for index, size in enumerate(fine.shape))
        self.values = np.empty(shape)  # room for one array on the coarse grid
        self._share, self._near, self._far = np.empty((3, *fine.shape))
        rates = np.empty((2, 2, *shape))

        down, up, share, near, far = map(self._along, (*fine.rates[axis], self._share, self._near, self._far))
        first, second = slice(0, 2 * pairs, 2), slice(1, None, 2)
        share[-1], near[-1], far[-1] = 1, 1, 0
        inner = up[first] + down[second] + 2e-300
        share[first], share[second] = (down[second] + 1e-300) / inner, (up[first] + 1e-300) / inner
        # Mass is shifted within a pair by flux * lag. The cap keeps a barrier inside it from cutting it off.
        lag = 1 / np.maximum(inner, np.maximum(down[first], up[second]))

        coarse_down, coarse_up = map(self._along, rates[axis])
        coarse_down[-1], coarse_up[-1] = down[-1], up[-1]
        coarse_down[:pairs], coarse_up[:pairs] = share[first] * down[first], share[second] * up[second]
        series, inside = np.ones_like(coarse_up), np.zeros_like(coarse_up)
        series[:pairs] += lag * up[second]
        inside[:pairs] = lag * down[first]
        series += np.roll(inside, -1, 0)
        coarse_up /= series
        coarse_down /= np.roll(series, 1, 0)
        for side in range(2):
            self.average(fine.rates[1 - axis, side], rates[1 - axis, side])

        near[first], far[first] = share[first] - lag * coarse_down[:pairs], lag * np.roll(coarse_up, 1, 0)[:pairs]
        near[second], far[second] = share[second] - lag * coarse_up[:pairs], lag * np.roll(coarse_down, -1, 0)[:pairs]
        index = np.arange(cells)
        parents = np.array([index // 2, (index // 2 + 2 * (index % 2) - 1) % count], np.uintp)
        self._parents = (
            (parents, None) if axis == 0 else (np.tile(np.arange(shape[0], dtype=np.uintp), (2, 1)), parents)
        )
        widths = tuple(2 * width if index == axis else width for index, width in enumerate(fine.widths))
        self.coarse = replace(fine, rates=rates, widths=widths)

    def _along(self, values: Array) -> Array:
        return values.swapaxes(0, self._axis)

    def restrict(self, fine: Array, coarse: Array) -> Array:
        """Sum a quantity that is conserved."""
        _merge(fine, None, self._axis, coarse)
        return coarse

    def average(self, fine: Array, coarse: Array) -> Array:
        """Average a rate over the mass of each pair."""
        _merge(fine, self._share, self._axis, coarse)
        return coarse

    def prolong(self, coarse: Array, fine: Array) -> Array:
        """Interpolate so that a steady flux stays steady. In x/p each value lies between two coarse ones."""
        arrays = (coarse, self._near, self._far, *self._parents, fine)
        spread(lambda rows: _interpolate(*arrays, rows.start, rows.stop), strips(fine.shape), fine.size)
        return fine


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
