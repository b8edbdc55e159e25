"""From counts of particles to the coefficient of a nonlinear diffusion."""

import math

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel
from wgf.problem.discrete.faces import Faces, Indices
from wgf.problem.divergences import TINY
from wgf.problem.energy import FDivergence

WIDEST = {1: 12, 2: 4}  # cells
STIFF = 0.25  # a pressure that bends like a lower power of u is mostly a constant


class Kernel:
    """Nearly a Gaussian of the deviations `widths`: a short run of the heat equation, which passes no obstacle."""

    def __init__(self, faces: Faces, widths: Array) -> None:
        grid = faces.grid
        cells = np.array([axis.width for axis in grid.axes])
        variances = (widths / cells).clip(0.7, WIDEST[grid.ndim]) ** 2
        self.widths = cells * np.sqrt(variances)
        self._faces, self._passes = faces, math.ceil(1.5 * variances.sum())
        self._shares = np.repeat(variances / (2 * self._passes), [part.stop - part.start for part in faces.by_axis])

    def __call__(self, values: Array) -> Array:
        return _spread(values.flatten(), self._faces.low, self._faces.high, self._shares, self._passes).reshape(
            values.shape
        )


def thin_exponent(term: FDivergence) -> float:
    """The a for which the pressure bends like u^a where u is small."""
    return float(np.min(term.divergence.pressure(np.array([max(-7, term.divergence.span[0])])).exponent))


def pressure_ratio(
    term: FDivergence, q: Array, p: Array, counts: Array, count: int, closed: bool
) -> tuple[Array, Array]:
    """R = P(u)/u, and |P' - R|, the diffusivity that comes from R's answer to a change of q.

    q and p are smoothed alike, so the target stays at rest. Fast diffusion has no bound as u falls to 0, so it is
    followed only down to a u that leaves out less mass than the sampling noise. In a `closed` box a constant in P
    moves no mass, so a stiff P is taken from 0 there. R is also held to what all but as few of the particles have.
    """
    divergence, rare = term.divergence, 1 / math.sqrt(max(count, 1000))
    log_u = (np.log(q + TINY) - np.log(p + TINY)).clip(*divergence.span)
    least = np.array([max(math.log(rare), divergence.span[0])])
    if shifted := closed and thin_exponent(term) < STIFF:
        least = np.maximum(least, _quantile(log_u, p, rare) - 1)
    if not divergence.degenerate:
        log_u = np.maximum(log_u, least)
    ratio, diffusivity, _ = divergence.pressure(log_u)
    if shifted:
        ratio = np.maximum(ratio - divergence.pressure(least).ratio * np.exp(least - log_u), 0)
    most = 2 * _quantile(ratio, counts, 1 - rare / 4)
    held = np.minimum(most / (ratio + TINY), 1)
    return term.scale * held * ratio, term.scale * held * abs(diffusivity - ratio)


def _quantile(values: Array, weights: Array, share: float) -> float:
    values, weights = values[weights > 0], weights[weights > 0]
    order = values.argsort()
    below = weights[order].cumsum()
    return float(values[order[np.searchsorted(below, share * below[-1])]]) if len(order) else 0.0


@kernel
def _spread(values: Array, low: Indices, high: Indices, shares: Array, passes: int) -> Array:
    for _ in range(passes):
        before = values.copy()
        for k in range(len(low)):
            moved = shares[k] * (before[low[k]] - before[high[k]])
            values[low[k]] -= moved
            values[high[k]] += moved
    return values
