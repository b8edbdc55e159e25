"""A weighted sum of densities."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array
from wgf.problem.checks import finite
from wgf.problem.densities.base import Density, LogFunction, LogMass
from wgf.problem.densities.conversion import DensityLike, as_density
from wgf.problem.grid import Grid


class Mixture(Density):
    """A sum of (weight, density) pairs: `Mixture([(0.3, Gaussian(-2, 1)), (0.7, "exp(-x^4)")])`.

    Each part is first scaled to mass 1 on the domain, so the weights are in the ratio of the parts' masses.
    """

    def __init__(self, parts: Iterable[tuple[float, DensityLike]]) -> None:
        self.parts: list[tuple[float, Density]] = []
        for i, part in enumerate(parts):
            with under("mixture", i):
                if not isinstance(part, tuple | list) or len(part) != 2:
                    raise InputError(f"expected a pair (weight, density), got {part!r:.60}")
                weight = finite(part[0], "weight")
                if weight < 0:
                    raise InputError(f"a weight cannot be negative, got {weight:g}", "weight")
                self.parts.append((weight, as_density(part[1])))
        if not any(weight for weight, _ in self.parts):
            raise InputError("there is no mass; give at least one part with a weight above 0", "mixture")

    def log_profile(self, grid: Grid) -> Array:
        return reduce(np.logaddexp, self._weighted_logs(grid))

    def log_function(self, grid: Grid, log_mass: LogMass) -> LogFunction:
        parts = [(weight, density.log_function(grid, log_mass)) for weight, density in self.parts if weight]
        scaled = [(math.log(weight) - log_mass(part), part) for weight, part in parts]
        return lambda *points: reduce(np.logaddexp, (shift + part(*points) for shift, part in scaled))

    def _weighted_logs(self, grid: Grid) -> Iterator[Array]:
        for i, (weight, density) in enumerate(self.parts):
            if weight:
                with under("mixture", i):
                    log = density.log_cells(grid)
                yield log + math.log(weight)

    def remarks(self, grid: Grid) -> list[str]:
        remarks = []
        for i, (weight, density) in enumerate(self.parts):
            if weight:
                with under("mixture", i):
                    remarks += [f"in part {i + 1} of the mixture, {remark}" for remark in density.remarks(grid)]
        return remarks

    def describe(self) -> Any:
        forms = [(weight, density.describe()) for weight, density in self.parts]
        return {
            "mixture": [{"weight": w, **(form if isinstance(form, dict) else {"density": form})} for w, form in forms]
        }
