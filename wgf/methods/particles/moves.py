"""The steps of dX = grad log p dτ + √2 dW, on states as `Target` lays them out.

A wall is a mirror: the particle moves freely in the even extension of the target, and is folded back into the box.
`box` has the low end, the high end and whether it is periodic for each axis; `noise` is standard normal.
"""

import numpy as np

from wgf.methods.particles.noise import Noise
from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, kernel


@inline
def _drift(slope: float, longest: float, step: float) -> float:
    drift = slope * (longest if longest < step else step)
    return drift if abs(drift) < np.inf else 0.0


@inline
def _fold(x: float, low: float, high: float, periodic: float) -> tuple[float, float]:
    """The image of x in the box, and -1 if that is a mirror image, else 1."""
    period = (high - low) * (2 - periodic)
    x -= period * np.floor((x - low) * (1 / period))
    mirrored = (x > high) & (periodic == 0)
    return min(max(2 * high - x if mirrored else x, low), high), -1.0 if mirrored else 1.0


@kernel
def euler(state: Array, noise: Noise, step: float, box: Array) -> None:
    """An Euler-Maruyama step, which leaves the other rows out of date."""
    spread, longest = np.sqrt(2 * step), state[-1]
    for axis in range(len(box)):
        low, high, periodic = box[axis, 0], box[axis, 1], box[axis, 2]
        x, slope, kick = state[axis], state[axis - len(box) - 2], noise[axis]
        for i in range(len(x)):
            x[i] = _fold(x[i] + _drift(slope[i], longest[i], step) + spread * kick[i], low, high, periodic)[0]


@kernel
def propose(state: Array, trial: Array, moves: Array, noise: Noise, step: float, box: Array) -> None:
    """Put an Euler-Maruyama step in `trial`. `moves` gets the unfolded displacements, then the mirror signs."""
    spread, longest = np.sqrt(2 * step), state[-1]
    for axis in range(len(box)):
        low, high, periodic = box[axis, 0], box[axis, 1], box[axis, 2]
        x, slope, kick = state[axis], state[axis - len(box) - 2], noise[axis]
        y, move, mirror = trial[axis], moves[axis], moves[len(box) + axis]
        for i in range(len(x)):
            move[i] = _drift(slope[i], longest[i], step) + spread * kick[i]
        for i in range(len(x)):
            y[i], mirror[i] = _fold(x[i] + move[i], low, high, periodic)


@kernel
def correct(state: Array, trial: Array, moves: Array, noise: Noise, step: float, box: Array) -> None:
    """Heun's step, with the mean of the drifts here and at the proposal. It leaves the other rows out of date."""
    spread, longest = np.sqrt(2 * step), trial[-1]
    for axis in range(len(box)):
        low, high, periodic = box[axis, 0], box[axis, 1], box[axis, 2]
        x, slope, kick = state[axis], trial[axis - len(box) - 2], noise[axis]
        move, mirror = moves[axis], moves[len(box) + axis]
        for i in range(len(x)):
            second = mirror[i] * _drift(slope[i], longest[i], step) + spread * kick[i]
            x[i] = _fold(x[i] + (move[i] + second) / 2, low, high, periodic)[0]


@kernel
def metropolis(state: Array, trial: Array, moves: Array, noise: Noise, margin: Noise, step: float, count: int) -> int:
    """Take the proposals that pass the test, and tell how many of the first `count` did. `margin` is exponential."""
    ndim, size = noise.shape
    here, there, longest, odds = state[-2], trial[-2], trial[-1], np.empty(size)
    for i in range(size):
        odds[i] = there[i] - here[i] + margin[i]
    for axis in range(ndim):
        slope, kick, move, mirror = trial[axis - ndim - 2], noise[axis], moves[axis], moves[ndim + axis]
        for i in range(size):
            back = move[i] + mirror[i] * _drift(slope[i], longest[i], step)
            odds[i] += 0.5 * kick[i] * kick[i] - back * back * (0.25 / step)
    for row in range(len(state)):
        old, new = state[row], trial[row]
        for i in range(size):
            kept, taken = old[i], new[i]
            old[i] = taken if odds[i] > 0 else kept
    accepted = 0
    for i in range(count):
        accepted += odds[i] > 0
    return accepted
