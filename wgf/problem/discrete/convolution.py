"""W * q on the grid, by FFT, padded at walls.

The weights are the means of W over cells, less a 24th of their second differences. So the sum is of fourth order
for a smooth density, whether W is smooth or has an integrable singularity at 0.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import fft

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array
from wgf.numerics.threads import THREADED_FROM, THREADS
from wgf.problem.field import Field
from wgf.problem.grid import Grid

NEAR = 4  # cells from 0 within which the kernel is always taken as rough
SHELLS = 24


class Convolution:
    def __init__(self, field: Field, grid: Grid) -> None:
        self._field, self._grid = field, grid
        self._widths = [axis.width for axis in grid.axes]
        self._shape = [a.cells if a.periodic else fft.next_fast_len(2 * a.cells - 1, real=True) for a in grid.axes]
        steps = [
            np.arange(-reach, reach + 1) for a in grid.axes for reach in [a.cells // 2 + 1 if a.periodic else a.cells]
        ]
        with under("energy", "interaction"):
            means = self._means(steps)
        weights = means - sum(np.diff(means, 2, k, prepend=0, append=0) for k in range(grid.ndim)) / 24
        middle = tuple(len(along) // 2 for along in steps)
        # How far the kernel rises over the first cell, on the axis where that is most.
        self.depth = max(np.roll(weights, -1, k)[middle] - weights[middle] for k in range(grid.ndim))
        wrapped = np.zeros(self._shape)
        wrapped[np.ix_(*(along[1:-1] for along in steps))] = weights[(slice(1, -1),) * grid.ndim]
        self._spectrum = np.ascontiguousarray(fft.rfftn(wrapped).real)

    def __call__(self, masses: Array) -> Array:
        """Σ W(x - x') masses(x'), in the shape of `masses`. Rows of mere padding are not transformed."""
        shape, padded, across = self._grid.shape, self._shape, range(self._grid.ndim - 1)
        with fft.set_workers(THREADS if math.prod(padded) >= 4 * THREADED_FROM else 1):
            spectrum = fft.rfft(masses.reshape(shape), padded[-1])
            spectrum = fft.fftn(spectrum, padded[:-1], across, overwrite_x=True)
            spectrum *= self._spectrum
            spectrum = fft.ifftn(spectrum, axes=across, overwrite_x=True)[*map(slice, shape[:-1])]
            return fft.irfft(spectrum, padded[-1], overwrite_x=True)[..., : shape[-1]].reshape(masses.shape)

    def kernel(self, offsets: Sequence[Array]) -> Array:
        """W at the nearest image of each offset."""
        axes = self._grid.axes
        near = [d - a.length * np.round(d / a.length) if a.periodic else d for a, d in zip(axes, offsets, strict=True)]
        return self._field.at(self._grid, near, r=np.sqrt(sum(d * d for d in near)))

    @property
    def collapses(self) -> bool:
        """Does W attract with a curvature that is unbounded at 0? Only then can a density blow up in finite time."""
        sizes = np.array([1, 2, 32, 64]) / 256
        with under("energy", "interaction"):
            values = self.kernel([sizes * width for width in self._widths])
        inner, outer = np.diff(values)[::2] / sizes[::2] ** 2
        return bool(inner > 1.1 * abs(outer) and values[1] - values[0] > 1e-13 * abs(values[0]))

    def _means(self, steps: list[np.ndarray]) -> Array:
        """Over the cells at these numbers of steps from 0."""
        centres = np.meshgrid(
            *(along * h for along, h in zip(steps, self._widths, strict=True)), indexing="ij", sparse=True
        )
        means = self._gauss(centres, self._widths, 2)
        mirrored, scale = np.flip(means), np.abs(means).mean()
        if (np.abs(means - mirrored) > 1e-7 * (np.abs(means) + scale)).any():
            raise InputError(
                "W(x) differs from W(-x), and only an even kernel has an energy; write it with r or abs(x)"
            )
        bend = sum(np.abs(np.gradient(np.gradient(means, axis=k), axis=k)) for k in range(means.ndim))
        rough = bend > 20 * np.mean(bend) + 1e-12 * scale
        rough[
            np.ix_(*(abs(along) <= NEAR * max(self._widths) / h for along, h in zip(steps, self._widths, strict=True)))
        ] = True
        chosen = [np.broadcast_to(x, means.shape)[rough] for x in centres]
        means[rough] = self._gauss(chosen, self._widths, 32 if means.ndim == 1 else 8)
        means[tuple(len(along) // 2 for along in steps)] = self._mean_at_origin()
        return (means + np.flip(means)) / 2

    def _mean_at_origin(self) -> float:
        """The cell is cut into shells, each a third the size of the last, whose parts soon fall geometrically."""
        ndim, sizes = self._grid.ndim, 3.0 ** -np.arange(1, SHELLS + 1)[:, None]
        ring = np.array([place for place in product((-1, 0, 1), repeat=ndim) if any(place)]).T
        widths = [h * sizes for h in self._widths]
        shells = (self._gauss([h * at for h, at in zip(widths, ring, strict=True)], widths, 8) * sizes**ndim).sum(1)
        ratio = shells[-1] / shells[-2] if shells[-2] else 0.0
        if ratio > 0.999:
            raise InputError(
                f"W is not integrable at 0, as it grows like r^-{ndim} or faster; soften it, as in sqrt(r^2 + 0.01)"
            )
        return float(shells.sum() + shells[-1] * ratio / (1 - ratio))

    def _gauss(self, centres: Sequence[Array], widths: Sequence[float | Array], order: int) -> Array:
        """Means over boxes, by Gauss's rule. An even `order` never meets the centre."""
        rule = list(zip(*np.polynomial.legendre.leggauss(order), strict=True))
        total = np.zeros(np.broadcast(*centres).shape)
        for nodes in product(rule, repeat=len(centres)):
            points = [x + h * node / 2 for x, h, (node, _) in zip(centres, widths, nodes, strict=True)]
            total += np.prod([weight / 2 for _, weight in nodes]) * self.kernel(points)
        return total
