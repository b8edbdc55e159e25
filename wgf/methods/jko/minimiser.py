"""One minimisation of W2²(q, source)/2τ + F[q], for an F with no interaction. It is convex.

At the minimum, the potential of the transport is φ = δF/δq. So each site wants the mass q(φ), and the dual
ascent of the transport finds both at once. With no diffusion φ is known, and its partition is the answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wgf.methods.jko.local import Local
from wgf.methods.jko.sites import Sites
from wgf.numerics.arrays import Array
from wgf.transport.ascent import Iterate, ascend, evaluate
from wgf.transport.levels import coarser, pooled_shares
from wgf.transport.partition import Lattice, Partition
from wgf.transport.source import Source

MOST_ITERATIONS = 400
GOOD_GUESS = 0.5  # the L1 residual up to which a guess is tried before any coarser grid
TRIES = 8
PATIENCE = 25  # iterations, after which the tolerance will do in place of the aim
ROUGHLY = 1e-5, 1e-2  # the aim and the tolerance on a coarser grid, where tails are cheaper to put right
ROUND_OFF = 1e-15  # of the whole mass, in that of a Laguerre cell


class Guess(NamedTuple):
    """Where a minimisation sets out."""

    field: Array | float
    log_u: Array | None


@dataclass(frozen=True)
class Minimum:
    field: Array | float  # the part of δF/δq that was held fixed
    sites: Sites | None  # the rest, if there is any
    partition: Partition
    shares: Array
    residual: float = 0.0
    iterations: int = 0

    @property
    def potential(self) -> Array:
        return self.sites.potential if self.sites else np.asarray(self.field)

    @property
    def guess(self) -> Guess:
        return Guess(self.field, self.sites.log_u if self.sites else None)

    def misfit(self, more: Array) -> float:
        """The L1 distance from the shares to the masses that the sites would take with so much `more` in the field."""
        lattice, source, field = self.partition.lattice, self.partition.source, self.field + more
        if self.sites:
            partition = evaluate(lattice, source, Sites(self.sites.local, field, self.sites.log_u))[1].partition
        else:
            partition = Partition(lattice, source, field)
        return float(np.abs(partition.masses - self.shares).sum())


@dataclass(frozen=True)
class Objective:
    """The cost of moving `source` on the lattice, plus the local energy, plus ∫ `confining` q."""

    lattice: Lattice
    source: Source
    local: Local | None
    confining: Array | float
    tolerance: float

    def minimum(self, field: Array | float, guess: Guess | None) -> Minimum:
        """With `field` in place of the confining potential."""
        if not self.local:
            partition = Partition(self.lattice, self.source, np.asarray(field))
            return Minimum(field, None, partition, partition.masses * (partition.masses > ROUND_OFF))
        if guess and guess.log_u is not None:
            sites = Sites(self.local, field, guess.log_u)
        else:
            sites = Sites.guessed(self.local, field, self.source.masses)
        sites, last = _minimise(self.lattice, self.source, sites, self.tolerance / 100, self.tolerance)
        return Minimum(field, sites, last.partition, sites.wanted, last.residual, last.iterations)


def _minimise(lattice: Lattice, source: Source, guess: Sites, aim: float, tolerance: float) -> tuple[Sites, Iterate]:
    """From the guess if it is good, and else from the first of the `_starts` that leads there."""

    def done(sites: Sites, now: Iterate) -> bool:
        """A step may move less than the tolerance, so one iteration is always made."""
        return now.iterations > 0 and now.residual <= (tolerance if now.iterations >= PATIENCE else aim)

    sites, now = evaluate(lattice, source, guess)
    if now.residual < GOOD_GUESS:
        sites, now = ascend(source, sites, now, done, TRIES)
    if now.residual <= 0.01:
        return ascend(source, sites, now, done, MOST_ITERATIONS)
    for start in _starts(lattice, source, guess):
        sites, now = ascend(source, *evaluate(lattice, source, start), done, MOST_ITERATIONS)
        if now.residual <= tolerance:
            break
    return sites, now


def _starts(lattice: Lattice, source: Source, guess: Sites) -> Iterator[Sites]:
    """The likeliest first. Under fast diffusion toward a rough target, what coarse cells tell can jam the ascent."""
    if coarse := coarser(lattice):
        rough = Source(pooled_shares(source.masses, coarse.shape), coarse.periodic)
        yield guess.refined(_minimise(coarse, rough, guess.pooled(rough.masses), *ROUGHLY)[0], lattice)
    yield guess.settled()
    yield guess
