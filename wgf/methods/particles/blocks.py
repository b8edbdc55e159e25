"""The particles in blocks, each of which one thread moves with a random stream of its own."""

import numpy as np

from wgf.methods.particles.target.interpreter import LANES
from wgf.numerics.arrays import Array

BLOCK = 2**14  # particles that share a random stream, and stay in a core's cache for a batch of steps


def blocks_of(points: Array) -> list[Array]:
    """Nearly equal runs of whole lanes, and an even number of them, which two threads share fairly."""
    groups = -(-len(points) // LANES)
    count = 2 * -(-len(points) // (2 * BLOCK)) if len(points) > BLOCK else 1
    return np.split(points, [LANES * (groups * k // count) for k in range(1, count)])
