"""Densities given by their values or by their potential: as a formula, a Python function or an array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wgf.errors import InputError, under
from wgf.problem.densities.base import Density, LogFunction, LogMass, real_array, refuse
from wgf.problem.formula import Formula
from wgf.problem.grid import Array, Grid

FieldLike = str | Formula | np.ndarray | Callable[..., ArrayLike]


class Field:
    """A function of position: a formula, a Python function of x (and y), or an array of values at the cell centres."""

    def __init__(self, source: FieldLike) -> None:
        if isinstance(source, str):
            source = Formula(source)
        self.source = source if callable(source) else real_array(source)

    @property
    def tabulated(self) -> bool:
        return isinstance(self.source, np.ndarray)

    def values(self, *points: Array) -> Array:
        """At points whose coordinates broadcast together; for an array these must be the cell centres."""
        if isinstance(self.source, Formula):
            return self.source(**dict(zip("xy", points, strict=False)))
        shape = np.broadcast(*points).shape
        values = self.source if isinstance(self.source, np.ndarray) else _call(self.source, points)
        if values.shape not in (shape, ()):
            raise InputError(f"got values of shape {values.shape} for a grid of shape {shape} (axes x then y)")
        return np.broadcast_to(values, shape)

    def signed_log(self, *points: Array) -> tuple[Array, Array]:
        if isinstance(self.source, Formula):
            return self.source.signed_log(**dict(zip("xy", points, strict=False)))
        values = self.values(*points)
        with np.errstate(divide="ignore"):
            return np.sign(values), np.log(np.abs(values))

    def describe(self) -> str:
        if isinstance(self.source, Formula):
            return self.source.text
        if isinstance(self.source, np.ndarray):
            return f"<array of shape {self.source.shape}>"
        return f"<Python function {getattr(self.source, '__name__', type(self.source).__name__)}>"


def _call(function: Callable[..., ArrayLike], points: tuple[Array, ...]) -> Array:
    try:
        with np.errstate(all="ignore"):
            return real_array(function(*map(np.array, np.broadcast_arrays(*points))))
    except (TypeError, ValueError) as error:
        names = " and ".join("xy"[: len(points)])
        raise InputError(f"the function must take NumPy arrays of {names} and return numbers: {error}") from error


class Proportional(Density):
    """The density that is proportional to a field."""

    def __init__(self, values: FieldLike) -> None:
        self.field = Field(values)

    def log_profile(self, grid: Grid) -> Array:
        sign, log = self.field.signed_log(*grid.mesh)
        refuse(np.isnan(log), grid, "the density is not a number", "define it there with where(condition, a, b)")
        refuse(sign < 0, grid, "the density is negative", "clip it with max(..., 0), or give it as a `potential`")
        refuse(log == np.inf, grid, "the density is infinite", "bound it with min(..., c), or change the cells")
        return log

    def log_function(self, grid: Grid, log_mass: LogMass) -> LogFunction:
        def at(*points: Array) -> Array:
            sign, log = self.field.signed_log(*points)
            return np.where(sign < 0, -np.inf, log)

        return super().log_function(grid, log_mass) if self.field.tabulated else at

    def describe(self) -> Any:
        return self.field.describe()


class Potential(Density):
    """The density proportional to exp(-V): `Potential("x^2/2")`. It is empty where V is +inf."""

    def __init__(self, potential: FieldLike) -> None:
        with under("potential"):
            self.field = Field(potential)

    def log_profile(self, grid: Grid) -> Array:
        with under("potential"):
            values = self.field.values(*grid.mesh)
            refuse(np.isnan(values), grid, "the potential is not a number", "define it with where(condition, a, b)")
            refuse(values == -np.inf, grid, "the potential is -infinity", "bound it with max(..., c)")
        return -values

    def log_function(self, grid: Grid, log_mass: LogMass) -> LogFunction:
        return super().log_function(grid, log_mass) if self.field.tabulated else lambda *at: -self.field.values(*at)

    def describe(self) -> Any:
        return {"potential": self.field.describe()}


class Uniform(Density):
    """The constant density."""

    def log_profile(self, grid: Grid) -> Array:
        return np.zeros(1)

    def log_function(self, grid: Grid, log_mass: LogMass) -> LogFunction:
        return lambda *points: np.zeros(1)

    def describe(self) -> Any:
        return "uniform"
