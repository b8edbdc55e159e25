"""The steepest direction in a norm, free or along its unit sphere."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from wgf.descent.norms import Array, Norm, PNorm, as_norm, finite_array
from wgf.errors import InputError

EPSILON = float(np.finfo(float).eps)


def direction(g: ArrayLike, norm: float | str = 2, sphere: ArrayLike | None = None) -> Array:
    """The d of unit `norm` that minimises <g, d>; 0 if no direction descends.

    `norm` is a p from 1 to np.inf, or "spectral" for a matrix. With `sphere=w`, a point of norm 1, d is also
    tangent to the unit sphere there: <w^[p-1], d> = 0, where a^[s] is sign(a) |a|^s.
    """
    g = finite_array(g, "g")
    measure = as_norm(norm, g.shape)
    if sphere is None:
        return -measure.ascent(g)
    w = finite_array(sphere, "sphere", g.shape)
    if abs((length := measure(w)) - 1) > 1e-6:
        raise InputError(f"the point has norm {length:.7g}, not 1; divide it by that", "sphere")
    return tangent(g, measure, w)


def tangent(g: Array, norm: Norm, w: Array) -> Array:
    if not (largest := max(g.max(), -g.min())):
        return np.zeros_like(g)
    g = g / largest
    if norm == PNorm(2):
        return _normalised(-project(g, w), 30 * EPSILON * np.linalg.norm(g))
    normal = norm.normal(w)
    if norm == PNorm(np.inf):  # only the coordinates that tie for the largest are bound
        bound, d = normal != 0, -np.sign(g)
        d[bound] = _balanced(g[bound], norm, normal[bound])
        return d
    d = _balanced(g, norm, normal)
    # The normal itself is only known to p times the round-off of w.
    if -np.vdot(g, d) <= 30 * EPSILON * (norm.p if isinstance(norm, PNorm) else len(g)) * norm.dual(g):
        return np.zeros_like(g)
    return d / norm(d)


def project(g: Array, w: Array) -> Array:
    """The part of g at right angles to w. A second pass keeps that true when little is left."""
    square = np.vdot(w, w)
    for _ in range(2):
        g = -np.vdot(w, g) / square * w + g
    return g


def _normalised(d: Array, noise: float) -> Array:
    length = np.linalg.norm(d)
    return np.divide(d, length, out=d) if length > noise else np.zeros_like(d)


def _balanced(g: Array, norm: Norm, normal: Array) -> Array:
    """The descent of g + λ normal, at the λ that makes it tangent.

    Its slope along the normal is the derivative of the convex |g + λ normal| in the dual norm, so it is monotone.
    It may jump, or be too steep for any float to hit 0, so the directions on either side of the root are mixed.
    """
    sides: dict[bool, tuple[float, Array]] = {}

    def slope(multiplier: float) -> float:
        d = norm.ascent(g + multiplier * normal)
        value = float(np.vdot(normal, d))
        sides[value > 0] = value, d
        return value

    reach = 2.5 * norm.dual(g) / norm.dual(normal) or 1.0
    brentq(slope, -reach, reach, xtol=EPSILON * reach / 8, rtol=4 * EPSILON, maxiter=500)
    (below, first), (above, second) = sides[False], sides[True]
    return (below * second - above * first) / (above - below)
