"""Sums over long flat vectors, each in one pass and without BLAS, whose idle threads spin."""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import reduction
from wgf.numerics.threads import blockwise

_CHUNK = 1024


def combine(weights: Array, stack: Array, out: Array) -> float:
    """out = Σ weights[k] stack[k], which may be one of the rows; returns its L1 norm. Rows of weight 0 are not read."""
    return sum(blockwise(lambda part: _combine(weights, stack, out, part.start, part.stop), out.size))


def project(stack: Array, vector: Array) -> Array:
    """The dot product of `vector` with each row."""
    return np.sum(blockwise(lambda part: _project(stack, vector, part.start, part.stop), vector.size), axis=0)


@reduction
def distance(a: Array, b: Array) -> float:
    """Σ|a - b|."""
    total = 0.0
    for i in range(len(a)):
        total += abs(a[i] - b[i])
    return total


@reduction
def _combine(weights: Array, stack: Array, out: Array, start: int, stop: int) -> float:
    norm, total = 0.0, np.empty(_CHUNK)
    for first in range(start, stop, _CHUNK):
        target = out[first : min(first + _CHUNK, stop)]
        total[:] = 0
        for k, weight in enumerate(weights):
            source = stack[k, first:]
            for i in range(len(target) if weight else 0):
                total[i] += weight * source[i]
        for i in range(len(target)):
            target[i] = total[i]
            norm += abs(total[i])
    return norm


@reduction
def _project(stack: Array, vector: Array, start: int, stop: int) -> Array:
    products, part = np.empty(len(stack)), vector[start:stop]
    for k in range(len(stack)):
        total, row = 0.0, stack[k, start:stop]
        for i in range(len(part)):
            total += row[i] * part[i]
        products[k] = total
    return products
