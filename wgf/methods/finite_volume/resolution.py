"""Is the grid fine enough for the solution?"""

import math

import numpy as np

from wgf.problem.grid import Array
from wgf.problem.grid_energy import GridEnergy

# For a Gaussian of deviation σ, both measures below are close to (h/σ)². The L1 error is then about 2%.
BEND = 0.25
STEEPNESS = 1.5


class Resolution:
    """Watches for a density that is too narrow for the cells, or that slides down too steep a target."""

    def __init__(self, energy: GridEnergy, start: Array) -> None:
        self._energy = energy
        self._worst = (1.0, 0.0, 0, "")
        self._check_slope(0.0, start)

    def watch(self, t: float, q: Array) -> None:
        for axis in range(q.ndim):
            bend = self._energy.grid.integrate(np.abs(np.diff(q, 2, axis)))
            self._worst = max(self._worst, (bend / BEND, t, axis, "the density changes within two or three cells"))

    def _check_slope(self, t: float, q: Array) -> None:
        """Fluxes are first order where log p changes by much more than 1 from cell to cell."""
        for axis in range(q.ndim):
            with np.errstate(invalid="ignore"):
                squared = np.diff(self._energy.log_target, axis=axis) ** 2
            # Where the target vanishes the cliff is meant, and no grid resolves it.
            squared = np.where(squared < np.inf, np.minimum(squared, 9), 0)
            steepness = self._energy.grid.integrate(np.delete(q, -1, axis) * squared)
            reason = "the target changes by large factors from cell to cell where the mass is"
            self._worst = max(self._worst, (steepness / STEEPNESS, t, axis, reason))

    def remarks(self) -> list[str]:
        excess, t, index, reason = self._worst
        if not reason:
            return []
        axis = self._energy.grid.axes[index]
        return [
            f"The grid is too coarse along {axis.name}: at t = {t:g} {reason}, so expect errors of a few percent or "
            f"more. Try {math.ceil(2 * math.sqrt(excess)) * axis.cells} cells on that axis, or a smaller box."
        ]
