"""An energy on a grid: its value, and the current that it drives."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.hops import Hops
from wgf.numerics.threads import blockwise
from wgf.problem.divergences import NAMED, Alpha, Divergence
from wgf.problem.generator import Tabulated
from wgf.problem.grid import Grid


class GridEnergy:
    """scale * D_f(p‖q) by the midpoint rule, with the target p sampled at the cell centres."""

    def __init__(self, grid: Grid, divergence: Divergence, log_target: Array, scale: float) -> None:
        self.grid, self.divergence, self.log_target, self.scale = grid, divergence, log_target, scale
        self.target = np.exp(log_target)
        self.unit = min(axis.width for axis in grid.axes)

    @cached_property
    def hops(self) -> Hops:
        """The Fokker-Planck operator of the target, with lengths measured in `unit`."""
        return Hops.scharfetter_gummel(self.log_target, self.grid.axes, self.unit)

    def distance(self, q: Array, divergence: Divergence) -> float:
        """Any divergence from the target to q."""
        flat = [array.reshape(-1) for array in (q, self.target, self.log_target)]
        return self.grid.cell_volume * sum(blockwise(lambda part: divergence.between(*(a[part] for a in flat)), q.size))

    def weighted(self, divergence: float) -> float:
        """The energy, given the `distance` by its own divergence."""
        return self.scale * (divergence + self.divergence.offset)

    def dissipation(self, q: Array, noise: float = 0.0) -> float:
        """∫ |current|²/q, summed over faces: unlike q |grad δF/δq|², it is finite beside empty cells.

        Where q is below `noise` times its mean it may be all error, and is not divided by.
        """
        with np.errstate(over="ignore"):
            total = self.hops.action(self._pressure(q), np.atleast_2d(q), noise / (q.size * self.grid.cell_volume))
            return float(np.float64(self.scale / self.unit) ** 2 * total * self.grid.cell_volume)

    def current(self, q: Array) -> Array:
        """q times the velocity at the cell centres, with the axis last: the mean of the fluxes on two faces."""
        s, parts = self._pressure(q), []
        for axis in range(2 - self.grid.ndim, 2):
            flux = self.hops.flux(s, axis) * (self.hops.widths[axis] * self.scale / self.unit)
            parts.append(((flux + np.roll(flux, 1, axis)) / 2).reshape(q.shape))
        return np.stack(parts, -1)

    def _pressure(self, q: Array) -> Array:
        """p P(q/p), shaped for `hops`."""
        if self.divergence.linear:
            return np.atleast_2d(self.divergence.curvature * q)
        q, log_p, s = q.reshape(-1), self.log_target.reshape(-1), np.empty(q.size)

        def evaluate(part: slice) -> None:
            filled = np.maximum(q[part], np.exp(log_p[part] + self.divergence.reach[0]))
            s[part] = filled * self.divergence.at(filled, log_p[part]).ratio

        blockwise(evaluate, q.size)
        return s.reshape(self.hops.shape)

    def arrays(self) -> dict[str, Array]:
        """What `restore` needs, for a result file, as the target or f may have been a Python function."""
        arrays = {"target": self.target, "log_target": self.log_target, "scale": np.array([self.scale])}
        if isinstance(self.divergence, Alpha):
            arrays["alpha"] = np.array([self.divergence.a, self.divergence.scale])
        if isinstance(self.divergence, Tabulated):
            arrays["log_diffusivity"] = self.divergence.log_diffusivity
        return arrays

    @classmethod
    def restore(cls, grid: Grid, described: Mapping[str, Any], arrays: Mapping[str, Array]) -> "GridEnergy":
        """The energy of a stored run, up to a constant."""
        divergence: Divergence
        if "alpha" in arrays:
            divergence = Alpha(*arrays["alpha"])
        elif "log_diffusivity" in arrays:
            divergence = Tabulated(arrays["log_diffusivity"])
        else:
            divergence = NAMED[described["divergence"]]
        return cls(grid, divergence, arrays["log_target"], float(arrays["scale"][0]))
