"""An energy in the three parts that a JKO step treats differently."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wgf.problem.arrays import Array
from wgf.problem.densities import Uniform
from wgf.problem.energy import FDivergence
from wgf.problem.free_energy import FreeEnergy
from wgf.problem.grid import Grid
from wgf.problem.grid_energy import GridEnergy
from wgf.problem.problem import Problem
from wgf.problem.reduction import as_divergence
from wgf.problem.terms import Entropy, Power


@dataclass(frozen=True)
class Functional:
    """F over its mass, for the cells' shares of that mass: divergences, a potential and an interaction."""

    grid: Grid
    diffusions: tuple[GridEnergy, ...]  # only the first may have a target that is not uniform
    whole: FreeEnergy | None = None
    mass: float = 1.0
    speed: float = 1.0

    @classmethod
    def of(cls, problem: Problem) -> "Functional":
        grid, whole = problem.grid, problem.free_energy
        diffusions = [whole.to_target] if whole.to_target else []
        if (entropy := problem.energy.term(Entropy)) and entropy.diffusion:
            diffusions.append(FDivergence("reverse-kl", Uniform(), entropy.diffusion).on(grid))
        if power := problem.energy.term(Power):
            diffusions.append(as_divergence(power, grid, problem.mass).on(grid))
        return cls(grid, tuple(diffusions), whole, problem.mass, problem.wasserstein)

    @property
    def unit(self) -> float:
        """The energy in which potentials are measured."""
        return self.diffusions[0].scale if self.diffusions else 1.0

    @property
    def interaction(self) -> bool:
        return bool(self.whole and self.whole.convolution)

    @cached_property
    def confining(self) -> Array | float:
        """V, less its least value."""
        if not self.whole:
            return 0.0
        values = np.atleast_2d(self.whole.confining(0.0).reshape(self.grid.shape))
        return (values - values.min()) / self.unit

    def induced(self, shares: Array) -> Array:
        """W * q."""
        assert self.whole
        return self.whole.induced(shares) / self.unit
