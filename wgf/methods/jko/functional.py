"""An energy in the three parts that a JKO step treats differently."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wgf.numerics.arrays import Array
from wgf.problem.densities import Uniform
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.energy import FDivergence
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.reduction import as_divergence
from wgf.problem.terms import Entropy, Power


@dataclass(frozen=True)
class Functional:
    """F over its mass, for the cells' shares of that mass. Potentials are in units of the first diffusion's weight."""

    grid: Grid
    diffusions: tuple[GridEnergy, ...]  # only the first may have a target that is not uniform
    confining: Array | float = 0.0
    induced: Callable[[Array], Array] | None = None  # W * q, from the shares
    mass: float = 1.0
    speed: float = 1.0  # of the flow in those units

    @classmethod
    def alone(cls, energy: GridEnergy) -> "Functional":
        return cls(energy.grid, (energy,), speed=energy.scale)

    @classmethod
    def of(cls, problem: Problem) -> "Functional":
        grid, whole = problem.grid, problem.free_energy
        diffusions = [whole.to_target] if whole.to_target else []
        if (entropy := problem.energy.term(Entropy)) and entropy.diffusion:
            diffusions.append(FDivergence("reverse-kl", Uniform(), entropy.diffusion).on(grid))
        if power := problem.energy.term(Power):
            diffusions.append(as_divergence(power, grid, problem.mass).on(grid))
        unit, potential = diffusions[0].scale if diffusions else 1.0, whole.confining(0.0).reshape(grid.shape)
        induced = (lambda shares: whole.induced(shares) / unit) if whole.convolution else None
        confining = np.atleast_2d(potential - potential.min()) / unit
        return cls(grid, tuple(diffusions), confining, induced, problem.mass, problem.wasserstein * unit)
