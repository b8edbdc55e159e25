"""The part of δF/δq that each site has to itself: a sum of divergences, as a function of the first one's log u."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wgf.methods.jko.functional import Functional
from wgf.numerics.arrays import Array, Mask
from wgf.problem.discrete.free_energy import Variation
from wgf.problem.divergences import Divergence
from wgf.transport.levels import pooled
from wgf.transport.partition import Lattice

EMPTY = -690.0  # a log u that stands for no mass
FLOOR = -400.0  # the log of the least share that a site wants
TRACE = 1e-12  # of the target: less than this, ahead of a front, is nothing


@dataclass(frozen=True)
class Local:
    terms: tuple[tuple[float, Divergence], ...]  # with their weights, the first of which is 1
    true_target: Array  # the log of the cells' shares in the first term's target; the others' are uniform
    log_target: Array  # the same, raised to where u can be computed with
    dearest: float  # the price of the longest way

    @classmethod
    def of(cls, energy: Functional, lattice: Lattice) -> "Local":
        first = energy.diffusions[0]
        true_target = np.atleast_2d(first.log_target) + math.log(energy.grid.cell_volume)
        dearest = lattice.dearest
        # Where the target is 0, a divergence that forbids mass must pay for any way out.
        void = true_target[true_target > -np.inf].min() - 700 - 2 * dearest * (first.divergence.limits[1] == np.inf)
        # Beyond the span of the divergence, all targets act alike.
        beyond = min(-0.9 * first.divergence.span[1], true_target.max() - 30)
        terms = tuple((term.scale / first.scale, term.divergence) for term in energy.diffusions)
        return cls(terms, true_target, np.maximum(true_target, max(void, beyond)), dearest)

    def pooled(self, shape: tuple[int, ...]) -> "Local":
        log_target = pooled(self.log_target, shape, np.logaddexp)
        return replace(self, true_target=log_target, log_target=log_target)

    @cached_property
    def forbids(self) -> bool:
        """Is the energy infinite with mass where the target is 0?"""
        return self.terms[0][1].limits[1] == np.inf

    @cached_property
    def fast(self) -> bool:
        """Does δF/δq fall faster than log u as a site empties?"""
        return any(divergence.reach[0] > -np.inf for _, divergence in self.terms)

    @cached_property
    def degenerate(self) -> bool:
        return all(divergence.degenerate for _, divergence in self.terms)

    @cached_property
    def most(self) -> Array:
        """A bound on log u."""
        return np.minimum(1 - self.log_target, self.terms[0][1].span[1] if self.forbids else np.inf)

    def least(self, field: Array | float) -> Array:
        """The other bound. Somewhere u >= 1, and no site that has mass undercuts another by more than `dearest`."""
        ones = np.zeros(self.log_target.shape if len(self.terms) > 1 else (1, 1))
        level = self.at(ones).value.min() - 2 * self.dearest - np.ptp(field)
        return np.maximum(self.log_ratio(ones + level), EMPTY)

    def at(self, log_u: Array, where: Mask | slice = slice(None)) -> Variation:
        """At the sites `where`, for which alone `log_u` is given."""
        (_, first), *others = self.terms
        value, slope, exponent = _variation(first, log_u)
        for weight, divergence in others:
            more = _variation(divergence, log_u + self.log_target[where] + math.log(self.log_target.size))
            value, total = value + weight * more.value, slope + weight * more.slope
            slope, exponent = total, (slope * exponent + weight * more.slope * more.exponent) / total
        return Variation(value, slope, exponent)

    def log_ratio(self, value: Array, where: Mask | slice = slice(None)) -> Array:
        """The inverse of `at`."""
        if len(self.terms) > 1:
            return self._inverse(value, where)
        divergence = self.terms[0][1]
        log_u = divergence.log_ratio(value)
        return np.where(log_u > divergence.span[0], log_u, min(divergence.span[0], -200)) if self.degenerate else log_u

    def kept(self, log_u: Array) -> Array:
        """The shares to report."""
        shares = np.exp(np.maximum(log_u + self.log_target, FLOOR))
        if self.forbids:  # then no mass stays where the target was raised
            shares = np.exp(log_u + self.true_target)
        return shares * (log_u > math.log(TRACE)) if self.degenerate else shares

    def _inverse(self, value: Array, where: Mask | slice) -> Array:
        """Newton's method in the power of u that bends alike, with bisection wherever that leaves the bracket."""
        low, high = np.full(value.shape, EMPTY), self.most[where]
        none, all_ = self.at(low, where).value >= value, self.at(high, where).value <= value
        log_u = np.where(none, low, np.where(all_, high, np.minimum(0, high)))
        for _ in range(80):
            here = self.at(log_u, where)
            low, high = np.where(here.value <= value, log_u, low), np.where(here.value >= value, log_u, high)
            power = here.exponent - 1 + 1e-30
            with np.errstate(all="ignore"):
                trial = log_u + np.log1p(power * (value - here.value) / here.slope) / power
            close = np.abs(trial - log_u) < 1e-7
            trial = np.where(close | ((low < trial) & (trial < high)), trial, (low + high) / 2)
            last, log_u = log_u, np.where(none | all_, log_u, trial)
            if np.abs(log_u - last).max() < 1e-7:
                break
        return log_u


def _variation(divergence: Divergence, log_u: Array) -> Variation:
    log_u = log_u.clip(*divergence.span)
    _, slope, exponent = divergence.pressure(log_u)
    return Variation(divergence.variation(log_u), slope, np.asarray(exponent))
