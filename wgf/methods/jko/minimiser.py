"""One minimisation of W2²(q, source)/2τ + D_f(p‖q).

At the minimum, the potential of the transport is φ = δF/δq. So each site wants the mass q(φ), and the dual
ascent of the transport finds both at once.
"""

from functools import cached_property

import numpy as np

from wgf.problem.divergences import Divergence, Pressure
from wgf.problem.grid import Array
from wgf.transport.ascent import Iterate, ascend, evaluate
from wgf.transport.levels import coarser, interpolated, pooled
from wgf.transport.partition import Lattice
from wgf.transport.source import Source

MOST_ITERATIONS = 400
GOOD_GUESS = 0.5  # the L1 residual up to which a guess is followed without a look at coarser grids


class Sites:
    """The unknown is log u, which unlike φ keeps its digits where δF/δq levels off."""

    def __init__(self, divergence: Divergence, log_target: Array, log_u: Array) -> None:
        """`log_target` is of the cells' masses."""
        self.divergence, self.log_target, (low, high) = divergence, log_target, divergence.span
        self.log_u = np.minimum(log_u.clip(max(low, -690), high), 1 - log_target)
        self.offers = self.potential = divergence.variation(self.log_u)

    @cached_property
    def wanted(self) -> Array:
        return np.exp(np.maximum(self.log_u + self.log_target, -400))

    @cached_property
    def _pressure(self) -> Pressure:
        return self.divergence.pressure(self.log_u)

    @cached_property
    def capacity(self) -> Array:
        return self.wanted / self._pressure.diffusivity

    def lowered(self, offers: Array) -> "Sites":
        if not (lower := offers < self.offers).any():
            return self
        log_u = self.log_u.copy()
        log_u[lower] = np.minimum(self.divergence.log_ratio(offers[lower]), log_u[lower])
        return Sites(self.divergence, self.log_target, log_u)

    def moved(self, change: Array, diagonal: Array) -> "Sites":
        """Move q + diagonal * φ in a straight line, taking it as the power of q that bends alike."""
        stiffness, relative = diagonal / self.capacity, change / self._pressure.diffusivity
        power = (1 + stiffness * (self._pressure.exponent - 1)) / (1 + stiffness)
        power = np.copysign(np.maximum(np.abs(power), 1e-9), power)
        with np.errstate(over="ignore"):
            growth = np.log1p(np.maximum(power * relative, -0.99)) / power
            most = np.log1p(np.abs(relative) * (1 + stiffness))
        return Sites(self.divergence, self.log_target, self.log_u + np.minimum(growth, most))


def minimise(lattice: Lattice, masses: Array, guess: Sites, tolerance: float) -> tuple[Sites, Iterate]:
    """From the guess if it is good, and else from the minimiser on a coarser grid."""

    def done(sites: Sites, now: Iterate) -> bool:
        return now.residual <= tolerance

    source, coarse = Source(masses, lattice.periodic), coarser(lattice)
    guess, now = evaluate(lattice, source, guess)
    if now.residual < GOOD_GUESS:
        sites, last = ascend(source, guess, now, done, 8)
        if last.residual < max(tolerance, 0.01) or not coarse:
            return _counted(last, *ascend(source, sites, last, done, MOST_ITERATIONS))
    sites = Sites(guess.divergence, guess.log_target, np.zeros(lattice.shape))
    if coarse:
        rough_masses, rough_target = pooled(masses, coarse.shape), pooled(guess.log_target, coarse.shape, np.logaddexp)
        rough = Sites(guess.divergence, rough_target, np.zeros(coarse.shape))
        rough, _ = minimise(coarse, rough_masses / rough_masses.sum(), rough, max(tolerance, 1e-3))
        sites = _refined(rough, lattice, guess.log_target)
    return ascend(source, *evaluate(lattice, source, sites), done, MOST_ITERATIONS)


def _counted(earlier: Iterate, sites: Sites, last: Iterate) -> tuple[Sites, Iterate]:
    last.iterations += 0 if last is earlier else earlier.iterations
    return sites, last


def _refined(rough: Sites, lattice: Lattice, log_target: Array) -> Sites:
    from scipy.ndimage import maximum_filter, zoom

    f = rough.divergence
    log_u = f.log_ratio(interpolated(rough.potential, lattice))
    # Where δF/δq levels off, a small error in it would ask for any mass at all.
    most = zoom(maximum_filter(rough.wanted, 3), np.divide(lattice.shape, rough.wanted.shape), order=0)
    return Sites(f, log_target, np.minimum(log_u, np.log(most + 1e-6 / most.size) - log_target))
