"""The cell-by-cell half of Newton's method: from a change of the pressure S to new masses q.

A cell's own part of its equation is q + τ outflow S(q). That is the variable to move in a straight line: it is
q where the cell is slow and S where it is stiff. Neither of those works for every cell of one grid.
"""

import math
from typing import NamedTuple

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, kernel, reduction
from wgf.problem.divergences import TINY, Divergence

ROUND_OFF = 1e-13  # of S, which passes through log u
STIFF = 30  # a cell that exchanges its mass this many times in a step just follows its neighbours


class Defects(NamedTuple):
    """Sums over cells of how far an iterate is from solving the step."""

    mass: float  # a bound on the L1 error of q
    lost: float  # the part of it that does not conserve mass
    pressure: float  # the like for S
    scale: float  # Σ|S|


@reduction
def update(
    q: Array, s: Array, slope: Array, outflow: Array, tau: float, exponent: Array, change: Array, linear_q: Array
) -> tuple[Array, Array]:
    """Apply a `change` of S to q, taking the cell's own variable as the power of q that bends alike.

    Sets `linear_q` to the masses of the linear equations. Returns their S, and a ceiling on the new S.
    """
    linear_s, ceiling, series = s + change, np.empty(len(q)), np.empty(len(q))
    for i in range(len(q)):
        gain, a, relative = _move(q[i], slope[i], tau * outflow[i], exponent[i], change[i])
        bent = q[i] + gain * (1 + (1 - a) / 2 * relative * (1 + (1 - 2 * a) * (1 / 3) * relative))
        linear_q[i], series[i] = q[i] + gain, bent if abs(relative) * max(abs(a), 1.0) < 0.1 else -1.0
    for i in range(len(q)):
        if series[i] >= 0:
            q[i], ceiling[i] = series[i], np.inf
            continue
        gain, a, relative = _move(q[i], slope[i], tau * outflow[i], exponent[i], change[i])
        # Both terms of the cell's variable grow with q, so neither can take more than the whole change.
        whole = abs(gain) * (1 + tau * outflow[i] * slope[i])
        ceiling[i] = abs(s[i]) + whole / (tau * outflow[i])
        if abs(1 - a) < 1e-9:
            q[i] = min(max(linear_q[i], 0.01 * q[i]), 2.0)
        else:
            growth = np.log1p(max(a * relative, -0.99)) / a if abs(a) > 1e-9 else relative
            q[i] = min(max(max(q[i], TINY) * np.exp(max(growth, -10.0)), q[i] - whole), q[i] + whole, 2.0)
    return linear_s, ceiling


@inline
def _move(q: float, slope: float, exchange: float, exponent: float, change: float) -> tuple[float, float, float]:
    """The linear gain of q, the power of q that the cell's variable is like, and the gain relative to q."""
    gain, stiffness = change / slope, exchange * slope
    return gain, (1 + stiffness * exponent) / (1 + stiffness), gain / max(q, TINY)


@kernel
def rein_in(q: Array, s: Array, exponent: Array, ceiling: Array) -> bool:
    """Lower q where S has shot far past its ceiling, as it does when a front enters a cell. Was there any?"""
    found = False
    for i in range(len(q)):
        if s[i] > 4 * ceiling[i] and exponent[i] > 1:
            q[i] *= (ceiling[i] / s[i]) ** (1 / exponent[i])
            found = True
    return found


@reduction
def defects(
    q: Array, s: Array, slope: Array, outflow: Array, tau: float, change: Array, linear_q: Array, linear_s: Array
) -> tuple[float, float, float, float]:
    """The `Defects`. The linear values solve the step exactly, and the step contracts in L1: hence the bound.

    The linear masses are also the better answer, as they lose no mass. Where they are negative, or would upset
    a stiff cell, they are set to q.
    """
    mass = lost = pressure = scale = 0.0
    for i in range(len(q)):
        own, linear, exchange = q[i], linear_q[i], tau * outflow[i]
        gap = max(abs(own - linear) - ROUND_OFF * own, 0.0)
        missed = max(abs(s[i] - linear_s[i]) - ROUND_OFF * abs(s[i]), 0.0)
        usable = (linear > 0.5 * own) & (exchange * slope[i] < STIFF)
        linear_q[i] = linear if usable else own
        mass += gap + missed * min(2 * exchange, 1 / slope[i])
        lost += 0.0 if usable else gap
        # The linear solve may have missed a little of its change, unseen, in cells that hold no mass.
        pressure += missed + (gap * slope[i] if usable else 0.0) + 0.02 * abs(change[i])
        scale += abs(s[i])
    return mass, lost, pressure, scale


@kernel
def break_cycles(q: Array, before: Array, earlier: Array) -> None:
    """A cell that has swung most of the way back has its solution between its last two values, at a kink of a flux."""
    for i in range(len(q)):
        swing = before[i] - earlier[i]
        if (before[i] - q[i]) * np.sign(swing) > 0.6 * abs(swing) > 0:
            q[i] = np.sqrt(max(before[i], 1e-3 * earlier[i])) * np.sqrt(max(earlier[i], 1e-3 * before[i]))


@kernel
def temper(guess: Array, latest: Array, slope: Array, outflow: Array, tau: float) -> None:
    """Keep an extrapolated guess near the latest masses. In a stiff cell its noise would grow from step to step."""
    for i in range(len(guess)):
        stiff = tau * outflow[i] * slope[i] > STIFF
        guess[i] = min(max(guess[i], 0.7 * latest[i]), 1.5 * latest[i]) if stiff else max(guess[i], 0.2 * latest[i])


def soften(guess: Array, divergence: Divergence, log_target: Array, ticks: float) -> None:
    """The guess for a first step of this length. Very stiff cells come to terms with their neighbours at once."""
    low, high = divergence.slower_than(max(math.log(1e6 / (ticks * divergence.curvature)), 5))
    for bound, limit in ((low, np.maximum), (high, np.minimum)):
        if math.isfinite(bound):
            limit(guess, np.exp(np.minimum(log_target + bound, 1)), out=guess)


def time_to_lose(q: Array, loss: Array, part: float) -> float:
    """In how long the cells lose about this part of all mass, not counting what lasts only an instant."""
    time = part / max(float(loss.sum()), 1e-200)
    while time < 1e100 and np.minimum(100 * time * loss, q).sum() < part:
        time *= 100
    return time
