"""Kernel estimates from a histogram, at a cost for each cell that does not depend on the kernel's width."""

import math

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, kernel
from wgf.problem.grid import Grid

PASSES = 4  # of a moving average, which make a cubic spline


def smoothed(values: Array, grid: Grid, widths: Array) -> Array:
    """By a nearly Gaussian kernel of these deviations, reflected at walls. No value turns negative by round-off."""
    for axis, width in zip(grid.axes[::-1], widths[::-1], strict=True):
        rows = np.ascontiguousarray(values).reshape(-1, axis.cells)
        values = _averaged(rows, *_window((width / axis.width) ** 2 / PASSES), axis.periodic)
    return values.reshape(grid.shape)


def bandwidths(density: Array, grid: Grid, count: int) -> Array:
    """Silverman's rule, with each axis's scale taken from the entropy of its marginal so that it suits many modes."""
    scales = []
    for index, axis in enumerate(grid.axes):
        shares = density.swapaxes(0, index).reshape(axis.cells, -1).sum(1) / density.sum()
        scales.append(axis.width * np.exp(-(shares * np.log(shares + 1e-300)).sum()) / math.sqrt(math.tau * math.e))
    return np.array(scales) * count ** (-1 / (grid.ndim + 4))


def _window(variance: float) -> tuple[int, float]:
    """The radius r of a moving average with this variance, and the weight below 1 of the two cells just beyond."""
    r = int((math.sqrt(12 * variance + 1) - 1) / 2)
    return r, max((2 * r + 1) * (variance - r * (r + 1) / 3) / (2 * ((r + 1) ** 2 - variance)), 0.0)


@inline
def _image(index: int, cells: int, periodic: bool) -> int:
    index %= cells if periodic else 2 * cells
    return min(index, 2 * cells - 1 - index)


@kernel
def _averaged(rows: Array, radius: int, rim: float, periodic: bool) -> Array:
    """The rows after all the passes, as columns. Each average is a difference of running sums."""
    cells, margin, weight = rows.shape[1], PASSES * (radius + 1), 1 / (2 * radius + 1 + 2 * rim)
    columns, line, sums = np.empty(rows.shape[::-1]), np.empty(cells + 2 * margin), np.zeros(cells + 2 * margin + 1)
    for k, row in enumerate(rows):
        for i in range(len(line)):
            line[i] = row[i - margin if margin <= i < margin + cells else _image(i - margin, cells, periodic)]
        for done in range(PASSES):
            length, total = len(line) - 2 * done * (radius + 1), 0.0
            for i in range(length):
                total += line[i]
                sums[i + 1] = total
            ahead = sums[2 * radius + 2 :]
            for i in range(length - 2 * (radius + 1)):
                line[i] = weight * ((1 - rim) * (ahead[i] - sums[i + 1]) + rim * (ahead[i + 1] - sums[i]))
        for i in range(cells):
            columns[i, k] = line[i]
    return columns
