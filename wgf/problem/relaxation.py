"""The flow of one divergence with mass 1 in a closed box, for which every method has a tuned path."""

from functools import cached_property

import numpy as np

from wgf.errors import Key, under
from wgf.numerics.arrays import Array
from wgf.problem.densities import DensityLike, as_density
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.energy import FDivergence
from wgf.problem.grid import Grid


class Relaxation:
    """Values on the grid are computed when a method first asks for them. `key` is where the user gave the target."""

    def __init__(self, energy: FDivergence, initial: DensityLike, grid: Grid, key: Key = ("energy", "target")) -> None:
        self.energy, self.grid, self.key = energy, grid, key
        with under("initial"):
            self.initial = as_density(initial)

    @cached_property
    def start(self) -> Array:
        with under("initial"):
            return np.exp(self.initial.log_cells(self.grid))

    @cached_property
    def grid_energy(self) -> GridEnergy:
        with under(*self.key):
            return self.energy.on(self.grid)

    def remarks(self) -> list[str]:
        if (stray := self.grid.integrate(self.start[self.grid_energy.log_target == -np.inf])) <= 1e-9:
            return []
        leaves = self.energy.divergence.limits[1] == np.inf
        fate = "The energy is infinite until it has left" if leaves else "Under this divergence it stays there"
        return [f"initial: {100 * stray:.3g}% of the mass starts where the target is 0. {fate}."]
