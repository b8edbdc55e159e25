"""One flow to follow: an energy and a start, on a grid."""

from functools import cached_property

import numpy as np

from wgf.errors import under
from wgf.problem.densities import DensityLike, as_density
from wgf.problem.energy import FDivergence
from wgf.problem.grid import Array, Grid
from wgf.problem.grid_energy import GridEnergy


class Problem:
    """The statement of a flow. Values on the grid are computed when a method first asks for them."""

    def __init__(self, energy: FDivergence, initial: DensityLike, grid: Grid) -> None:
        self.energy = energy
        with under("initial"):
            self.initial = as_density(initial)
        self.grid = grid

    @cached_property
    def start(self) -> Array:
        with under("initial"):
            return np.exp(self.initial.log_cells(self.grid))

    @cached_property
    def grid_energy(self) -> GridEnergy:
        with under("energy"):
            return self.energy.on(self.grid)

    def remarks(self) -> list[str]:
        """What the user should know about how the densities sit on the grid."""
        densities = {"initial": self.initial, "energy.target": self.energy.target}
        remarks = [f"{key}: {remark}" for key, density in densities.items() for remark in density.remarks(self.grid)]
        if (stray := self.grid.integrate(self.start[self.grid_energy.log_target == -np.inf])) > 1e-9:
            leaves = self.energy.divergence.limits[1] == np.inf
            fate = "The energy is infinite until it has left" if leaves else "Under this divergence it stays there"
            remarks.append(f"initial: {100 * stray:.3g}% of the mass starts where the target is 0. {fate}.")
        return remarks
