"""JKO steps in turn, each started from the last.

For second order, the density is first pushed on by a third of its last displacement, and then takes a step of
2τ/3: BDF2 along the paths of the mass. Displacements are gradients, y = x + grad Φ(x) from the arrival x back to
the origin y, and two of them compose to Φ + Ψ + grad Φ · grad Ψ / 2 up to third order.
"""

import math

import numpy as np

from wgf.methods.jko.minimiser import Sites
from wgf.methods.jko.step import JKOStep, gradient
from wgf.problem.grid import Array
from wgf.problem.grid_energy import GridEnergy
from wgf.transport.cost import cost
from wgf.transport.partition import Lattice, Partition
from wgf.transport.source import Source


class Chain:
    def __init__(self, energy: GridEnergy, start: Array, order: int, tolerance: float) -> None:
        self._energy, self._density, self._order, self._tolerance = energy, start, order, tolerance
        self._sites: Sites | None = None
        self._last: tuple[float, Array] | None = None  # the length and the whole displacement of the last step

    def advance(self, tau: float) -> tuple[JKOStep, float]:
        """The next step, and the distance from the last density."""
        if self._order == 2 and self._last and (ratio := tau / self._last[0]) < 3:
            lead = ratio**2 / (1 + 2 * ratio) * self._last[1]
            push = lead + self._cross(lead, lead)
            pushed = np.maximum(self._carried(push).masses, 0).reshape(push.shape) / self._energy.grid.cell_volume
            step = JKOStep(self._energy, pushed, tau * (1 + ratio) / (1 + 2 * ratio), self._tolerance, self._sites)
            whole = step.displacement + push + self._cross(step.displacement, push)
            moved = self._energy.unit * math.sqrt(2 * cost(self._carried(whole), step.sites.wanted))
        else:
            step = JKOStep(self._energy, self._density, tau, self._tolerance, self._sites)
            whole, moved = step.displacement, step.w2
        self._density, self._sites, self._last = step.density, step.sites, (tau, whole)
        return step, moved

    def _cross(self, first: Array, second: Array) -> Array:
        return (gradient(first, self._energy.grid) * gradient(second, self._energy.grid)).sum(-1) / 2

    def _carried(self, displacement: Array) -> Partition:
        grid, unit = self._energy.grid, self._energy.unit
        lattice = Lattice.of(grid, 0.5 / unit**2)
        source = Source(np.atleast_2d(self._density) * grid.cell_volume, lattice.periodic)
        return Partition(lattice, source, np.atleast_2d(displacement) / unit**2)
