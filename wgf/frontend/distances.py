"""L1 and W2 between two densities, each on a grid of its own and 0 outside its box."""

import math
from dataclasses import replace

import numpy as np

from wgf.frontend.resampling import faces_of, masses_between
from wgf.methods.diagnostics import moments
from wgf.numerics.arrays import Array
from wgf.numerics.axis import Axis
from wgf.problem.grid import Grid
from wgf.transport import w2

Pair = tuple[Array, Array]


def l1_between(densities: Pair, grids: tuple[Grid, Grid]) -> float:
    """Summed over the finer cells of each axis, cut where the other box ends.

    Beyond the finer axis only one density is left, so a single piece will do there.
    """
    faces, widths = [], []
    for fine, coarse in map(_finer_first, *(grid.axes for grid in grids)):
        faces.append(np.union1d(faces_of(fine), [coarse.low, coarse.high]))
        widths.append(fine.width)
    first, second = (masses_between(q, grid, faces, widths) for q, grid in zip(densities, grids, strict=True))
    return float(np.abs(first - second).sum())


def w2_between(densities: Pair, grids: tuple[Grid, Grid]) -> float:
    """Found on one grid that holds both boxes.

    Boxes that lie apart are first brought together, so that no cells are spent between them. That is exact, since
    W2²(a, b moved by s) = W2²(a, b) + 2 s·(mean of b - mean of a) + |s|².
    """
    shift = np.array(list(map(_offset, *(grid.axes for grid in grids))))
    moved = [replace(axis, low=axis.low - s, high=axis.high - s) for axis, s in zip(grids[1].axes, shift, strict=True)]
    common = _grid(list(map(_covering, grids[0].axes, moved)))
    faces, widths = [faces_of(axis) for axis in common.axes], [axis.width for axis in common.axes]
    first, second = (
        masses_between(q, grid, faces, widths) for q, grid in zip(densities, (grids[0], _grid(moved)), strict=True)
    )
    centres = [axis.centres for axis in common.axes]
    drift = moments(second, centres)[1] - moments(first, centres)[1]
    return math.sqrt(max(w2(first, second, common) ** 2 + shift @ (2 * drift + shift), 0))


def _finer_first(a: Axis, b: Axis) -> list[Axis]:
    return sorted((a, b), key=lambda axis: (axis.width, axis.low))


def _offset(a: Axis, b: Axis) -> float:
    """From the middle of one axis to that of the other, if there is a gap between them."""
    return (b.low - a.low + b.high - a.high) / 2 if a.high < b.low or b.high < a.low else 0.0


def _covering(a: Axis, b: Axis) -> Axis:
    """The finer axis, continued to cover the other. It is periodic only if both are, over the same interval."""
    fine, coarse = _finer_first(a, b)
    beyond = np.array([fine.low - coarse.low, coarse.high - fine.high]) / fine.width
    rounding = 1e-9 * fine.cells
    if coarse.periodic and abs(beyond).max() <= rounding:
        return fine
    below, above = (max(math.ceil(cells - rounding), 0) for cells in beyond)
    cells = min(below + fine.cells + above, 2 * max(a.cells, b.cells))
    return Axis(fine.name, fine.low - below * fine.width, fine.high + above * fine.width, cells, ("no-flux", "no-flux"))


def _grid(axes: list[Axis]) -> Grid:
    return Grid(
        *((axis.low, axis.high) for axis in axes),
        cells=[axis.cells for axis in axes],
        boundary={axis.name: axis.boundary for axis in axes},
    )
