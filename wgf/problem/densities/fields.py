"""Densities given by their values or by their potential: as a formula, a Python function or an array."""

from typing import Any

import numpy as np

from wgf.errors import under
from wgf.numerics.arrays import Array
from wgf.problem.checks import positive
from wgf.problem.densities.base import Density, LogFunction, LogMass, refuse
from wgf.problem.field import Field, FieldLike
from wgf.problem.grid import Grid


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

    def integral(self, grid: Grid) -> float:
        with np.errstate(over="ignore"):
            return grid.integrate(np.exp(self.log_profile(grid)[grid.free]))

    def describe(self) -> Any:
        return self.field.describe()


class Potential(Density):
    """The density proportional to exp(-V): `Potential("x^2/2")`. It is empty where V is +inf.

    In an energy it stands for the term ∫ V q, which with `Entropy(1)` relaxes to that density.
    """

    def __init__(self, potential: FieldLike | Field, temperature: float = 1.0) -> None:
        with under("potential"):
            self.field = potential if isinstance(potential, Field) else Field(potential)
        self.temperature = positive(temperature, "temperature")

    def log_profile(self, grid: Grid) -> Array:
        with under("potential"):
            values = self.field.values(*grid.mesh)
            refuse(np.isnan(values), grid, "the potential is not a number", "define it with where(condition, a, b)")
            refuse(values == -np.inf, grid, "the potential is -infinity", "bound it with max(..., c)")
        return values / -self.temperature

    def log_function(self, grid: Grid, log_mass: LogMass) -> LogFunction:
        if self.field.tabulated:
            return super().log_function(grid, log_mass)
        return lambda *points: self.field.values(*points) / -self.temperature

    def describe(self) -> Any:
        text = self.field.describe()
        return {"potential": text if self.temperature == 1 else f"({text})/{self.temperature!r}"}


class Uniform(Density):
    """The constant density."""

    def log_profile(self, grid: Grid) -> Array:
        return np.zeros(1)

    def log_function(self, grid: Grid, log_mass: LogMass) -> LogFunction:
        return lambda *points: np.zeros(1)

    def describe(self) -> Any:
        return "uniform"
