"""A user's own convex f, turned into a divergence.

Only values of f are known, and only where double precision can tell its bend from round-off. So the
diffusivity P'(u) = r² f''(r) is measured on knots in log u, and taken as a power law round each and beyond the last.
Pressure and energy are exact integrals of that, so the flow keeps its guarantees for any u.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wgf.errors import InputError
from wgf.numerics.arrays import Array
from wgf.problem.divergences import Alpha, Divergence, Pressure

Generator = Callable[[Array], Array]

PER_UNIT = 512
LOG_U = np.arange(-30 * PER_UNIT, 30 * PER_UNIT + 1) / PER_UNIT
MIDDLE = len(LOG_U) // 2


class Tabulated(Divergence):
    """The divergence whose P' is a power of u in the piece round each knot of `LOG_U`, with the given log there."""

    law = "-f'(1/u)"

    def __init__(self, log_diffusivity: Array, offset: float = 0.0) -> None:
        self.log_diffusivity, self.offset = log_diffusivity, offset
        # A power law through a knot misses the bend of the log over its piece, on average by this much.
        self._diffusivity = np.exp(log_diffusivity + np.pad(np.diff(log_diffusivity, 2).clip(-1e-5, 1e-5), 1) / 24)
        self.curvature = float(np.exp(log_diffusivity[MIDDLE]))
        # A piece is flat where f'' jumps or peaks, so that it keeps the integral that was measured.
        slopes = np.pad(np.diff(log_diffusivity) * PER_UNIT, 1, "edge")
        lesser = np.minimum(np.abs(slopes[1:]), np.abs(slopes[:-1]))
        self._slope = np.where(np.abs(np.diff(slopes)) < 0.2 * lesser + 1, (slopes[1:] + slopes[:-1]) / 2, 0)
        # The end pieces reach to infinity, where round-off in a whole exponent would decide what is finite.
        for end in (0, -1):
            self._slope[end] = _tidy(self._slope[end], 1e-4)
        gains = _knot_to_knot(self._diffusivity * np.exp(LOG_U), self._slope + 1)
        self._variation = _sum_from_middle(_knot_to_knot(self._diffusivity, self._slope))
        self._centred = _sum_from_middle(gains)  # the pressure with P(1) = 0
        self._vanishes = (
            self._slope[0] + 1 > 1e-3 and -self._centred[0] < 1e4 * self._diffusivity[np.abs(LOG_U) < 1].max()
        )
        first = self._diffusivity[0] * np.exp(LOG_U[0]) / (self._slope[0] + 1) if self._vanishes else 0
        self._pressure = np.cumsum(np.r_[first, gains]) if self._vanishes else self._centred

    def _locate(self, log_u: Array) -> tuple[NDArray[np.intp], Array, Array, Array]:
        """The piece, the distance from its knot, and P' and its slope there."""
        piece = np.fmin(np.fmax((log_u - LOG_U[0]) * PER_UNIT + 0.5, 0), len(LOG_U) - 1).astype(np.intp)
        return piece, log_u - LOG_U[piece], self._diffusivity[piece], self._slope[piece]

    def pressure(self, log_u: Array) -> Pressure:
        piece, beyond, start, slope = self._locate(log_u)
        diffusivity = start * np.exp(slope * beyond)
        with np.errstate(over="ignore", invalid="ignore"):
            ratio = self._pressure[piece] * np.exp(-log_u) + start * _between_powers(slope, -1, beyond)
        if self._vanishes:
            ratio = np.where(piece == 0, diffusivity / (self._slope[0] + 1), ratio)
        return Pressure(ratio, diffusivity, slope + 1)

    def variation(self, log_u: Array) -> Array:
        piece, beyond, start, slope = self._locate(log_u)
        if self._slope[-1] > -0.05:
            return self._variation[piece] + start * _between_powers(slope, 0, beyond)
        inner = self._below_level[piece] + start * _between_powers(slope, 0, beyond)
        return np.where(piece == len(LOG_U) - 1, start * np.exp(slope * beyond) / self._slope[-1], inner)

    @cached_property
    def _below_level(self) -> Array:
        """The variation at the knots, summed down from where it levels off."""
        gains = np.append(_knot_to_knot(self._diffusivity, self._slope), -self._diffusivity[-1] / self._slope[-1])
        return -np.cumsum(gains[::-1])[::-1]

    def integrand(self, log_u: Array) -> Array:
        """With ψ = ∫ P' d(log u), the generator is f = ψ - P/u; it is taken times u where u < 1."""
        piece, beyond, start, slope = self._locate(log_u)
        below, above = np.minimum(log_u, 0), np.maximum(log_u, 0)
        bend = _between_powers(slope, 0, beyond, below) - _between_powers(slope, -1, beyond, below)
        values = self._variation[piece] * np.exp(below) - self._centred[piece] * np.exp(-above) + start * bend
        return np.where(np.isnan(values), np.inf, values)


def _between_powers(a: Array, b: float, x: Array, shift: Array | float = 0.0) -> Array:
    """exp(shift) (exp(a x) - exp(b x)) / (a - b), without cancellation or needless overflow."""
    gap = np.maximum(np.abs((a - b) * x), 1e-300)
    return np.exp(np.maximum(a * x, b * x) + shift) * x * (-np.expm1(-gap) / gap)


