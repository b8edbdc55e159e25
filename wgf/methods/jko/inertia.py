"""Second order in time: BDF2 along the paths of the mass.

The density is first pushed on by a third of its last displacement, and then takes a step of 2τ/3. Displacements are
gradients, y = x + grad Φ(x) from the arrival x back to the origin y. Up to third order, Φ after Ψ is
Φ(x) + Ψ(x + grad Φ/2), and going on by Φ once more is Φ(x + grad Φ) - |grad Φ|²/2.
"""

import math
from collections.abc import Callable

import numpy as np

from wgf.methods.jko.maps import gradient
from wgf.methods.jko.step import JKOStep
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid
from wgf.transport.cost import cost
from wgf.transport.partition import Lattice, Partition, within_reach
from wgf.transport.source import Source

MARGIN = 4  # cells
LONGEST = 3  # times the last step: a longer one starts afresh


class Inertia:
    def __init__(self, grid: Grid, mass: float, last: tuple[float, Array] | None) -> None:
        self._grid, self._mass, self._width = grid, mass, min(axis.width for axis in grid.axes)
        self._lattice = Lattice.of(grid, 0.5 / self._width**2)
        self.last = last  # the length of the last step, and its whole displacement

    def advance(self, density: Array, tau: float, take: Callable[[Array, float], JKOStep]) -> tuple[JKOStep, float]:
        """The next step, and the distance from `density`. `take` makes a JKO step from a start, of a length."""
        grid, mass = self._grid, self._mass
        source = Source(np.atleast_2d(density) * (grid.cell_volume / mass), self._lattice.periodic)
        if self.last and (ratio := tau / self.last[0]) < LONGEST:
            lead = ratio**2 / (1 + 2 * ratio) * self.last[1]
            back = gradient(lead, grid)
            push = np.maximum(self._shifted(lead, back) - (back**2).sum(-1) / 2, lead)
            pushed = np.maximum(self._carried(source, push).masses, 0).reshape(grid.shape) * (mass / grid.cell_volume)
            step = take(pushed, tau * (1 + ratio) / (1 + 2 * ratio))
            whole = step.displacement + self._shifted(push, gradient(step.displacement, grid) / 2)
            moved = self._width * math.sqrt(2 * mass * cost(self._carried(source, whole), step.minimum.shares))
        else:
            step = take(density, tau)
            whole, moved = step.displacement, step.w2
        # Where no mass arrived, any large value means the same. The least leaves no corner for the next push.
        tight = within_reach(self._lattice, source, np.atleast_2d(whole) / self._width**2)
        self.last = tau, tight.reshape(grid.shape) * self._width**2
        return step, moved

    def _carried(self, source: Source, displacement: Array) -> Partition:
        return Partition(self._lattice, source, np.atleast_2d(displacement) / self._width**2)

    def _shifted(self, values: Array, shift: Array) -> Array:
        """The values at each cell centre plus its `shift`. Unlike a Taylor series, this is stable over many cells."""
        from scipy.ndimage import map_coordinates

        axes = self._grid.axes
        cells = np.indices(values.shape) + np.moveaxis(shift / [axis.width for axis in axes], -1, 0)
        for index, axis in enumerate(axes):
            cells[index] = (
                cells[index] % axis.cells if axis.periodic else cells[index].clip(-MARGIN, axis.cells + MARGIN)
            )
            padding = [(3 * MARGIN * (k == index),) * 2 for k in range(len(axes))]
            values = np.pad(values, padding, "wrap" if axis.periodic else "symmetric")
        return map_coordinates(values, cells + 3 * MARGIN, mode="nearest")
