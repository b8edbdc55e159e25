"""A box in one or two dimensions, cut into equal cells."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array, Mask
from wgf.numerics.axis import Axis
from wgf.problem.checks import choice, finite
from wgf.problem.field import Field, FieldLike, refuse_at

BOUNDARIES = ("no-flux", "periodic", "absorbing")
FEWEST_CELLS = 4

Wall = str | Sequence[str]


class Grid:
    """A uniform grid of cells: `Grid(x=(-5, 5), cells=512)` or `Grid(x=(0, 1), y=(0, 2), cells=(64, 128))`.

    `boundary` is `"no-flux"`, `"periodic"` or `"absorbing"`: for every axis, by axis or by side, as in
    `{"x": "periodic", "y": ["absorbing", "no-flux"]}`. No mass enters the cells at whose centre `obstacle` is true.
    Arrays on the grid hold one value for each cell centre, with axes x then y.
    """

    def __init__(
        self,
        x: Sequence[float],
        y: Sequence[float] | None = None,
        *,
        cells: int | Sequence[int],
        boundary: Wall | Mapping[str, Wall] = "no-flux",
        obstacle: FieldLike | None = None,
    ) -> None:
        bounds = {"x": x} if y is None else {"x": x, "y": y}
        counts, walls = _counts(cells, len(bounds)), _boundaries(boundary, list(bounds))
        self.axes = tuple(map(_axis, bounds, bounds.values(), counts, walls))
        self.shape = tuple(counts)
        self.ndim = len(self.axes)
        self.size = math.prod(self.shape)
        self.cell_volume = math.prod(axis.width for axis in self.axes)
        with under("obstacle"):
            self.obstacle = None if obstacle is None else Field(obstacle)

    @cached_property
    def free(self) -> Mask:
        """The cells that are not in the obstacle."""
        if not self.obstacle:
            return np.broadcast_to(True, self.shape)
        with under("domain", "obstacle"):
            blocked = self.obstacle.at(self, self.mesh)
            remedy = "write a condition, such as x^2 + y^2 < 1"
            refuse_at((blocked != 0) & (blocked != 1), self.mesh, "this is neither true nor false", remedy)
            if blocked.all():
                raise InputError(
                    "this is true in every cell, which leaves no room; it must be true inside the obstacle"
                )
            if not blocked.any():
                raise InputError("this is true at no cell centre; widen or move the obstacle, or use more cells")
        return blocked == 0

    @property
    def free_volume(self) -> float:
        return self.cell_volume * (int(self.free.sum()) if self.obstacle else self.size)

    @property
    def absorbing(self) -> bool:
        return any("absorbing" in axis.walls for axis in self.axes)

    @property
    def wall_names(self) -> list[str]:
        return [f"{axis.name}-{side}" for axis in self.axes for side in ("low", "high")]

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
        """The `domain` of an experiment file; `Grid(**grid.describe())` has the same axes."""
        return {
            **{axis.name: [axis.low, axis.high] for axis in self.axes},
            "cells": list(self.shape),
            "boundary": {axis.name: axis.boundary for axis in self.axes},
            **({"obstacle": self.obstacle.describe()} if self.obstacle else {}),
        }

    def changed(self, **changes: Any) -> "Grid":
        """A grid like this one, but for the given arguments."""
        own: dict[str, Any] = self.describe() | {"obstacle": self.obstacle and self.obstacle.source}
        return Grid(**own | changes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self.axes == other.axes and np.array_equal(self.free, other.free)

    def __hash__(self) -> int:
        return hash(self.axes)

    def __repr__(self) -> str:
        return f"Grid({', '.join(f'{key}={value!r}' for key, value in self.describe().items())})"


def _axis(name: str, bounds: Any, cells: int, walls: tuple[str, str]) -> Axis:
    bounds = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise InputError(f"expected the two ends of the axis, such as [-5, 5], got {bounds!r}", name)
    axis = Axis(name, finite(bounds[0], name), finite(bounds[1], name), cells, walls)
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


def _boundaries(boundary: Wall | Mapping[str, Wall], names: list[str]) -> list[tuple[str, str]]:
    with under("boundary"):
        if isinstance(boundary, list | tuple) and len(names) > 1:
            raise InputError(
                "a list could mean axes or sides; name the axes, as in {x: [absorbing, no-flux], y: periodic}"
            )
        if not isinstance(boundary, Mapping):
            return [_walls(boundary)] * len(names)
        by_axis = {choice(name, names, name): wall for name, wall in boundary.items()}
        return [_walls(by_axis.get(name, "no-flux"), name) for name in names]


def _walls(given: Wall, *key: str) -> tuple[str, str]:
    sides = given if isinstance(given, list | tuple) else [given, given]
    if len(sides) != 2:
        raise InputError(f"expected one boundary, or the two sides as in [absorbing, no-flux], got {given!r}", *key)
    low, high = (choice(side, BOUNDARIES, *key) for side in sides)
    if (low == "periodic") != (high == "periodic"):
        raise InputError("an axis is periodic on both sides or on neither", *key)
    return low, high
