"""The Kolmogorov-Smirnov distance between densities on a grid, along several directions."""

import math

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel
from wgf.problem.grid import Grid

DIRECTIONS = {1: 1, 2: 8}


class HalfSpaces:
    """The sets of whole cells that lie to one side of a point, or of a line in one of eight directions.

    The directions are even once each axis is scaled by the spread of `density`, so units do not matter. They do
    not depend on the particles, as the bound on the noise requires.
    """

    def __init__(self, density: Array, grid: Grid) -> None:
        self._volume = grid.cell_volume
        angles = np.linspace(0, np.pi, DIRECTIONS[grid.ndim], endpoint=False)
        normals = np.stack([np.cos(angles), np.sin(angles)], 1)[:, : grid.ndim]
        normals = normals / [_spread(density, axis) for axis in range(grid.ndim)]
        self._normals = np.zeros((len(angles), 2))  # on a 1D grid, which is one row, the first index is idle
        self._normals[:, -grid.ndim :] = normals / abs(normals).max(1, keepdims=True)

    def largest(self, difference: Array) -> float:
        """The most mass, of either sign, that a difference of densities has in any of the sets."""
        return self._volume * _largest_sum(np.atleast_2d(difference), self._normals)


def noise_bound(count: int, ndim: int, snapshots: int, risk: float, absorbing: bool = False) -> float:
    """The distance that `count` independent samples pass with probability `risk` at most, in any direction or snapshot.

    Each one passes ε with probability at most 2 exp(-2 count ε²), by the Dvoretzky-Kiefer-Wolfowitz inequality.
    Hoeffding's gives the same for the share that each wall absorbs.
    """
    return math.sqrt(math.log(2 * (DIRECTIONS[ndim] + 2 * ndim * absorbing) * snapshots / risk) / (2 * count))


def cell_excess(density: Array, grid: Grid) -> Array:
    """h² q''/24, by which a cell's average, which particles measure, exceeds the value at its centre."""
    excess, free = np.zeros(grid.shape), density
    if grid.obstacle:
        free = np.where(grid.free, density, np.nan)  # so that no difference spans it
    for index, axis in enumerate(grid.axes):
        margins = [(int(other == index),) * 2 for other in range(grid.ndim)]
        if axis.periodic:
            second = np.diff(np.pad(free, margins, "wrap"), 2, index)
        else:
            second = np.pad(np.diff(free, 2, index), margins, "edge")
        excess += np.nan_to_num(second) if grid.obstacle else second
    return excess / 24


def _spread(density: Array, axis: int) -> float:
    """The standard deviation along an axis in cells, and at least one."""
    shares = abs(density).swapaxes(0, axis).reshape(density.shape[axis], -1).sum(1)
    shares, cells = shares / (shares.sum() or 1), np.arange(len(shares))
    return math.sqrt(1 + (shares * (cells - (shares * cells).sum()) ** 2).sum())  # `@` would wake BLAS's threads


@kernel
def _largest_sum(values: Array, normals: Array) -> float:
    """Of the slabs up to any one. Cell (i, j) is in the slab nearest to normal · (i, j); no component exceeds 1."""
    rows, columns = values.shape
    slabs, largest = np.empty(rows + columns + 1), 0.0
    for a, b in normals:
        slabs[:] = 0
        lowest = np.floor(min(a * (rows - 1), 0.0) + min(b * (columns - 1), 0.0))
        for i in range(rows):
            first = a * i - lowest + 0.5
            for j in range(columns):
                slabs[np.uint64(np.int64(first + b * j))] += values[i, j]
        below = 0.0
        for slab in slabs:
            below += slab
            largest = max(largest, abs(below))
    return largest
