"""The f-divergences, each as a few functions of l = log u, where u = q/p.

The flow of D_f(p‖q) = ∫ q f(p/q) is dq/dt = div(p grad P(u)), with the pressure P(u) = -f'(1/u) + constant.
Everything takes log u, because p underflows in ordinary boxes while log p does not.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import reduction

# The diffusivity is held within exp(±200) of its value at the target. That is "at once" and "never" on any
# time scale, and it leaves room for products with rates, steps and densities.
LOG_DIFFUSIVITY_LIMIT = 200.0
FAR = 1e9  # stands for an infinite log u
TINY = 1e-290  # stands for a density of 0
_SIZES = np.geomspace(1e-3, FAR, 500)


class Pressure(NamedTuple):
    """P near one value of u. The constant in P makes P(0) = 0 wherever P(0) is finite."""

    ratio: Array  # P(u)/u, so that p P(u) = q * ratio needs no p
    diffusivity: Array  # P'(u)
    exponent: Array | float  # 1 + u P''/P': the a for which P bends like u^a


class Divergence(ABC):
    """A convex generator f, shifted by a linear term so that f(1) = f'(1) = 0."""

    law: str  # P(u) as text
    linear = False  # is P proportional to u?
    offset = 0.0  # f(1) before the shift

    @abstractmethod
    def pressure(self, log_u: Array) -> Pressure: ...

    @abstractmethod
    def integrand(self, log_u: Array) -> Array:
        """q f(p/q) over the greater of p and q, which overflows only where the divergence does."""

    @abstractmethod
    def variation(self, log_u: Array) -> Array:
        """δF/δq = f - r f', up to a constant that is 0 where it levels off. Its slope in log u is the diffusivity."""

    def log_ratio(self, variation: Array) -> Array:
        """The inverse of `variation`, within the `span`: from a table, and then by Newton's method."""
        log_u = np.interp(variation, *self._inverse)
        for _ in range(3):
            slack = 0.02 * (1 + np.abs(log_u))
            log_u += ((variation - self.variation(log_u)) / self.pressure(log_u).diffusivity).clip(-slack, slack)
            log_u.clip(*self.span, out=log_u)
        return log_u

    @cached_property
    def _inverse(self) -> tuple[Array, Array]:
        low, high = np.arcsinh(self.span)
        log_u = np.sinh(np.linspace(low, high, 8001))
        return self.variation(log_u), log_u

    @cached_property
    def curvature(self) -> float:
        """f''(1), the speed of the flow near the target."""
        return float(self.pressure(np.zeros(1)).diffusivity[0])

    @property
    def flat(self) -> bool:
        """Is f''(1) zero, as far as a table of f can tell?"""
        return bool(self.curvature < 1e-3 * self.pressure(np.array([-0.5, 0.5])).diffusivity.min())

    @cached_property
    def degenerate(self) -> bool:
        """Does diffusion die away with u, so that the density has fronts?"""
        return bool(self.pressure(np.array([max(-40, self.span[0])])).diffusivity[0] < 1e-8 * self.curvature)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The range of log u in which `pressure` may be called."""
        low, high = _range_within(LOG_DIFFUSIVITY_LIMIT, np.abs(self._log_speeds))
        return max(low, -FAR), min(high, FAR)

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The range of log u just after the start: beyond it diffusion fills or drains a cell at once."""
        return self.slower_than(LOG_DIFFUSIVITY_LIMIT)

    def slower_than(self, log_speed: float) -> tuple[float, float]:
        """The range of log u in which the diffusivity is within exp(log_speed) times that at the target."""
        return _range_within(log_speed, self._log_speeds)

    @cached_property
    def _log_speeds(self) -> Array:
        with np.errstate(all="ignore"):
            diffusivity = self.pressure(np.array([-_SIZES, _SIZES])).diffusivity
            return np.log(diffusivity / self.curvature)

    def at(self, q: Array, log_p: Array) -> Pressure:
        """The pressure of a density. It and its slope are finite even where q or p is 0."""
        log_u = np.log(q + TINY)
        log_u -= log_p
        return self.pressure(log_u.clip(*self.span, out=log_u))

    @cached_property
    def limits(self) -> list[float]:
        """The integrand where q = 0 and where p = 0."""
        with np.errstate(all="ignore"):
            near, far = self.integrand(np.array([[-FAR, FAR], [-2 * FAR, 2 * FAR]]))
            return np.where(far < 1.01 * near, far, np.inf).tolist()

    def between(self, q: Array, p: Array, log_p: Array) -> float:
        """Σ q f(p/q), which may be infinite."""
        with np.errstate(all="ignore"):
            log_u = np.log(q + 1e-305) - log_p  # the log of 0 is slow
            values = self.integrand(log_u.clip(-FAR, FAR))
        return _total(values, log_u, q, p, self.curvature, *self.limits)


