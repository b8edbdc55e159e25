"""Densities made of points: one point mass, or a kernel estimate from many."""

import itertools
import math
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array, real_array
from wgf.numerics.axis import Axis
from wgf.problem.densities.base import NOTICEABLE, Density, check_dimension, plain, position
from wgf.problem.files import existing, read_points
from wgf.problem.grid import Grid

KERNEL_REACH = 10
"""How many bandwidths the kernel is summed over. Further out, only the nearest sample counts."""


class Point(Density):
    """A point mass, shared among the nearest cells so that its mean is kept.

    Within half a cell of a wall no sharing can keep the mean, and the cell at the wall takes it all.
    """

    def __init__(self, at: ArrayLike) -> None:
        self.at = position(at, "point")

    def log_profile(self, grid: Grid) -> Array:
        check_dimension(self.at, grid, "point")
        if not _inside(self.at[None], grid).all():
            raise InputError(f"{plain(self.at)} lies outside the domain {_box(grid)}; move it inside", "point")
        with np.errstate(divide="ignore"):
            return np.log(_share(self.at[None], grid))

    def describe(self) -> Any:
        return {"point": plain(self.at)}


class Samples(Density):
    """A Gaussian kernel estimate from points: an array with one row for each, or a `.npy` or `.csv` file of them.

    The kernel is reflected at walls and wrapped on periodic axes. Points outside the walls are left out.
    """

    def __init__(self, points: ArrayLike | str | PathLike[str]) -> None:
        with under("samples"):
            self.source = existing(points) if isinstance(points, str | PathLike) else real_array(points)

    @cached_property
    def points(self) -> Array:
        points = self.source if isinstance(self.source, np.ndarray) else read_points(self.source)
        if points.ndim not in (1, 2) or not points.size:
            raise InputError(f"expected one row for each point, got an array of shape {points.shape}")
        points = points.reshape(len(points), -1)
        if not (finite := np.isfinite(points).all(1)).all():
            raise InputError(f"point {finite.argmin() + 1} of {len(points)} is not finite; remove it")
        return points

    def log_profile(self, grid: Grid) -> Array:
        from scipy import ndimage

        points = self._within(grid)
        bandwidths = [_bandwidth(axis, points[:, i], grid.ndim) for i, axis in enumerate(grid.axes)]
        counts = _share(points, grid)
        modes = ["wrap" if axis.periodic else "reflect" for axis in grid.axes]
        bulk = ndimage.gaussian_filter(counts, bandwidths, mode=modes, truncate=KERNEL_REACH)

        # The tails stay positive in logarithms, so that the estimate can be a target.
        margins = [(axis.cells // 2 * axis.periodic,) * 2 for axis in grid.axes]
        distance = ndimage.distance_transform_edt(np.pad(counts == 0, margins, "wrap"), 1 / np.array(bandwidths))
        distance = distance[tuple(slice(m, m + n) for (m, _), n in zip(margins, grid.shape, strict=True))]
        tails = -(distance**2) / 2 - sum(math.log(math.sqrt(2 * math.pi) * width) for width in bandwidths)
        return np.log(bulk, out=tails, where=distance < KERNEL_REACH - 2)

    def remarks(self, grid: Grid) -> list[str]:
        kept = len(self._within(grid))
        outside = len(self.points) - kept
        if outside <= NOTICEABLE * len(self.points):
            return []
        return [f"{outside:,} of the {len(self.points):,} samples lie outside the box and are left out"]

    def describe(self) -> Any:
        is_array = isinstance(self.source, np.ndarray)
        return {"samples": f"<array of shape {np.shape(self.points)}>" if is_array else str(self.source)}

    def _within(self, grid: Grid) -> Array:
        with under("samples"):
            if self.points.shape[1] != grid.ndim:
                raise InputError(
                    f"the points have {self.points.shape[1]} columns but the domain is {grid.ndim}D; give one row "
                    "for each point and one column for each axis, with a point for decimals"
                )
            inside = _inside(self.points, grid)
            if not inside.any():
                raise InputError(f"none of the {len(inside):,} points lies in the domain {_box(grid)}; widen it")
        return self.points[inside]


def _box(grid: Grid) -> str:
    return " by ".join(f"[{axis.low:g}, {axis.high:g}]" for axis in grid.axes)


def _inside(points: Array, grid: Grid) -> NDArray[np.bool_]:
    tests = [axis.periodic | ((axis.low <= x) & (x <= axis.high)) for axis, x in zip(grid.axes, points.T, strict=True)]
    return np.logical_and.reduce(tests)


def _share(points: Array, grid: Grid) -> Array:
    """The number of points in each cell, with each point shared linearly among the centres around it."""
    neighbours = []
    for axis, x in zip(grid.axes, points.T, strict=True):
        place = axis.in_cells(x) % axis.cells if axis.periodic else np.clip(axis.in_cells(x), 0, axis.cells - 1)
        below = place.astype(int)
        neighbours.append([(below, 1 - (place - below)), (below + 1, place - below)])
    counts = np.zeros(grid.size)
    for corner in itertools.product(*neighbours):
        cells, shares = zip(*corner, strict=True)
        np.add.at(counts, np.ravel_multi_index(cells, grid.shape, mode="wrap"), math.prod(shares))
    return counts.reshape(grid.shape)


def _bandwidth(axis: Axis, x: Array, ndim: int) -> float:
    """Silverman's rule of thumb, in cells, and at least half a cell."""
    if axis.periodic:
        turns = np.exp(2j * np.pi * x / axis.length)
        x = np.angle(turns * turns.mean().conjugate()) * axis.length / (2 * np.pi)
    lower, upper = np.quantile(x, [0.25, 0.75])
    spread = min(x.std(), (upper - lower) / 1.34 or math.inf)
    return max(0.9 * float(spread) * len(x) ** (-1 / (ndim + 4)) / axis.width, 0.5)
