"""The solutions on successive rungs of a ladder, and the limit that they approach."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from wgf.frontend.convergence import orders
from wgf.frontend.convergence.ladders import Ladder, Level
from wgf.frontend.convergence.runs import ROUND_OFF, Solution
from wgf.frontend.convergence.transfer import transfer
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid

FAR = 4  # rungs


@dataclass(frozen=True)
class Levels:
    """Coarsest first. `own` is the index of rung 0."""

    ladder: Ladder
    levels: list[Level]
    solutions: list[Solution]
    own: int

    @property
    def sizes(self) -> Array:
        return np.array([level.size for level in self.levels])

    @property
    def noise(self) -> Array:
        """What each solution may be off by, for other reasons than the option that is refined."""
        counts = not self.ladder.holds_tolerance
        return np.array([each.mass * (ROUND_OFF + counts * each.setting.method.tolerance) for each in self.solutions])

    @cached_property
    def changes(self) -> Array:
        """The L1 distance from each level to the one before, on the cells of that one."""
        return np.array([np.nan, *(a.distance(b.on(a.grid)) for a, b in pairwise(self.solutions))])

    @property
    def drowned(self) -> np.ndarray:
        """Which changes are lost in the noise."""
        return self.changes <= self.noise + np.roll(self.noise, 1)

    @property
    def clear_changes(self) -> Array:
        return np.where(self.drowned, np.nan, self.changes)

    @cached_property
    def orders(self) -> Array:
        return orders.of_changes(self.sizes, self.clear_changes)

    @property
    def settled(self) -> bool:
        return self.ladder.order is not None and orders.settled(self.orders, self.ladder.order)

    @property
    def extrapolates(self) -> bool:
        """Orders that still scatter far beyond the experiment's level are no guide, and none is needed there."""
        return self.ladder.order is not None and (self.settled or len(self.levels) - self.own <= FAR)

    def limit(self, grid: Grid) -> Array:
        """Richardson's extrapolation from the last two levels, or just the last where there is no order to go by."""
        coarse, fine = self.solutions[-2:]
        if not self.extrapolates:
            return fine.on(grid)
        # An order above the method's own will not last, and one near 0 would make much of a chance difference.
        observed = orders.overall(self.sizes, self.clear_changes, self.orders, self.ladder.order)
        p = np.clip(np.nan_to_num(observed, nan=np.inf), 0.5 if self.settled else 1, self.ladder.order)
        rest = (fine.on(coarse.grid) - coarse.density) / ((self.sizes[-2] / self.sizes[-1]) ** p - 1)
        return fine.on(grid) + transfer(rest, coarse.grid, grid)
