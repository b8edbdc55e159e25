"""One minimisation of W2²(q, source)/2τ + D_f(p‖q).

At the minimum, the potential of the transport is φ = δF/δq. So each site wants the mass q(φ), and the dual
ascent of the transport finds both at once.
"""

from dataclasses import dataclass

import numpy as np

from wgf.problem.divergences import Divergence
from wgf.problem.grid import Array
from wgf.transport.ascent import Iterate, ascend, evaluate
from wgf.transport.levels import coarser, interpolated, pooled
from wgf.transport.partition import Lattice
from wgf.transport.source import Source

MOST_ITERATIONS = 400
GOOD_GUESS = 0.5  # the L1 residual up to which a guess is followed without a look at coarser grids
_LOG_U = np.sinh(np.linspace(-7.5, 7.5, 3001))


@dataclass
class Sites:
    """The unknown is log u, which unlike φ keeps its digits where δF/δq levels off."""

    divergence: Divergence
    log_target: Array  # of the cells' masses
    log_u: Array

    def __post_init__(self) -> None:
        low, high = self.divergence.span
        self.log_u = self.log_u.clip(max(low, -690), np.minimum(high, 1 - self.log_target))
        self.offers = self.potential = self.divergence.variation(self.log_u)
        self.wanted = np.exp(np.maximum(self.log_u + self.log_target, -400))
        _, self._slope, self._exponent = self.divergence.pressure(self.log_u)
        self.capacity = self.wanted / self._slope

    def moved(self, change: Array, diagonal: Array) -> "Sites":
        """Move q + diagonal * φ in a straight line, taking it as the power of q that bends alike."""
        stiffness, relative = diagonal / self.capacity, change / self._slope
        power = (1 + stiffness * (self._exponent - 1)) / (1 + stiffness)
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
    now = evaluate(lattice, source, guess)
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
    return ascend(source, sites, evaluate(lattice, source, sites), done, MOST_ITERATIONS)


def _counted(earlier: Iterate, sites: Sites, last: Iterate) -> tuple[Sites, Iterate]:
    last.iterations += 0 if last is earlier else earlier.iterations
    return sites, last


def _refined(rough: Sites, lattice: Lattice, log_target: Array) -> Sites:
    from scipy.ndimage import maximum_filter, zoom

    f = rough.divergence
    table = _LOG_U.clip(*f.span)
    potential = interpolated(rough.potential, lattice)
    log_u = np.interp(potential, f.variation(table), table)
    for _ in range(2):
        log_u += ((potential - f.variation(log_u)) / f.pressure(log_u).diffusivity).clip(-0.01, 0.01)
    # Where δF/δq levels off, a small error in it would ask for any mass at all.
    most = zoom(maximum_filter(rough.wanted, 3), np.divide(lattice.shape, rough.wanted.shape), order=0)
    return Sites(f, log_target, np.minimum(log_u, np.log(most + 1e-6 / most.size) - log_target))
