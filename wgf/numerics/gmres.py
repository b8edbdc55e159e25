"""GMRES for an operator that has been preconditioned and scaled, so that its residual is like its error.

SciPy's checks its answer by one more product, which is a large part of a solve that takes three or four.
"""

import math
from collections.abc import Callable

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.vectors import combine, project


def gmres(operator: Callable[[Array], Array], rhs: Array, reduction: float, most: int) -> tuple[Array, int]:
    """The flat x that cuts the residual by `reduction`, or by what `most` products can; and their number."""
    scale = float(np.abs(rhs).max())
    if not 0 < scale < np.inf:
        return rhs, 0
    basis, triangle = np.empty((most + 1, rhs.size)), np.zeros((most, most))
    np.divide(rhs, scale, out=basis[0])
    targets = [scale * _normalise(basis[0])]
    turns: list[tuple[float, float]] = []
    while len(turns) < most and abs(targets[-1]) > reduction * math.hypot(*targets):
        m = len(turns) + 1
        basis[m] = operator(basis[m - 1])
        overlap = project(basis[:m], basis[m])
        combine(np.append(-overlap, 1), basis, basis[m])
        column = [*overlap.tolist(), _normalise(basis[m])]
        for k, (cosine, sine) in enumerate(turns):
            column[k : k + 2] = cosine * column[k] + sine * column[k + 1], cosine * column[k + 1] - sine * column[k]
        pivot = math.hypot(*column[-2:]) or math.nan
        turns.append((column[-2] / pivot, column[-1] / pivot))
        triangle[:m, m - 1] = *column[:-2], pivot
        targets[-1:] = turns[-1][0] * targets[-1], -turns[-1][1] * targets[-1]
    weights, x = np.array(targets[:-1]), np.empty(rhs.size)
    for k in reversed(range(len(turns))):
        weights[k] /= triangle[k, k]
        weights[:k] -= weights[k] * triangle[:k, k]
    combine(weights, basis, x)
    return x, len(turns)


def _normalise(vector: Array) -> float:
    length = math.sqrt(project(vector[None], vector)[0])
    vector *= 1 / (length or 1)
    return length