@reduction
def _total(values: Array, log_u: Array, q: Array, p: Array, curvature: float, no_q: float, no_p: float) -> float:
    total = 0.0
    for i in range(len(q)):
        value, size, greater = values[i], abs(log_u[i]), max(p[i], q[i])
        # The closed forms cancel near u = 1, where the series is good to 1e-6 of its value.
        value = curvature / 2 * size * size if size < 1e-6 else value
        value = no_q if q[i] == 0 else no_p if size == np.inf else value
        # Where both densities are about to underflow, their ratio means nothing.
        total += greater * value if greater > 1e-200 else 0.0
    return total


def _range_within(limit: float, values: Array) -> tuple[float, float]:
    """The range of log u around 0 in which `values`, given at ∓`_SIZES`, do not pass `limit`."""
    low, high = (_SIZES[max(int(np.argmax(side)) - 1, 0)] if side.any() else np.inf for side in values > limit)
    return -float(low), float(high)


def box_cox(log_u: Array, a: float) -> Array:
    """(u^a - 1)/a, and log u at a = 0."""
    return np.expm1(a * log_u) * (1 / a) if a else log_u


class Alpha(Divergence):
    """f(r) = scale (r^(1-a) - (1 - a) r - a) / (a (a - 1)), with P(u) = scale u^a / a."""

    def __init__(self, a: float, scale: float = 1.0, offset: float = 0.0) -> None:
        self.a, self.scale, self.offset, self.linear = a, scale, offset, a == 1
        factor, shape = (scale / a, "u" if a == 1 else f"u^{a:g}") if a else (scale, "log u")
        self.law = shape if factor == 1 else f"{factor:.6g} {shape}"

    def pressure(self, log_u: Array) -> Pressure:
        diffusivity = self.scale * np.exp((self.a - 1) * log_u)
        # Near a = 0 the constant 1/a would swamp the pressure, so P(1) = 0 takes the place of P(0) = 0.
        ratio = diffusivity * (1 / self.a) if abs(self.a) > 1e-3 else diffusivity * box_cox(log_u, -self.a)
        return Pressure(ratio, diffusivity, self.a)

    def variation(self, log_u: Array) -> Array:
        power = self.a - 1
        return self.scale * (np.exp(power * log_u) / power if abs(power) > 0.05 else box_cox(log_u, power))

    def log_ratio(self, variation: Array) -> Array:
        power = self.a - 1
        scaled = variation * ((power or 1) / self.scale)
        with np.errstate(divide="ignore"):
            log = (
                np.log(np.maximum(scaled, 0))
                if abs(power) > 0.05
                else np.log1p(np.maximum(scaled, -1))
                if power
                else scaled
            )
        return (log / (power or 1)).clip(*self.span)

    def integrand(self, log_u: Array) -> Array:
        # Swapping p and q swaps a and 1 - a, so one formula in the lesser over the greater serves both sides.
        log_ratio = -np.abs(log_u)
        linear = np.expm1(log_ratio)

        def side(a: float) -> Array:
            if abs(a - 1) > 0.25:
                return (box_cox(log_ratio, a) - linear) * (self.scale / (a - 1))
            return (np.exp(min(a, 1) * log_ratio) * box_cox(log_ratio, abs(a - 1)) - linear) * (self.scale / a)

        if min(abs(self.a), abs(self.a - 1)) <= 0.25:
            return np.where(log_u < 0, side(self.a), side(1 - self.a))
        a = np.where(log_u < 0, self.a, 1 - self.a)
        return (np.expm1(a * log_ratio) - a * linear) * (self.scale / (self.a * (self.a - 1)))


class Jeffreys(Divergence):
    """f(r) = (r - 1) log r, with P(u) = u + log u."""

    law = "u + log u"

    def pressure(self, log_u: Array) -> Pressure:
        r = np.exp(-log_u)
        diffusivity = 1 + r
        return Pressure(1 + r * log_u, diffusivity, 1 / diffusivity)

    def variation(self, log_u: Array) -> Array:
        return log_u - np.exp(-log_u)

    def integrand(self, log_u: Array) -> Array:
        log_ratio = -np.abs(log_u)
        return log_ratio * np.expm1(log_ratio)


class JensenShannon(Divergence):
    """f(r) = (r log r - (r + 1) log((r + 1)/2)) / 2, with P(u) = log(1 + u) / 2."""

    law = "log(1 + u) / 2"

    def pressure(self, log_u: Array) -> Pressure:
        u = np.exp(np.maximum(log_u, -40))
        exponent = 1 / (1 + u)
        return Pressure(np.log1p(u) / (2 * u), exponent / 2, exponent)

    def variation(self, log_u: Array) -> Array:
        return -np.logaddexp(0, -log_u) / 2

    def integrand(self, log_u: Array) -> Array:
        log_ratio = -np.abs(log_u)
        less = np.expm1(log_ratio)
        return ((1 + less) * log_ratio - (2 + less) * np.log1p(less / 2)) / 2


NAMED: dict[str, Divergence] = {
    "reverse-kl": Alpha(1),
    "forward-kl": Alpha(0),
    "jeffreys": Jeffreys(),
    "hellinger": Alpha(0.5, scale=0.5),
    "jensen-shannon": JensenShannon(),
    "pearson": Alpha(2, scale=2),
    "neyman": Alpha(-1, scale=2),
}
