"""Polynomials through the few nearest points. Unlike a series, they keep a rough spot from spoiling the rest."""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel

WIDTH = 8


class Stencils:
    """For values at the increasing `points` in [0, 1], along one axis of an array."""

    def __init__(self, points: Array, periodic: bool, axis: int) -> None:
        self._points, self._periodic, self._axis = points, periodic, axis

    def value(self, values: Array, at: Array) -> Array:
        return self._apply(values, at, False, False)

    def slope(self, values: Array, at: Array) -> Array:
        return self._apply(values, at, True, False)

    def roughness(self, values: Array) -> Array:
        """The most by which any value nearby differs from what its neighbours predict, which bounds `value`'s error."""
        return self.widen(np.abs(self._apply(values, self._points, False, True) - values))

    def widen(self, values: Array) -> Array:
        """The greatest of the values within two points."""
        near = np.arange(len(self._points)) + np.arange(-2, 3)[:, None]
        return np.asarray(values.take(near, self._axis, mode="wrap" if self._periodic else "clip").max(self._axis))

    def _apply(self, values: Array, at: Array, slope: bool, skip: bool) -> Array:
        rows = np.array(values.swapaxes(0, self._axis), order="C")
        out = np.zeros((len(at), *rows.shape[1:]))
        _lagrange(self._points, self._periodic, rows.reshape(len(rows), -1), at, slope, skip, out.reshape(len(at), -1))
        return out.swapaxes(0, self._axis)


@kernel
def _lagrange(points: Array, periodic: bool, rows: Array, at: Array, slope: bool, skip: bool, out: Array) -> None:
    """Add the value or the `slope` to `out`. With `skip`, `at` are the points, and each is left out of its stencil."""
    size, above = len(points), 0
    width = min(WIDTH + skip, size)
    offsets = np.empty(width)
    for i in range(len(at)):
        while above < size and points[above] < at[i]:
            above += 1
        first = above - width // 2 if periodic else min(max(above - width // 2, 0), size - width)
        own = above - first if skip else -1
        for j in range(width):
            offsets[j] = at[i] - points[(first + j) % size] - (first + j) // size
        for j in range(width):
            if j != own:
                product, derivative, divisor = 1.0, 0.0, 1.0
                for k in range(width):
                    if k != j and k != own:
                        product, derivative = product * offsets[k], derivative * offsets[k] + product
                        divisor *= offsets[k] - offsets[j]
                weight, row = (derivative if slope else product) / divisor, (first + j) % size
                for column in range(rows.shape[1]):
                    out[i, column] += weight * rows[row, column]