def _knot_to_knot(values: Array, slopes: Array) -> Array:
    """Integrals in log u of the powers that have these values and slopes at the knots."""
    below, above = (values * _between_powers(slopes, 0, np.array(side / PER_UNIT)) for side in (-0.5, 0.5))
    return above[:-1] - below[1:]


def _sum_from_middle(gains: Array) -> Array:
    return np.r_[-np.cumsum(gains[MIDDLE - 1 :: -1])[::-1], 0, np.cumsum(gains[MIDDLE:])]


def _tidy(exponent: float, slack: float) -> float:
    """The nearest multiple of 1/2, if `exponent` is within `slack` of it."""
    nearest = round(2 * exponent) / 2
    return nearest if abs(exponent - nearest) < slack else exponent


@np.errstate(over="ignore")
def from_generator(f: Generator) -> Divergence:
    """The divergence of `f`; an `Alpha` if that is what `f` spells out."""
    offset, diffusivity, noise = _measure(f)
    _check(diffusivity, noise)
    sure = diffusivity > 1e3 * noise
    knots, measured = LOG_U[sure], np.log(diffusivity[sure])

    slope, level = np.polyfit(knots, measured, 1, w=(diffusivity / noise)[sure])
    line = np.exp(np.clip(level + slope * LOG_U, -600, 600))
    if not (np.abs(diffusivity - line) > 1e-8 * line + noise).any():
        return Alpha(round(slope + 1, 9), float(f"{np.exp(level):.10g}"), offset)

    guess = np.interp(LOG_U, knots, measured)
    for end, inner in ((0, min(PER_UNIT, len(knots) - 1)), (-1, -min(PER_UNIT + 1, len(knots)))):
        slope = _tidy((measured[end] - measured[inner]) / (knots[end] - knots[inner]), 1e-3)
        outside = knots[0] > LOG_U if end == 0 else knots[-1] < LOG_U
        guess[outside] += slope * (LOG_U[outside] - knots[end])
    # Where f turns straight, the guess must give way to the measured zero.
    guess = np.fmin(guess, np.log(np.abs(diffusivity) + noise))
    return Tabulated(np.clip(guess, -600, 600), offset)


def _measure(f: Generator) -> tuple[float, Array, Array]:
    """f(1), then r² f''(r) on the knots and a bound on its round-off; NaN where f overflows."""
    log_u = np.r_[LOG_U[0] - np.array([2, 1]) / PER_UNIT, LOG_U, LOG_U[-1] + np.array([1, 2]) / PER_UNIT]
    r = np.exp(-log_u)
    with np.errstate(all="ignore"):
        values = _evaluate(f, r)
        faults = np.flatnonzero(~np.isfinite(values) & (np.abs(log_u) < 2) | np.isnan(values) & (np.abs(log_u) < 6))
        if len(faults):
            at = faults[np.argmin(np.abs(log_u[faults]))]
            raise InputError(f"f is {values[at]} at r = {r[at]:.4g}; it must be finite and convex for every r > 0")

        def bend(reach: int) -> Array:
            """The second divided difference, which is never negative for a convex f."""
            up, down = np.expm1(reach / PER_UNIT), np.expm1(-reach / PER_UNIT)
            here, larger, smaller = (np.roll(values, shift)[2:-2] for shift in (0, reach, -reach))
            return 2 * ((larger - here) / up - (smaller - here) / down) / (up - down)

        near, wide = bend(1), bend(2)
        diffusivity = np.where(np.abs(near - wide) < 0.02 * near, (4 * near - wide) / 3, near)
        scale = np.abs(values[np.abs(log_u) < 1]).max()
        terms = (np.abs(values) + scale * (1 + r)) * (1 + np.abs(log_u))
        noise = 16 * np.finfo(float).eps * PER_UNIT**2 * terms[2:-2] + 1e-300
    return float(values[MIDDLE + 2]), np.where(np.isfinite(diffusivity), diffusivity, np.nan), noise


def _evaluate(f: Generator, r: Array) -> Array:
    try:
        return np.broadcast_to(np.asarray(f(r), dtype=float), r.shape)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"f must take a NumPy array of r and return one (use np.log, not math.log): {error}") from None


def _check(diffusivity: Array, noise: Array) -> None:
    def nearest(faults: NDArray[np.bool_]) -> str:
        return f"r = {np.exp(-LOG_U[faults][np.argmin(np.abs(LOG_U[faults]))]):.3g}"

    if (concave := diffusivity < -100 * noise).any():
        raise InputError(f"f is not convex: it bends downward at {nearest(concave)}. Check its sign, as in -log(r)")
    sure = diffusivity > 1e3 * noise
    around = np.maximum(np.roll(diffusivity, 2), np.roll(diffusivity, -2))
    if (kinks := sure & (diffusivity > 5 * around) & (np.abs(LOG_U) < LOG_U[-3])).any():
        raise InputError(
            f"f has a corner at {nearest(kinks)}, as total variation has, so it has no Wasserstein flow. "
            "Round the corner, as in sqrt((r - 1)^2 + 0.01)"
        )
    if sure.sum() < 8:
        raise InputError("f is a straight line, so nothing would move; give a strictly convex f, such as r*log(r)")
