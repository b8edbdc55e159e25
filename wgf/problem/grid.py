"""A box in one or two dimensions, cut into equal cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wgf.errors import InputError
from wgf.problem.checks import choice, finite

Array = NDArray[np.float64]

BOUNDARIES = ("no-flux", "periodic")
FEWEST_CELLS = 4


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    cells: int
    boundary: str

    @property
    def periodic(self) -> bool:
        return self.boundary == "periodic"

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def width(self) -> float:
        """The width of one cell."""
        return self.length / self.cells

    @property
    def centres(self) -> Array:
        return self.low + self.width * (np.arange(self.cells) + 0.5)

    def in_cells(self, x: Array) -> Array:
        """Positions in units of a cell, in which the centres are 0, 1, 2, ..."""
        return (x - self.low) / self.width - 0.5


class Grid:
    """A uniform grid of cells: `Grid(x=(-5, 5), cells=512)` or `Grid(x=(0, 1), y=(0, 2), cells=(64, 128))`.

    `boundary` is `"no-flux"` or `"periodic"`, for every axis or by axis: `{"x": "periodic"}`.
    Arrays on the grid hold one value for each cell centre, with axes x then y.
    """

    def __init__(
        self,
        x: Sequence[float],
        y: Sequence[float] | None = None,
        *,
        cells: int | Sequence[int],
        boundary: str | Mapping[str, str] = "no-flux",
    ) -> None:
        bounds = {"x": x} if y is None else {"x": x, "y": y}
        counts, walls = _counts(cells, len(bounds)), _boundaries(boundary, list(bounds))
        self.axes = tuple(map(_axis, bounds, bounds.values(), counts, walls))
        self.shape = tuple(counts)
        self.ndim = len(self.axes)
        self.size = math.prod(self.shape)
        self.cell_volume = math.prod(axis.width for axis in self.axes)

    @property
    def x(self) -> Array:
        return self.axes[0].centres

    @property
    def y(self) -> Array:
        if self.ndim == 1:
            raise AttributeError("a 1D grid has no y")
        return self.axes[1].centres

    @property
    def mesh(self) -> tuple[Array, ...]:
        """The cell centres, one array for each axis, shaped so that they broadcast to the grid."""
        return tuple(np.meshgrid(*(axis.centres for axis in self.axes), indexing="ij", sparse=True))

    @property
    def coordinates(self) -> dict[str, Array]:
        """The mesh by the names of its axes, as formulas take it."""
        return {axis.name: centres for axis, centres in zip(self.axes, self.mesh, strict=True)}

    def integrate(self, values: Array) -> float:
        return float(values.sum()) * self.cell_volume

    def describe(self) -> dict[str, Any]:
        """The `domain` of an experiment file; `Grid(**grid.describe())` is an equal grid."""
        return {
            **{axis.name: [axis.low, axis.high] for axis in self.axes},
            "cells": list(self.shape),
            "boundary": {axis.name: axis.boundary for axis in self.axes},
        }

    def changed(self, **changes: Any) -> "Grid":
        """A grid like this one, but for the given arguments."""
        return Grid(**self.describe() | changes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self.axes == other.axes

    def __hash__(self) -> int:
        return hash(self.axes)

    def __repr__(self) -> str:
        return f"Grid({', '.join(f'{key}={value!r}' for key, value in self.describe().items())})"


def _axis(name: str, bounds: Any, cells: int, boundary: str) -> Axis:
    bounds = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise InputError(f"expected the two ends of the axis, such as [-5, 5], got {bounds!r}", name)
    axis = Axis(name, finite(bounds[0], name), finite(bounds[1], name), cells, boundary)
    if axis.length <= 0:
        raise InputError(f"the first end must lie below the second, got [{axis.low:g}, {axis.high:g}]", name)
    if not 1e-60 < axis.length < 1e60:
        raise InputError(f"a length of {axis.length:g} is outside 1e-60 to 1e60; choose other units", name)
    if cells > 1e13 * axis.length / max(abs(axis.low), abs(axis.high)):
        raise InputError(f"{cells} cells on this axis cannot be told apart in double precision; use fewer", "cells")
    return axis


def _counts(cells: Any, ndim: int) -> list[int]:
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    counts = list(cells) if isinstance(cells, list | tuple) else [cells] * ndim
    if len(counts) != ndim:
        raise InputError(f"got {len(counts)} counts for a {ndim}D domain; give one, or one for each axis", "cells")
    if not all(isinstance(count, Integral) and int(count) >= FEWEST_CELLS for count in counts):
        raise InputError(f"expected whole numbers from {FEWEST_CELLS} up, got {cells!r}", "cells")
    return [int(count) for count in counts]


def _boundaries(boundary: str | Mapping[str, str], names: list[str]) -> list[str]:
    if not isinstance(boundary, Mapping):
        return [choice(boundary, BOUNDARIES, "boundary")] * len(names)
    by_axis = {choice(name, names, "boundary", name): wall for name, wall in boundary.items()}
    return [choice(by_axis.get(name, "no-flux"), BOUNDARIES, "boundary", name) for name in names]
