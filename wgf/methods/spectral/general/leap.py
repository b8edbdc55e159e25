"""A linear flow on few nodes, over a long time: the exponential of its matrix, by scaling and squaring.

Steps would have to follow every turn of a density that goes round and round until it is spread out.
"""

import math

import numpy as np
from scipy.linalg import expm

from wgf.methods.spectral.general.transport import Transport
from wgf.numerics.arrays import Array

MOST_NODES = 600


@np.errstate(all="ignore")
def leap(transport: Transport, q: Array, span: float) -> Array:
    """The density a `span` of time later, in a closed box."""
    state, weights = transport.law.state(q), transport.law.space.weights.ravel()
    matrix = np.array([transport.response(state, unit.reshape(q.shape)).ravel() for unit in np.eye(q.size)])
    squarings = max(math.ceil(math.log2(span * np.abs(matrix).sum(1).max() + 1)), 0)
    propagator = expm(matrix * (span / 2.0**squarings))
    for _ in range(squarings):
        propagator = propagator @ propagator
        propagator *= (weights / (propagator @ weights))[:, None]  # each squaring would double the mass's round-off
    return (q.ravel() @ propagator).reshape(q.shape)
