"""Functions that users give as a table of values, for formulas to call."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from wgf.errors import InputError
from wgf.numerics.arrays import Array, Mask, real_array
from wgf.problem.files import TEXT, Table, as_lattice, existing, read_points

TableLike = str | PathLike[str] | np.ndarray | tuple[ArrayLike, ...]


class TabulatedFunction:
    """A piecewise cubic through values on a lattice in 1D or 2D, with any spacing.

    `source` is a file or an array whose rows are coordinates and a value, or `(x, values)` or `(x, y, values)`.
    The slope is continuous. The error is of fourth order for smooth data, and steps and walls do not ring.
    """

    def __init__(self, source: TableLike) -> None:
        from scipy.interpolate import NdBSpline

        self.path = existing(source) if isinstance(source, str | PathLike) else None
        table = _read(self.path or source)
        self.nodes, coefficients = table.coordinates, table.values
        with np.errstate(all="ignore"):
            for x in self.nodes:
                coefficients = _control_points(x, coefficients).T  # each axis comes first in its turn
        if not np.isfinite(coefficients).all():
            raise InputError("the slopes of the table overflow; cap its values, or use other units")
        self._spline = NdBSpline(tuple(np.pad(x.repeat(2), 2, "edge") for x in self.nodes), coefficients, 3)

    def __call__(self, *arguments: ArrayLike) -> Array:
        """Beyond the table the values mean nothing; `outside` tells where that is."""
        points = np.stack(np.broadcast_arrays(*map(np.clip, arguments, *zip(*self._limits(), strict=True))), -1)
        return self._spline(points.reshape(-1, len(self.nodes))).reshape(points.shape[:-1])

    def outside(self, *arguments: Array) -> list[Mask]:
        """For each argument, where it is beyond the table."""
        return [(x < low) | (x > high) for x, (low, high) in zip(arguments, self._limits(), strict=True)]

    def describe(self) -> str:
        return str(self.path or f"<table of shape {tuple(map(len, self.nodes))}>")

    def _limits(self) -> list[tuple[float, float]]:
        """With room for rounding: a table that ends at 6.283 reaches 2π."""
        return [(x[0] - slack, x[-1] + slack) for x in self.nodes for slack in [1e-4 * (x[-1] - x[0])]]


def _read(source: TableLike) -> Table:
    if isinstance(source, tuple):
        rows = _rows(source)
    elif isinstance(source, np.ndarray):
        rows = real_array(source)
    elif not isinstance(source, Path):
        raise InputError(f"expected the path of a table, an array of its rows or (x, values), got {source!r:.60}")
    elif source.suffix.lower() in (".npy", *TEXT):
        rows = read_points(source)
    else:
        raise InputError(f"cannot read a table from {source.name}; give a .npy, or text in a {', '.join(TEXT)}")
    origin = source if isinstance(source, Path) else Path("the table")
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"{origin.name} has shape {rows.shape}; give rows of x and the value, or x, y and the value")
    if len(faulty := rows[~np.isfinite(rows).all(1)]):
        raise InputError(f"{origin.name} has the row {faulty[0].tolist()!s:.60}; give finite numbers")
    table = as_lattice(rows, origin)
    for name, nodes in zip("xy", table.coordinates, strict=False):
        if len(nodes) < 2:
            raise InputError(f"{origin.name} has only {name} = {nodes[0]:g}; give two or more values of {name}")
    return table


def _rows(arrays: tuple[ArrayLike, ...]) -> Array:
    parts = [real_array(part) for part in arrays]
    shapes = [part.shape for part in parts]
    if len(parts) not in (2, 3) or shapes[:-1] != [(length,) for length in shapes[-1]]:
        raise InputError(f"expected (x, values) or (x, y, values) with axes x then y, got arrays of shapes {shapes}")
    return np.stack([column.ravel() for column in (*np.meshgrid(*parts[:-1], indexing="ij"), parts[-1])], 1)


def _control_points(x: Array, values: Array) -> Array:
    """Along the first axis, those of the cubic B-spline with double knots that has these values and limited slopes."""
    columns = values.reshape(len(x), -1)
    slopes, thirds = _limited(_slopes(x, columns), x, columns), np.pad(np.diff(x), 1)[:, None] / 3
    return np.stack([columns - thirds[:-1] * slopes, columns + thirds[1:] * slopes], 1).reshape(-1, *values.shape[1:])


def _slopes(x: Array, columns: Array) -> Array:
    """Of the polynomial through the five nearest nodes. A spline's slopes would spread a steep wall much further."""
    width = min(len(x), 5)
    own = np.arange(len(x))[:, None]
    near = np.clip(own - 2, 0, len(x) - width) + np.arange(width)
    others = near[near != own].reshape(len(x), -1)
    offsets = x[others] - x[own]
    slopes = np.zeros(columns.shape)
    for k in range(width - 1):  # the secants, extrapolated to an offset of 0
        offset, rest = offsets[:, k, None], np.delete(offsets, k, 1)
        slopes += (columns[others[:, k]] - columns) / offset * (rest / (rest - offset)).prod(1, keepdims=True)
    return slopes


def _limited(slopes: Array, x: Array, columns: Array) -> Array:
    """A cubic is monotone if its end slopes are between 0 and three times its secant.

    That bound alone would flatten every well. It is therefore widened by the curvature on which neighbours agree.
    """
    if len(x) < 3:
        return slopes
    gaps = np.diff(x)[:, None]
    secants = np.diff(columns, axis=0) / gaps
    bends = _padded(np.diff(secants, axis=0) / (gaps[1:] + gaps[:-1]), 2, "reflect")
    gaps, secants = _padded(gaps, 1, "edge"), _padded(secants, 1, "edge")
    room = np.abs(_agreed(bends[:-2], bends[1:-1], bends[2:])) * (gaps[1:] + gaps[:-1])
    bound = 3 * _agreed(secants[1:], secants[:-1])
    return np.clip(slopes, np.minimum(bound, 0) - room, np.maximum(bound, 0) + room)


def _padded(rows: Array, count: int, mode: str) -> Array:
    return np.pad(rows, ((count, count), (0, 0)), mode)  # type: ignore[call-overload]


def _agreed(*values: Array) -> Array:
    """The one nearest 0 where all have the same sign, and 0 elsewhere."""
    return np.maximum(np.min(values, 0), 0) + np.minimum(np.max(values, 0), 0)
