"""Observed orders: the p in error = C size^p. An order that cannot be had is NaN."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import exprel

from wgf.numerics.arrays import Array

AGREE = 0.15  # two orders that differ by less are the same
WILDEST = 200.0


def of_errors(sizes: Array, errors: Array) -> Array:
    """At each level, from its error and that of the level before."""
    return np.r_[np.nan, np.diff(np.log(errors)) / np.diff(np.log(sizes))]


def of_changes(sizes: Array, changes: Array) -> Array:
    """At each level, from the last two distances between successive levels, which are C (h₀^p - h₁^p) and so on.

    The sizes need not shrink by equal factors, as an odd count of cells cannot be halved.
    """

    def misfit(p: float, a: float, b: float, ratio: float) -> float:
        return float(np.log(a * exprel(p * a) / (b * exprel(-p * b) * ratio)))

    spans, orders = -np.diff(np.log(sizes)), np.full(len(sizes), np.nan)
    for i in range(2, len(sizes)):
        if np.isfinite(ratio := changes[i - 1] / changes[i]):
            orders[i] = brentq(misfit, -WILDEST, WILDEST, (spans[i - 2], spans[i - 1], ratio))
    return orders


def settled(orders: Array, formal: float) -> bool:
    """Is the last order the method's own, or else one that has stopped changing?"""
    *_, first, before, last = np.nan, np.nan, np.nan, *orders[np.isfinite(orders)]
    if abs(last - formal) < AGREE:
        return not abs(before - formal) > 3 * AGREE
    return bool(last > 2 * AGREE and abs(last - before) < AGREE and not abs(last - first) > 2 * AGREE)


def overall(sizes: Array, values: Array, orders: Array, formal: float | None) -> float:
    """The last of the `orders` if they settle or near the formal one. Otherwise the slope that best fits the values."""
    known, shown = orders[np.isfinite(orders)], np.isfinite(values)
    if not known.size:
        return np.nan
    if formal and (settled(orders, formal) or (np.diff(abs(known - formal)) < 0).all()):
        return float(known[-1])
    return float(np.polyfit(np.log(sizes[shown]), np.log(values[shown]), 1)[0])
