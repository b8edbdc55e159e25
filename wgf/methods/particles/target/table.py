"""A log density that is known only by its values, as a cubic B-spline."""

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, reduction
from wgf.problem.grid import Grid


class Table:
    """Fourth order, and exact for a Gaussian. Each coefficient depends on its neighbours alone, so nothing rings.

    It is -inf throughout the cells where `log` is.
    """

    def __init__(self, log: Array, grid: Grid) -> None:
        empty = ~np.isfinite(log)
        if empty.any():
            from scipy.ndimage import distance_transform_edt

            log = log[tuple(distance_transform_edt(empty, return_distances=False, return_indices=True))]
        for axis in grid.axes:
            if axis.periodic:
                log = np.concatenate([log[-3:], log, log[:3]])
            else:
                for _ in range(3):
                    log = np.concatenate([[3 * (log[0] - log[1]) + log[2]], log, [3 * (log[-1] - log[-2]) + log[-3]]])
            log = (log[1:-1] - np.diff(log, 2, axis=0) / 6).T  # each axis comes first in its turn
        self.coefficients = np.ascontiguousarray(log.reshape(len(log), -1))
        self.empty = np.ascontiguousarray(empty.reshape(len(empty), -1))
        self.frame = np.array([(axis.low, 1 / axis.width) for axis in grid.axes])

    def __call__(self, points: Array, out: Array) -> None:
        """Fill the rows of `out` with the value and its derivative along each axis."""
        _evaluate(self.coefficients, self.empty, self.frame, points, out)


@inline
def _basis(place: float, cells: int) -> tuple[int, int, tuple[float, ...], tuple[float, ...]]:
    """The cell of a place, the first of the four splines that reach it, and their values and slopes."""
    cell = min(max(int(place), 0), cells - 1)
    first = min(max(int(place + 0.5), 0), cells)
    t = place + 0.5 - first
    s = 1 - t
    values = s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6
    return cell, first, values, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@reduction
def _evaluate(coefficients: Array, empty: NDArray[np.bool_], frame: Array, points: Array, out: Array) -> None:
    plane = len(frame) == 2
    for n in range(points.shape[1]):
        row, i, along, slopes = _basis((points[0, n] - frame[0, 0]) * frame[0, 1], empty.shape[0])
        column, j, across, tilts = 0, 0, along, slopes
        if plane:
            column, j, across, tilts = _basis((points[1, n] - frame[1, 0]) * frame[1, 1], empty.shape[1])
        value = dx = dy = 0.0
        for k in range(4):
            level, tilt = coefficients[np.uint64(i + k), np.uint64(j)], 0.0
            if plane:
                level = 0.0
                for m in range(4):
                    coefficient = coefficients[np.uint64(i + k), np.uint64(j + m)]
                    level += across[m] * coefficient
                    tilt += tilts[m] * coefficient
            value += along[k] * level
            dx += slopes[k] * level
            dy += along[k] * tilt
        out[0, n], out[1, n] = -np.inf if empty[row, column] else value, dx * frame[0, 1]
        if plane:
            out[2, n] = dy * frame[1, 1]
