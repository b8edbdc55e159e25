"""A sum of terms on a grid: its value and its first variation.

It takes flat arrays of shares: the cells' masses over the mass of the start.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wgf.errors import under
from wgf.numerics.arrays import Array
from wgf.numerics.hops import CLIFF
from wgf.numerics.threads import blockwise
from wgf.numerics.vectors import distance, project
from wgf.problem.discrete.faces import Indices
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.divergences import TINY, Divergence
from wgf.problem.energy import FDivergence
from wgf.problem.grid import Grid
from wgf.problem.reduction import as_divergence
from wgf.problem.terms import Confinement, Energy, Entropy, Interaction, Power


class Diffusion(NamedTuple):
    """A term that moves mass by scale div(p grad P(q/p)), with P not linear."""

    divergence: Divergence
    log_target: Array  # of the shares, and finite
    scale: float

    @classmethod
    def of(cls, energy: GridEnergy) -> "Diffusion":
        log_p = energy.log_target.reshape(-1) + math.log(energy.grid.cell_volume)
        empty = log_p == -np.inf
        return cls(energy.divergence, np.where(empty, log_p[~empty].min() - CLIFF, log_p), energy.scale)

    def log_ratio(self, log_shares: Array, part: slice | Indices = slice(None)) -> Array:
        return (log_shares - self.log_target[part]).clip(*self.divergence.span)


class Variation(NamedTuple):
    value: Array  # δF/δq, up to a constant
    slope: Array  # of its local part, in log q
    exponent: Array  # the a for which q^a bends like the pressure of that part


class FreeEnergy:
    """δF/δq = `linear` log q + `potential` + the variations of the `nonlinear` terms."""

    def __init__(self, energy: Energy, grid: Grid, mass: float) -> None:
        self.grid, self.mass = grid, mass
        divergence, entropy, power = energy.term(FDivergence), energy.term(Entropy), energy.term(Power)
        self._confinement, self._interaction = energy.term(Confinement), energy.term(Interaction)
        with under("energy", "target"):
            self.to_target = divergence.on(grid) if divergence else None
        self._power = (power.m, as_divergence(power, grid, mass).on(grid)) if power else None
        self.linear = self._entropy = entropy.diffusion if entropy else 0.0
        self.nonlinear = [Diffusion.of(self._power[1])] if self._power else []
        self._fixed = np.zeros(grid.size)
        if self.to_target and self.to_target.divergence.linear:
            weight = self.to_target.scale * self.to_target.divergence.curvature
            self.linear += weight
            self._fixed -= weight * Diffusion.of(self.to_target).log_target
        elif self.to_target:
            self.nonlinear.append(Diffusion.of(self.to_target))
        self._confining: tuple[float, Array] | None = None
        self._latest: tuple[Array, Array] | None = None  # shares, and their `_field`
        self.convolution = None
        if self._interaction:
            from wgf.problem.discrete.convolution import Convolution  # SciPy's FFT is slow to import

            self.convolution = Convolution(self._interaction.field, grid)

    @cached_property
    def drifts(self) -> bool:
        """Is there any `potential`?"""
        return bool(self._confinement or self._interaction or self._fixed.any())

    def confining(self, t: float) -> Array:
        """V, with 0 inside an obstacle."""
        if self._confining is None or (self._confining[0] != t and self._confinement and self._confinement.field.timed):
            values, free = np.zeros(self.grid.shape), self.grid.free
            if self._confinement:
                field, mesh = self._confinement.field, self.grid.mesh
                with under("energy", "potential"):
                    if self.grid.obstacle:
                        values[free] = field.at(self.grid, [x[free] for x in np.broadcast_arrays(*mesh)], t=t)
                    else:
                        values += field.at(self.grid, mesh, t=t)
            self._confining = t, values.reshape(-1)
        return self._confining[1]

    def induced(self, shares: Array) -> Array:
        """W * q."""
        return self.mass * self.convolution(shares) if self.convolution else np.zeros(shares.size)

    def potential(self, shares: Array, t: float) -> Array:
        """V + W * q, less the weighted log p of a linear divergence."""
        return self._fixed + self.confining(t) + (self._field(shares) if self.convolution else 0)

    def _field(self, shares: Array) -> Array:
        """`induced` by a whole state. A step and its snapshot ask for the same one, up to round-off."""
        if self._latest is None or not distance(shares, self._latest[0]) < 3e-16:
            self._latest = shares.copy(), self.induced(shares)
        return self._latest[1]

    def variation(self, log_shares: Array, potential: Array) -> Variation:
        value, slope, exponent = np.empty((3, potential.size))

        def evaluate(part: slice) -> None:
            own, slope[part], exponent[part] = self.local(log_shares[part], part)
            value[part] = potential[part] + own

        blockwise(evaluate, potential.size, 4)
        return Variation(value, slope, exponent)

    def local(self, log_shares: Array, cells: slice | Indices) -> Variation:
        """The `variation` with no potential, in the `cells` for which `log_shares` is given."""
        value, slope = self.linear * log_shares, np.full(log_shares.size, self.linear + 1e-300)
        bend = slope.copy()
        for term in self.nonlinear:
            log_u = term.log_ratio(log_shares, cells)
            _, diffusivity, power = term.divergence.pressure(log_u)
            value += term.scale * term.divergence.variation(log_u)
            slope += term.scale * diffusivity
            bend += term.scale * diffusivity * power
        return Variation(value, slope, bend / slope)

    def parts(self, shares: Array, t: float) -> list[float]:
        """The value of each term. The round-off of their sum is that of the largest."""
        density, parts = shares / self.grid.cell_volume, []

        def mean(values: Array) -> float:
            return float(project(values[None], shares)[0])

        if self.to_target:
            parts.append(self.to_target.weighted(self.to_target.distance(density, self.to_target.divergence)))
        if self._power:
            m, energy = self._power
            u = density * self.grid.free_volume
            parts.append(energy.scale / (m * (m - 1)) * mean((u + TINY) ** (m - 1)))
        if self._entropy:
            parts.append(self._entropy * mean(np.log(self.mass * density + TINY)))
        if self._confinement:
            parts.append(mean(self.confining(t)))
        if self.convolution:
            parts.append(mean(self._field(shares)) / 2)
        return [self.mass * part for part in parts]
