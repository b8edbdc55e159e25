"""Meshes, and the counting of particles in their cells."""

from typing import Any

import numpy as np

from wgf.numerics.arrays import Array, Mask
from wgf.numerics.jit import inline, kernel
from wgf.problem.grid import Grid


def layout(grid: Grid) -> Array:
    """For kernels, the low end, cell width, cell count and periodicity of two axes; in 1D the second has one cell."""
    rows = [(axis.low, axis.width, axis.cells, axis.periodic) for axis in grid.axes]
    return np.array([*rows, (0, 1, 1, 0)][:2], float)


def subdivided(grid: Grid, cells: int) -> Grid:
    """With each cell cut into equal parts, to make at least so many on each axis. The obstacle keeps its shape."""
    parts = [-(-cells // own) for own in grid.shape]
    blocked = np.kron(~grid.free, np.ones(parts))
    return grid.changed(cells=blocked.shape, obstacle=blocked if grid.obstacle else None)


def outline(mesh: Grid) -> dict[str, Any]:
    """The bounds and the cells of a mesh, as `Grid.changed` takes them."""
    return {**{axis.name: (axis.low, axis.high) for axis in mesh.axes}, "cells": mesh.shape}


def are_free(points: Array, grid: Grid) -> Mask:
    """Which of the points are not in a cell of the obstacle."""
    places = (np.rint(axis.in_cells(x)).clip(0, axis.cells - 1) for x, axis in zip(points.T, grid.axes, strict=True))
    return grid.free[tuple(place.astype(np.intp) for place in places)]


def histogram(points: Array, grid: Grid, mass: float = 1.0) -> Array:
    """Each cell's share of the mass, over its volume. Particles that are NaN have left the box."""
    counts = _count(points, layout(grid)).reshape(grid.shape)
    counts *= mass / (len(points) * grid.cell_volume)
    return counts


@inline
def _cell(points: Array, n: int, mesh: Array, axis: int) -> int:
    if axis >= points.shape[1]:
        return 0
    return int(min(max((points[n, axis] - mesh[axis, 0]) / mesh[axis, 1], 0.0), mesh[axis, 2] - 1))


@kernel
def _count(points: Array, mesh: Array) -> Array:
    counts = np.zeros((int(mesh[0, 2]), int(mesh[1, 2])))
    for n in range(len(points)):
        if not np.isnan(points[n, 0]):
            counts[_cell(points, n, mesh, 0), _cell(points, n, mesh, 1)] += 1
    return counts
