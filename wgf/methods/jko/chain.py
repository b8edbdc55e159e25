"""JKO steps in turn, each started from the last.

For second order, the density is first pushed on by a third of its last displacement, and then takes a step of
2τ/3: BDF2 along the paths of the mass. Displacements are gradients, y = x + grad Φ(x) from the arrival x back to
the origin y. Up to third order, Φ after Ψ is Φ(x) + Ψ(x + grad Φ/2), and going on by Φ once more is
Φ(x + grad Φ) - |grad Φ|²/2.
"""

import math

import numpy as np

from wgf.methods.base import Memo
from wgf.methods.jko.functional import Functional
from wgf.methods.jko.minimiser import Guess
from wgf.methods.jko.step import JKOStep, gradient
from wgf.problem.arrays import Array
from wgf.transport.cost import cost
from wgf.transport.partition import Lattice, Partition, within_reach
from wgf.transport.source import Source

MARGIN = 4  # cells


class Chain:
    def __init__(
        self, energy: Functional, start: Array, order: int, tolerance: float, memo: Memo | None = None
    ) -> None:
        self._energy, self._density, self._order, self._tolerance = energy, start, order, tolerance
        self._width = min(axis.width for axis in energy.grid.axes)
        self._lattice = Lattice.of(energy.grid, 0.5 / self._width**2)
        self._guess = Guess(*memo["guess"]) if memo else None
        # The length of the last step, and its whole displacement.
        self._last: tuple[float, Array] | None = memo["last"] if memo else None

    def memo(self) -> Memo:
        """With which another chain goes on from the last density."""
        return {"guess": self._guess, "last": self._last}

    def advance(self, tau: float) -> tuple[JKOStep, float]:
        """The next step, and the distance from the last density."""
        grid, mass = self._energy.grid, self._energy.mass
        if self._last and not math.isclose(tau, self._last[0], rel_tol=0.1):
            self._guess = None
        if self._order == 2 and self._last and (ratio := tau / self._last[0]) < 3:
            lead = ratio**2 / (1 + 2 * ratio) * self._last[1]
            back = gradient(lead, grid)
            push = np.maximum(self._shifted(lead, back) - (back**2).sum(-1) / 2, lead)
            pushed = np.maximum(self._carried(push).masses, 0).reshape(push.shape) * (mass / grid.cell_volume)
            step = JKOStep(self._energy, pushed, tau * (1 + ratio) / (1 + 2 * ratio), self._tolerance, self._guess)
            whole = step.displacement + self._shifted(push, gradient(step.displacement, grid) / 2)
            moved = self._width * math.sqrt(2 * mass * cost(self._carried(whole), step.minimum.shares))
        else:
            step = JKOStep(self._energy, self._density, tau, self._tolerance, self._guess)
            whole, moved = step.displacement, step.w2
        if self._order == 2:
            whole = self._tight(whole)
        self._density, self._guess, self._last = step.density, step.minimum.guess, (tau, whole)
        return step, moved

    def _shifted(self, values: Array, shift: Array) -> Array:
        """The values at each cell centre plus its `shift`. Unlike a Taylor series, this is stable over many cells."""
        from scipy.ndimage import map_coordinates

        axes = self._energy.grid.axes
        cells = np.indices(values.shape) + np.moveaxis(shift / [axis.width for axis in axes], -1, 0)
        for index, axis in enumerate(axes):
            cells[index] = (
                cells[index] % axis.cells if axis.periodic else cells[index].clip(-MARGIN, axis.cells + MARGIN)
            )
            padding = [(3 * MARGIN * (k == index),) * 2 for k in range(len(axes))]
            values = np.pad(values, padding, "wrap" if axis.periodic else "symmetric")
        return map_coordinates(values, cells + 3 * MARGIN, mode="nearest")

    def _tight(self, displacement: Array) -> Array:
        """Where no mass arrived, any large value means the same. The least leaves no corner for the next push."""
        lowered = within_reach(self._lattice, self._source(), np.atleast_2d(displacement) / self._width**2)
        return lowered.reshape(displacement.shape) * self._width**2

    def _carried(self, displacement: Array) -> Partition:
        return Partition(self._lattice, self._source(), np.atleast_2d(displacement) / self._width**2)

    def _source(self) -> Source:
        shares = np.atleast_2d(self._density) * (self._energy.grid.cell_volume / self._energy.mass)
        return Source(shares, self._lattice.periodic)
