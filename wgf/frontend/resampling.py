"""The mass of a density between faces other than its grid's own."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import PPoly

from wgf.numerics.arrays import Array
from wgf.numerics.axis import Axis
from wgf.problem.grid import Grid


def faces_of(axis: Axis) -> Array:
    return np.linspace(axis.low, axis.high, axis.cells + 1)


def masses_between(density: Array, grid: Grid, faces: Sequence[Array], widths: Sequence[float]) -> Array:
    """The masses that the midpoint rule would find on cells of the given `widths`, between increasing `faces`.

    There is one array of faces and one width for each axis, and the density is 0 outside its box. Mass is kept, none
    is negative, and a jump stays sharp. The L1 error is third order in the cell size for a smooth density, and second
    order if it slopes at a wall.
    """
    masses = density * grid.cell_volume
    for axis, cuts, width in zip(grid.axes, faces, widths, strict=True):
        if not np.array_equal(cuts, faces_of(axis)):
            below = _parabolas(_averaged(masses, axis, width), axis).antiderivative()
            masses = np.diff(below(np.clip(axis.in_cells(cuts) + 0.5, 0, axis.cells)), axis=0).clip(0)
        masses = masses.T  # each axis comes first in its turn
    return masses


def _averaged(values: Array, axis: Axis, width: float) -> Array:
    """From values at the centres to averages over the cells, less what narrower cells would add again.

    An average over a cell of width H exceeds the value at its centre by H² q''/24. This is added as a flux between
    cells, which is held back where a difference far exceeds its neighbours, as at a jump.
    """
    rises = np.diff(_padded(values, axis), axis=0)
    most = 3 * np.minimum(abs(rises[:-2]), abs(rises[2:]))
    flux = rises[1:-1].clip(-most, most) * (1 - min(width / axis.width, 1) ** 2) / 24
    if not axis.periodic:
        flux[[0, -1]] = 0
    return values + np.diff(flux, axis=0)


def _parabolas(averages: Array, axis: Axis) -> PPoly:
    """The piecewise parabolic method: a monotone parabola with each cell's average. Lengths are in cells."""
    padded = _padded(averages, axis)
    before, after = padded[1:-2], padded[2:-1]
    at_faces = (7 * (before + after) - padded[:-3] - padded[3:]) / 12
    at_faces = at_faces.clip(np.minimum(before, after), np.maximum(before, after))
    low, high = averages - at_faces[:-1], at_faces[1:] - averages
    monotone = np.sign(low) == np.sign(high)
    low, high = (monotone * rise.clip(-2 * abs(other), 2 * abs(other)) for rise, other in ((low, high), (high, low)))
    return PPoly(np.stack([3 * (high - low), 4 * low - 2 * high, averages - low]), np.arange(axis.cells + 1.0))


def _padded(values: Array, axis: Axis) -> Array:
    """With two more cells at each end of the first axis."""
    margins = [(2, 2)] + [(0, 0)] * (values.ndim - 1)
    if axis.periodic:
        return np.pad(values, margins, "wrap")
    return np.pad(values, margins, "reflect", reflect_type="odd").clip(0)
