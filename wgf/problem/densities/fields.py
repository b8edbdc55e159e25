"""Densities given by their values or by their potential: as a formula, a Python function or an array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wgf.errors import InputError, under
from wgf.problem.densities.base import Density, real_array, refuse
from wgf.problem.formula import Formula
from wgf.problem.grid import Array, Grid

FieldLike = str | Formula | np.ndarray | Callable[..., ArrayLike]


class Field:
    """A function of position: a formula, a Python function of x (and y), or an array of values at the cell centres."""

    def __init__(self, source: FieldLike) -> None:
        if isinstance(source, str):
            source = Formula(source)
        self.source = source if callable(source) else real_array(source)

    def values(self, grid: Grid) -> Array:
        if isinstance(self.source, Formula):
            return self.source(**grid.coordinates)
        values = self.source if isinstance(self.source, np.ndarray) else _call(self.source, grid)
        if values.shape not in (grid.shape, ()):
            raise InputError(f"got values of shape {values.shape} for a grid of shape {grid.shape} (axes x then y)")
        return np.broadcast_to(values, grid.shape)

    def signed_log(self, grid: Grid) -> tuple[Array, Array]:
        if isinstance(self.source, Formula):
            return self.source.signed_log(**grid.coordinates)
        values = self.values(grid)
        with np.errstate(divide="ignore"):
            return np.sign(values), np.log(np.abs(values))

    def describe(self) -> str:
        if isinstance(self.source, Formula):
            return self.source.text
        if isinstance(self.source, np.ndarray):
            return f"<array of shape {self.source.shape}>"
        return f"<Python function {getattr(self.source, '__name__', type(self.source).__name__)}>"


def _call(function: Callable[..., ArrayLike], grid: Grid) -> Array:
    centres = np.meshgrid(*(axis.centres for axis in grid.axes), indexing="ij")
    try:
        with np.errstate(all="ignore"):
            return real_array(function(*centres))
    except (TypeError, ValueError) as error:
        names = " and ".join(grid.coordinates)
        raise InputError(f"the function must take NumPy arrays of {names} and return numbers: {error}") from error


class Proportional(Density):
    """The density that is proportional to a field."""

    def __init__(self, values: FieldLike) -> None:
        self.field = Field(values)

    def log_profile(self, grid: Grid) -> Array:
        sign, log = self.field.signed_log(grid)
        refuse(np.isnan(log), grid, "the density is not a number", "define it there with where(condition, a, b)")
        refuse(sign < 0, grid, "the density is negative", "clip it with max(..., 0), or give it as a `potential`")
        refuse(log == np.inf, grid, "the density is infinite", "bound it with min(..., c), or change the cells")
        return log

    def describe(self) -> Any:
        return self.field.describe()


class Potential(Density):
    """The density proportional to exp(-V): `Potential("x^2/2")`. It is empty where V is +inf."""

    def __init__(self, potential: FieldLike) -> None:
        with under("potential"):
            self.field = Field(potential)

    def log_profile(self, grid: Grid) -> Array:
        with under("potential"):
            values = self.field.values(grid)
            refuse(np.isnan(values), grid, "the potential is not a number", "define it with where(condition, a, b)")
            refuse(values == -np.inf, grid, "the potential is -infinity", "bound it with max(..., c)")
        return -values

    def describe(self) -> Any:
        return {"potential": self.field.describe()}


class Uniform(Density):
    """The constant density."""

    def log_profile(self, grid: Grid) -> Array:
        return np.zeros(1)

    def describe(self) -> Any:
        return "uniform"
