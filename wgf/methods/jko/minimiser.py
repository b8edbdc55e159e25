"""One minimisation of W2²(q, source)/2τ + D_f(p‖q).

At the minimum, the potential of the transport is φ = δF/δq. So each site wants the mass q(φ), and the dual
ascent of the transport finds both at once.
"""

import numpy as np

from wgf.problem.arrays import Array
from wgf.problem.divergences import Divergence
from wgf.transport.ascent import Iterate, ascend, evaluate
from wgf.transport.levels import coarser, interpolated, pooled
from wgf.transport.partition import Lattice
from wgf.transport.source import Source

MOST_ITERATIONS = 400
GOOD_GUESS = 0.5  # the L1 residual up to which a guess is tried before any coarser grid
TRIES = 8
PATIENCE = 25  # iterations, after which the tolerance will do in place of the aim


class Sites:
    """The unknown is log u, which unlike φ keeps its digits where δF/δq levels off."""

    def __init__(self, divergence: Divergence, log_target: Array, log_u: Array, least: float) -> None:
        """`log_target` is of the cells' masses, and `least` bounds log u."""
        self.divergence, self.log_target, self._least = divergence, log_target, least
        self.log_u = np.minimum(log_u.clip(least, divergence.span[1]), 1 - log_target)
        self.offers = self.potential = divergence.variation(self.log_u)
        self.wanted = np.exp(np.maximum(self.log_u + log_target, -400))
        _, self._slope, self._exponent = divergence.pressure(self.log_u)
        self.capacity = self.wanted / self._slope

    @classmethod
    def guessed(cls, divergence: Divergence, log_target: Array, masses: Array, lattice: Lattice) -> "Sites":
        """Sites that want the masses that they have."""
        # Somewhere u >= 1, and no site that has mass undercuts another by more than the dearest way.
        dearest = sum(price * size**2 for price, size in zip(lattice.prices, lattice.shape, strict=True))
        least = max(float(divergence.log_ratio(divergence.variation(np.zeros(1)) - 2 * dearest)[0]), -690)
        log_u = np.log(masses + 1e-300) - log_target
        if divergence.reach[0] > -np.inf:  # then empty sites would draw all; from above they are lowered into reach
            log_u = np.where(masses < 0.03 * masses.max(), np.maximum(log_u, 0), log_u)
        return cls(divergence, log_target, log_u, least)

    def at(self, log_u: Array) -> "Sites":
        return Sites(self.divergence, self.log_target, log_u, self._least)

    def lowered(self, offers: Array) -> "Sites":
        if not (lower := offers < self.offers).any():
            return self
        log_u = self.log_u.copy()
        log_u[lower] = np.minimum(self.divergence.log_ratio(offers[lower]), log_u[lower])
        return self.at(log_u)

    def moved(self, change: Array, diagonal: Array) -> "Sites":
        """Move q + diagonal * φ in a straight line, taking it as the power of q that bends alike."""
        stiffness, relative = diagonal / self.capacity, change / self._slope
        power = (1 + stiffness * (self._exponent - 1)) / (1 + stiffness) + 1e-30
        with np.errstate(over="ignore"):
            growth = np.log1p(np.maximum(power * relative, -0.99)) / power
            most = np.log1p(np.abs(relative) * (1 + stiffness))
        return self.at(self.log_u + np.minimum(growth, most))


def minimise(lattice: Lattice, masses: Array, guess: Sites, aim: float, tolerance: float) -> tuple[Sites, Iterate]:
    """From the guess if it is good, and else from the minimiser on a coarser grid."""

    def done(sites: Sites, now: Iterate) -> bool:
        """A step may move less than the tolerance, so one iteration is always made."""
        return now.iterations > 0 and now.residual <= (tolerance if now.iterations >= PATIENCE else aim)

    source, coarse = Source(masses, lattice.periodic), coarser(lattice)
    sites, now = evaluate(lattice, source, guess)
    if now.residual < GOOD_GUESS:
        sites, now = ascend(source, sites, now, done, TRIES)
    if now.residual > 0.01:
        sites = guess.at(np.zeros(lattice.shape))
        if coarse:
            rough_masses = pooled(masses, coarse.shape)
            rough_masses /= rough_masses.sum()
            rough = Sites.guessed(
                guess.divergence, pooled(guess.log_target, coarse.shape, np.logaddexp), rough_masses, coarse
            )
            sites = _refined(minimise(coarse, rough_masses, rough, 1e-3, 1e-2)[0], guess, lattice)
        sites, now = evaluate(lattice, source, sites)
    return ascend(source, sites, now, done, MOST_ITERATIONS)


def _refined(rough: Sites, fine: Sites, lattice: Lattice) -> Sites:
    from scipy.ndimage import maximum_filter

    log_u = rough.divergence.log_ratio(interpolated(rough.potential, lattice))
    # Where δF/δq levels off, a small error in it would ask for any mass at all.
    parents = (np.arange(size) * count // size for size, count in zip(lattice.shape, rough.wanted.shape, strict=True))
    most = maximum_filter(rough.wanted, 3)[np.ix_(*parents)]
    return fine.at(np.minimum(log_u, np.log(most + 1e-6 / most.size) - fine.log_target))
