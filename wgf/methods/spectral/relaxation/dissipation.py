"""The dissipation ∫ q |grad δF/δq|², in the flow's own units."""

import numpy as np

from wgf.methods.spectral.relaxation.flow import Flow
from wgf.numerics.arrays import Array
from wgf.problem.divergences import Divergence

STEP = 2.0**-16  # of the nodes' spacing, where a central difference and its round-off err alike


def of_series(flow: Flow, q: Array, tolerance: float) -> float:
    """As ∫ |current|²/q, without dividing by a q that is below its own error, which shows where it dips below 0."""
    gap = q - flow.target
    noise = max(tolerance * float(np.abs(gap).mean()), -10 * q.min(), *flow.space.tail(gap), 1e-200)
    with np.errstate(over="ignore", invalid="ignore"):
        total = float((flow.space.weights * flow.current_squared(q) / np.maximum(q, noise)).sum())
    return total if total < np.inf else np.inf


@np.errstate(all="ignore")
def of_start(flow: Flow) -> float:
    """As ∫ q (P'(u) grad log u)², node by node: the start's tails are exact, and far below the error of any series."""
    space, total = flow.space, 0.0
    for index, (basis, axis, scale) in enumerate(zip(space.bases, space.grid.axes, flow.scales, strict=True)):
        positions = list(space.positions)
        sides = positions[index] + np.outer([-1, 1], STEP * axis.length * basis.weights)
        positions[index] = sides.ravel()
        (q_below, q_above), (p_below, p_above) = (
            np.split(space.evaluate(function, positions).swapaxes(index, -1), 2, -1)
            for function in (flow.start_function, flow.target_function)
        )
        log_q, log_p, weights = (a.swapaxes(index, -1) for a in (flow.log_start, flow.log_target, space.weights))
        change = q_above - q_below - (p_above - p_below)
        if (zeros := q_below + q_above - 2 * log_q > 1).any():
            # At a zero q is like x², and the integrand like x^(4a - 4) for P like u^a. Its limit is taken a step away.
            if np.min(flow.divergence.at(np.zeros(1), np.zeros(1)).exponent) <= 0.75:
                return np.inf
            log_q, change = np.where(zeros, (q_below + q_above) / 2, log_q), np.where(zeros, 4, change)
        slope = change * (axis.length / np.maximum(sides[1] - sides[0], np.spacing(np.abs(sides[1]))))
        terms = weights * slope**2 * np.exp(log_q + 2 * _log_diffusivity(flow.divergence, log_q - log_p))
        total += scale * float(terms.sum(where=np.isfinite(change) & (np.abs(terms) > 0)))
    return total


def _log_diffusivity(f: Divergence, log_u: Array) -> Array | float:
    """log P'(u), continued as a power of u beyond the range in which P' itself can be held."""
    if f.linear:
        return float(np.log(f.curvature))
    held = log_u.clip(*f.span)
    _, diffusivity, exponent = f.pressure(held)
    return np.log(diffusivity) + (exponent - 1) * (log_u - held)
