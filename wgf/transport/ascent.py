"""Newton's method on the dual of a transport problem: find the φ at which each site takes the mass that it wants.

The dual is concave, and its gradient is the excess of the masses taken over those wanted. Sites may lose their
cells on the way. A damping Laplacian, as strong as the excess, keeps those in step with their neighbours and
fades as the iteration converges.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeVar

import numpy as np

from wgf.numerics.arrays import Array
from wgf.transport.laplacian import Laplacian
from wgf.transport.partition import Lattice, Partition, within_reach
from wgf.transport.source import Source

IDLE = 1e-10  # the mass that all sites left out may want together


class Demand(Protocol):
    """A potential, with the masses that the sites want at it."""

    @property
    def potential(self) -> Array: ...

    @property
    def wanted(self) -> Array: ...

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


@dataclass(frozen=True)
class Iterate:
    partition: Partition
    excess: Array
    residual: float  # the L1 norm of the excess
    gap: float = np.inf  # what the last Newton step promised to add to the dual, twice over
    iterations: int = 0


def evaluate(lattice: Lattice, source: Source, demand: D) -> tuple[D, Iterate]:
    """Sites that are beaten are first lowered into reach, or left out if they want next to nothing."""
    idle = demand.wanted < IDLE / demand.wanted.size
    raised = demand.offers + 0.01 * min(lattice.prices) * idle  # so that those barely in reach count as beaten
    reach = within_reach(lattice, source, raised)
    demand = demand.lowered(reach)
    partition = Partition(lattice, source, demand.offers, (reach < raised) & (demand.wanted < IDLE / idle.size))
    excess = partition.masses - demand.wanted
    return demand, Iterate(partition, excess, float(np.abs(excess).sum()))


def ascend(source: Source, demand: D, now: Iterate, done: Callable[[D, Iterate], bool], most: int) -> tuple[D, Iterate]:
    """Improve `demand`, which gave `now`, until `done`, for at most so many iterations."""
    caution, best = 1.0, now.residual
    for _ in range(most):
        if done(demand, now):
            break
        damping = caution * (np.abs(now.excess) + 0.01 * now.residual / now.excess.size) + 1e-15 / now.excess.size
        laplacian = Laplacian(now.partition, damping)
        change = laplacian.solver(demand.capacity, min(max(now.residual, 0.003), 0.03))(now.excess)
        diagonal = laplacian.diagonal
        del laplacian
        share, gap = 1.0, float((now.excess * change).sum())
        while True:
            trial, new = evaluate(now.partition.lattice, source, demand.moved(share * change, diagonal))
            # The dual's slopes at the two ends of the move. By the trapezoid rule their mean is its gain.
            # A move that may lose a little must bring the least residual yet, or two could take turns for ever.
            before, after = (float((at.excess * (trial.potential - demand.potential)).sum()) for at in (now, new))
            # One that halves it needs no slopes, which on a very short step are all round-off.
            if (
                new.residual < best / 2
                or after >= -(2 if new.residual < best else 0.7) * max(before, 0)
                or share < 1e-6
            ):
                break
            share *= min(max(before / (before - after), 0.2), 0.5) if before > 0 else 0.2
        caution = min(caution * 3, 1e3) if share < 1 else max(caution / 3, 0.01)
        best = min(best, new.residual)
        demand, now = trial, replace(new, gap=abs(gap), iterations=now.iterations + 1)
    return demand, now
