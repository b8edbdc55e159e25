"""Newton's method on the dual of a transport problem: find the φ at which each site takes the mass that it wants.

The dual is concave, and its gradient is the excess of the masses taken over those wanted. Sites may lose their
cells on the way. A damping Laplacian, as strong as the excess, keeps those in step with their neighbours and
fades as the iteration converges.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import numpy as np

from wgf.problem.grid import Array
from wgf.transport.partition import Lattice, Partition, within_reach
from wgf.transport.source import Source

DEBUG = False
K = dict(local=1.0, glob=0.3)


class Demand(Protocol):
    """A potential, with the masses that the sites want at it."""

    potential: Array
    wanted: Array

    @property
    def capacity(self) -> Array:
        """The derivative of `wanted` in the potential."""

    @property
    def offers(self) -> Array:
        """The potential, but infinite at sites that take no part."""

    def lowered(self, offers: Array) -> Self:
        """With these offers, or as near as it can come."""

    def moved(self, change: Array, diagonal: Array) -> Self:
        """With the potential changed by about so much. `diagonal` is the derivative of a site's loss of mass."""


D = TypeVar("D", bound=Demand)


@dataclass
class Iterate:
    partition: Partition
    excess: Array
    residual: float  # the L1 norm of the excess
    gap: float = np.inf  # what the last Newton step promised to add to the dual, twice over
    iterations: int = 0


def evaluate(lattice: Lattice, source: Source, demand: D) -> tuple[D, Iterate]:
    demand = demand.lowered(within_reach(lattice, source, demand.offers))
    partition = Partition(lattice, source, demand.offers)
    excess = partition.masses - demand.wanted
    return demand, Iterate(partition, excess, float(np.abs(excess).sum()))


def ascend(source: Source, demand: D, now: Iterate, done: Callable[[D, Iterate], bool], most: int) -> tuple[D, Iterate]:
    """Improve `demand`, which gave `now`, until `done`, for at most so many iterations."""
    caution = 1.0
    for iteration in range(1, most + 1):
        if done(demand, now):
            break
        damping = (
            caution * (K["local"] * np.abs(now.excess) + K["glob"] * now.residual / now.excess.size)
            + 1e-15 / now.excess.size
        )
        change, diagonal = now.partition.solve(
            demand.capacity, damping, now.excess, min(max(now.residual, 0.003), 0.03)
        )
        share, gap = 1.0, float((now.excess * change).sum())
        while True:
            trial, new = evaluate(now.partition.lattice, source, demand.moved(share * change, diagonal))
            # By the trapezoid rule, the mean of these slopes is the gain of the dual.
            before, after = (float((at.excess * (trial.potential - demand.potential)).sum()) for at in (now, new))
            if after > -0.9 * before or new.residual < now.residual or share < 1e-6:
                break
            share *= min(max(before / (before - after), 0.2), 0.5) if before > 0 else 0.2
        if DEBUG:
            print(
                now.excess.shape,
                iteration,
                f"{new.residual:.1e} share {share:.2g} caution {caution:.2g} gap {gap:.1e} {after / before:.2f}",
            )
        caution = min(caution * 3, 1e3) if share < 1 else max(caution / 3, 0.01)
        demand, now, new.gap, new.iterations = trial, new, abs(gap), iteration
    return demand, now
