"""Implicit steps of the Fisher-Rao flow alone, in which nothing moves: d log q/dt = -b (δF/δq - its mean).

The unknown is log q, as a tail far below double precision may grow to be the peak. The mean is whatever keeps the mass.
"""

import math

import numpy as np

from wgf.methods.spectral.backward import MOST_ITERATIONS, Backward
from wgf.methods.spectral.general.descent import Descent
from wgf.numerics.arrays import Array
from wgf.problem.divergences import TINY

EMPTY = -1e30  # the log of a density that stays 0


class Selection(Backward):
    _least_outflow = 0.0

    def __init__(self, law: Descent, log_start: Array, tolerance: float, end: float) -> None:
        self._law, self._rate, self._timed = law, law.problem.fisher_rao, law.timed
        self.speed = self._rate + 1 / end
        self._usual_slope = sum(term.scale * term.divergence.curvature for term in law.terms) + TINY
        for term in law.terms:  # some fill an empty node at once
            log_start = np.maximum(log_start, term.log_target + term.divergence.reach[0] / 2)
        super().__init__(law.space.weights, np.maximum(log_start, EMPTY), tolerance, self.speed)

    @property
    def q(self) -> Array:
        return np.exp(self.unknown)

    def _norm(self, error: Array, l1: float) -> float:
        return float(np.abs(error) @ self._importance.ravel())

    def _solve(self, guess: Array, past: Array, tau: float, step: float, time: float) -> Array | None:
        if self._timed:
            self._law.set_time(time)
        reach = 5 + np.abs(self.unknown) / 2
        log_q = np.minimum(guess.clip(self.unknown - reach, self.unknown + reach), -np.log(self._weights))
        for iteration in range(2 * MOST_ITERATIONS):
            q = np.exp(log_q)
            variation, (slope, exponent) = self._law.variation(log_q), self._slope(log_q)
            # An error in a faint tail lasts as a share of its logarithm, unless that tail is changing very fast.
            self._importance = q + 1 / ((1 + np.abs(log_q)) * (1 + (slope / self._usual_slope) ** 2))
            stiffness = tau * self._rate * slope
            change = self._correction(q, past - log_q - tau * self._rate * variation, stiffness, tau)
            # Move log q + τ b δF/δq in a straight line, as the power of q that bends alike.
            power = (exponent - 1) * stiffness / (1 + stiffness) + 1e-30
            change = np.log1p(np.maximum(power * change, -0.999)) / power
            log_q = np.minimum(log_q + change, -np.log(self._weights))
            size = float((self._weights * self._importance * np.abs(change)).sum())
            if not size < np.inf:
                break
            if size < self._allowance and (iteration > 8 or (np.abs(change) < 0.01 * (1 + np.abs(log_q))).all()):
                return log_q
        return None

    def _slope(self, log_q: Array) -> tuple[Array, Array]:
        """That of δF/δq in log q, and the power of q that bends like the pressure."""
        slope, bend = np.full((2, *log_q.shape), TINY)
        for f, scale, _, log_p, _ in self._law.terms:
            _, diffusivity, exponent = f.pressure((log_q - log_p).clip(*f.span))
            slope += scale * diffusivity
            bend += scale * diffusivity * exponent
        return slope, bend / slope

    def _correction(self, q: Array, residual: Array, stiffness: Array, tau: float) -> Array:
        """Newton's change of log q, which brings the mass to 1."""
        masses, convolution = self._weights * q, self._law.convolution

        def local(source: Array, gain: float) -> Array:
            shares = masses / (1 + stiffness)
            return (source + (gain - (shares * source).sum()) / shares.sum()) / (1 + stiffness)

        self._products += 1
        change = local(residual, -masses.sum() * math.log(masses.sum() + TINY))
        if not convolution:
            return change
        scale = np.sqrt(self._weights) * (self._importance + 1e-100)

        def operator(scaled: Array) -> Array:
            induced = convolution(q * scaled.reshape(q.shape) / scale)[0]
            return scaled + (scale * local(tau * self._rate * induced, 0)).ravel()

        return self._krylov(operator, (scale * change).ravel(), 0.1 * self._allowance)[0].reshape(q.shape) / scale
