"""A density whose values are in a file, resampled to the grid."""

from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array
from wgf.numerics.axis import Axis
from wgf.problem.densities.base import NOTICEABLE, Density
from wgf.problem.files import Table, existing, read_table
from wgf.problem.grid import Grid


class File(Density):
    """The density in a `.npy` array, a `.csv` table, a run's `.h5` (its last snapshot) or a picture.

    Arrays and pictures are stretched over the whole domain. Tables and runs keep their own coordinates, and the
    density is zero beyond them.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        with under("file"):
            self.path = existing(path)

    @cached_property
    def table(self) -> Table:
        table = read_table(self.path)
        values = table.values
        for faulty, fault in ((~np.isfinite(values), "not finite"), (values < 0, "negative")):
            if faulty.any():
                first = table.locate(int(faulty.argmax()))
                raise InputError(f"{self.path.name} is {fault} at {first}; a density is finite and at least 0")
        if not values.any():
            raise InputError(f"{self.path.name} is zero (or white) everywhere, so it has no mass")
        return table

    def log_profile(self, grid: Grid) -> Array:
        nodes, values = self._nodes(grid), self.table.values / self.table.values.max()
        for axis, along in zip(grid.axes, nodes, strict=True):
            values = _resample(values, along, axis).T  # each axis comes first in its turn
        with np.errstate(divide="ignore"):
            return np.log(values)

    def integral(self, grid: Grid) -> float:
        return float(self.table.values.max()) * grid.integrate(np.exp(self.log_profile(grid)[grid.free]))

    def remarks(self, grid: Grid) -> list[str]:
        remarks = []
        for i, (axis, nodes) in enumerate(zip(grid.axes, self._nodes(grid), strict=True)):
            if _spans_a_period(nodes, axis):
                continue
            knots, _ = _extend(nodes, axis)
            span = f"{self.path.name} has {axis.name} from {nodes[0]:.4g} to {nodes[-1]:.4g}"
            if knots[0] > axis.low or knots[-1] < axis.high:
                remarks.append(f"{span}, and the density is zero in the rest of the box")
            masses = self.table.values.swapaxes(0, i).reshape(len(nodes), -1).sum(1) * np.gradient(nodes)
            lost = masses[abs(nodes - (axis.low + axis.high) / 2) > (0.5 + 1e-4) * axis.length].sum()
            if lost > NOTICEABLE * masses.sum():
                remarks.append(f"{span}, and the box cuts off about {100 * lost / masses.sum():.3g}% of it")
        return remarks

    def describe(self) -> Any:
        return {"file": str(self.path)}

    def _nodes(self, grid: Grid) -> tuple[Array, ...]:
        """Where the file's values lie along each axis."""
        with under("file"):
            shape = self.table.values.shape
            if len(shape) != grid.ndim:
                raise InputError(
                    f"{self.path.name} holds a {len(shape)}D density, of shape {shape}, but the domain is {grid.ndim}D"
                )
        stretched = (a.low + a.length * (np.arange(n) + 0.5) / n for a, n in zip(grid.axes, shape, strict=True))
        return self.table.coordinates or tuple(stretched)


def _spans_a_period(nodes: Array, axis: Axis) -> bool:
    seam = axis.length - (nodes[-1] - nodes[0])
    return axis.periodic and -0.1 < seam / max(nodes[1] - nodes[0], nodes[-1] - nodes[-2]) < 1.5


def _extend(nodes: Array, axis: Axis) -> tuple[Array, Any]:
    """The knots of the piecewise-linear interpolant, and the row of values that each takes.

    A table that spans a period is repeated. Otherwise its end values hold for half a spacing more, or up to a wall
    that is within one spacing.
    """
    rows, first, last = np.arange(len(nodes)), nodes[1] - nodes[0], nodes[-1] - nodes[-2]
    if _spans_a_period(nodes, axis):
        rows = rows[nodes - nodes[0] < axis.length - 0.01 * last]  # the last node may be the first again
        start = nodes[rows] - axis.length * np.round((nodes[0] - axis.low) / axis.length)
        return np.concatenate([start - axis.length, start, start + axis.length]), np.tile(rows, 3)
    low = nodes[0] - first * (1.01 if nodes[0] - axis.low < 1.01 * first else 0.5)
    high = nodes[-1] + last * (1.01 if axis.high - nodes[-1] < 1.01 * last else 0.5)
    return np.concatenate([[low], nodes, [high]]), np.pad(rows, 1, "edge")


def _resample(values: Array, nodes: Array, axis: Axis) -> Array:
    """Values at `nodes` along their first axis, on the cells of `axis`.

    Coarser data are interpolated at the centres. Finer data are averaged over each cell, so that no thin line is lost.
    """
    if len(nodes) == axis.cells and abs(nodes - axis.centres).max() < 1e-6 * axis.width:
        return values
    knots, rows = _extend(nodes, axis)
    column = (slice(None),) + (None,) * (values.ndim - 1)

    def interpolate(x: Array) -> Array:
        above = np.clip(np.searchsorted(knots, x), 1, len(knots) - 1)
        share = np.clip((x - knots[above - 1]) / (knots[above] - knots[above - 1]), 0, 1)[column]
        inside = ((knots[0] <= x) & (x <= knots[-1]))[column]
        return inside * ((1 - share) * values[rows[above - 1]] + share * values[rows[above]])

    if np.diff(nodes).min() > 0.99 * axis.width:
        return interpolate(axis.centres)
    faces = np.linspace(axis.low, axis.high, axis.cells + 1)
    cuts = np.union1d(faces, np.clip(knots, axis.low, axis.high))
    pieces = interpolate((cuts[:-1] + cuts[1:]) / 2) * (np.diff(cuts) / axis.width)[column]
    return np.add.reduceat(pieces, np.searchsorted(cuts, faces[:-1]))
