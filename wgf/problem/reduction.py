"""Flows that are one divergence in other words, and so can take each method's tuned path.

Entropy with a fixed potential is reverse KL to exp(-V/D), and a power alone is the alpha divergence to a constant.
"""

import math
from dataclasses import dataclass

import numpy as np

from wgf.errors import InputError, under
from wgf.problem.densities import Density, Potential, Uniform
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.energy import FDivergence
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.relaxation import Relaxation
from wgf.problem.terms import Confinement, Entropy, Power


@dataclass(frozen=True)
class Reduction:
    """The density of `problem` is its mass times that of `relaxation`."""

    problem: Problem
    relaxation: Relaxation

    @classmethod
    def of(cls, problem: Problem) -> "Reduction | None":
        if problem.features - {"steady"}:
            return None
        energy, grid, speed = problem.energy, problem.grid, problem.wasserstein
        entropy, power, confinement = energy.term(Entropy), energy.term(Power), energy.term(Confinement)
        if entropy and len(energy.terms) == 1 + bool(confinement):
            target: Density = Potential(confinement.field, entropy.diffusion) if confinement else Uniform()
            divergence = FDivergence("reverse-kl", target, entropy.diffusion)
        elif len(energy.terms) > 1:
            return None
        else:
            divergence = as_divergence(power, grid, problem.mass) if power else energy.terms[0]  # type: ignore[assignment]
        key = ("energy", "target") if problem.divergence else ("energy",)
        return cls(problem, Relaxation(divergence.times(speed), problem.initial, grid, key))

    @property
    def gain(self) -> float:
        """The factor from the relaxation's energy, or its dissipation, to the problem's."""
        return self.problem.mass / self.problem.wasserstein

    def offset(self, on_grid: GridEnergy) -> float:
        """What is then added to the energy, given the target as the method has scaled it."""
        energy, mass = self.problem.energy, self.problem.mass
        if power := energy.term(Power):
            return self.gain * on_grid.scale / (power.m * (power.m - 1))
        if not (entropy := energy.term(Entropy)):
            return 0.0
        peak, confinement = on_grid.log_target.argmax(), energy.term(Confinement)
        level = confinement.field.values(*on_grid.grid.mesh).flat[peak] if confinement else 0.0
        return mass * float(level + entropy.diffusion * (math.log(mass) + on_grid.log_target.flat[peak]))


def as_divergence(power: Power, grid: Grid, mass: float) -> FDivergence:
    """The divergence that moves the density over its mass as `power` does."""
    with np.errstate(all="ignore"):
        weight = power.weight * power.m * np.float64(mass / grid.free_volume) ** (power.m - 1)
    with under("energy", "power"):
        if not 1e-200 < weight < 1e200:
            raise InputError("the mean density to this power is beyond double precision; choose other units")
    return FDivergence({"alpha": power.m}, Uniform(), float(weight))
