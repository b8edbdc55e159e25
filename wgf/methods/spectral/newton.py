"""Newton's update of a density that spans many orders of magnitude."""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import reduction
from wgf.problem.divergences import TINY, Divergence


def signed(f: Divergence) -> bool:
    """Can P be continued through 0 as an odd function?"""
    return bool(f.reach[0] == -np.inf or f.pressure(np.array([-30.0])).ratio[0] > 0)


def bent(q: Array, gain: Array, stiffness: Array, exponent: Array | float, signed: bool) -> Array:
    """Newton's q + gain, moving q + what the step exchanges in a straight line, as the power of q that bends alike."""
    power, new = (1 + stiffness * exponent) / (1 + stiffness), np.empty(q.shape)
    if _slightly_bent(*map(np.ravel, (q, gain, power, new))):
        return new
    old = np.copysign(np.maximum(np.abs(q), TINY), q)
    relative = gain / old
    lean = np.where(np.abs(power) > 1e-9, power, 1e-9) * relative
    flips = (lean < -1) & signed
    growth = np.where(flips, np.log(-1 - lean), np.log1p(np.maximum(lean, -1 if signed else -0.999)))
    growth *= np.where(lean == 0, 0, relative / lean)
    new = np.where(flips, -old, old) * np.exp(growth if signed else np.maximum(growth, -10))
    whole = np.abs(gain) * (1 + stiffness)
    return new.clip(q - whole, q + whole)


@reduction
def _slightly_bent(q: Array, gain: Array, power: Array, new: Array) -> bool:
    """Set `new` by the first two terms of the series, and say whether they are enough everywhere."""
    large = 0
    for i in range(len(q)):
        relative = gain[i] / (q[i] if abs(q[i]) > TINY else TINY)
        new[i] = q[i] + gain[i] * (1 + (1 - power[i]) / 2 * relative)
        large += not abs(relative) * max(abs(power[i]), 1) < 0.01
    return large == 0
