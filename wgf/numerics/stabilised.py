"""Explicit steps far beyond Euler's limit, for du_i/dt = Σ_j rate_ij (u_j^a - u_i^a) with a = 1.5, 2, 2.5, ...

This is the Runge-Kutta-Chebyshev method of van der Houwen and Sommeijer: second order, and with s stages stable for
steps up to about 0.65 s² over the spectral radius. All stages are done in one pass over memory, each a row or two
behind the one before.
"""

import math
from functools import cache

import numpy as np

from wgf.numerics.arrays import Array, Singles
from wgf.numerics.jit import inline, reduction
from wgf.numerics.vectors import combine

DAMPING = 0.5  # every stiff mode loses at least about a third of this in a step
FEWEST = 5  # stages, from which the error hardly depends on their number
START, EULER = 0, 1  # the places that every stage reads; in two more the later stages take turns


def stages_for(stiffness: float) -> int:
    """How many keep a step stable, given its length times the spectral radius."""
    return max(math.ceil(math.sqrt(1 + stiffness / (2 / 3 * (1 - 2 / 15 * DAMPING)))), FEWEST)


@cache
def _weights(stages: int) -> Array:
    """For each stage, those of the start, the first stage, the two before it, and the step times the rate."""
    w0 = 1 + DAMPING / stages**2
    t = np.zeros((stages + 1, 3))  # Chebyshev's polynomials at w0, and two derivatives
    t[:2] = (1, 0, 0), (w0, 1, 0)
    for j in range(2, stages + 1):
        t[j] = 2 * w0 * t[j - 1] - t[j - 2] + (0, 2 * t[j - 1, 0], 4 * t[j - 1, 1])
    w1, b = t[-1, 1] / t[-1, 2], (t[:, 2] / np.maximum(t[:, 1], 1) ** 2)[[2, 2, *range(2, stages + 1)]]
    last, earlier, rate = 2 * w0 * b[2:] / b[1:-1], -b[2:] / b[:-2], 2 * w1 * b[2:] / b[1:-1]
    first = -(1 - b * t[:, 0])[1:-1] * rate / (b[1] * w1)
    return np.vstack(
        [np.zeros(5), (0, 0, 1, 0, b[1] * w1), np.c_[1 - first - last - earlier, first, last, earlier, rate]]
    )


class Stages:
    """Room for the stages on one grid. Single precision does for the `rates`, which are those of `Hops`."""

    def __init__(self, rates: Singles, power: float, floor: float) -> None:
        """Values below `floor` count as 0."""
        rows, columns = rates.shape[2:]
        self._rates, self._halves, self._floor, self._stages = rates, round(2 * power), floor, FEWEST
        self._grids, self._powers = np.empty((4, rows, columns)), np.empty((2, rows, columns + 2))
        self._values = self._grids.reshape(4, -1)
        self.start = self._values[START]  # flat, for the caller to fill

    def advance(self, step: float, stages: int) -> Array:
        """The end of a step from `start`. The next step overwrites it."""
        self._stages = stages
        _sweep(self._rates, self._halves, self._floor, _weights(stages), step, self._grids, self._powers)
        return self._values[self._end]

    def repeat(self, step: float) -> Array:
        """Go on from the end of the last step, with as many stages."""
        self.start[:] = self._values[self._end]
        return self.advance(step, self._stages)

    def blend(self, start: float, slope: float, end: float, out: Array) -> None:
        """Set `out` to a weighted sum of the last step's start, its length times the rate there, and its end."""
        weights, euler = np.zeros(4), slope / _weights(self._stages)[1, -1]
        weights[START], weights[EULER], weights[self._end] = start - euler, euler, end
        combine(weights, self._values, out)

    @property
    def _end(self) -> int:
        """The place of the last stage."""
        return 2 + self._stages % 2


@inline
def _place(stage: int) -> int:
    return max(stage, 0) if stage < 2 else 2 + stage % 2


@inline
def _raise(u: Array, slot: int, i: int, halves: int, floor: float, p: Array, turn: int) -> None:
    """Set a row of p to u^(halves/2), between copies of its two ends."""
    columns = u.shape[2]
    for j in range(columns):
        p[turn, i, j + 1] = u[slot, i, j] ** 2 if u[slot, i, j] > floor else 0.0
    for _ in range(halves // 2 - 2):
        for j in range(columns):
            p[turn, i, j + 1] *= u[slot, i, j]
    for j in range(columns * (halves % 2)):
        root = np.sqrt(max(u[slot, i, j], floor))
        p[turn, i, j + 1] *= root if halves > 4 else 1 / root
    p[turn, i, 0], p[turn, i, columns + 1] = p[turn, i, columns], p[turn, i, 1]


@inline
def _stage(rates: Singles, weights: Array, step: float, u: Array, p: Array, k: int, i: int) -> None:
    rows, columns = u.shape[1:]
    new, last, euler, turn = _place(k), _place(k - 1), min(k - 1, EULER), 1 - k % 2
    up, down = i - 1 if i else rows - 1, i + 1 if i + 1 < rows else 0
    c0, c1, c2, c3, c4 = weights[k, 0], weights[k, 1], weights[k, 2], weights[k, 3], weights[k, 4] * step
    for j in range(columns * (k < 4)):  # later stages overwrite the last but one
        u[new, i, j] = u[_place(k - 2), i, j]
    for j in range(columns):
        here = p[turn, i, j + 1]
        across = rates[0, 0, i, j] * (p[turn, up, j + 1] - here) + rates[0, 1, i, j] * (p[turn, down, j + 1] - here)
        along = rates[1, 0, i, j] * (p[turn, i, j] - here) + rates[1, 1, i, j] * (p[turn, i, j + 2] - here)
        past = c0 * u[START, i, j] + c1 * u[euler, i, j] + c2 * u[last, i, j] + c3 * u[new, i, j]
        u[new, i, j] = past + c4 * (across + along)


@reduction
def _sweep(rates: Singles, halves: int, floor: float, weights: Array, step: float, u: Array, p: Array) -> None:
    """Stage k sets out from row k and goes round, so that it finds its neighbours ready on a periodic axis too."""
    rows = u.shape[1]
    for front in range(rows + 2 * len(weights)):
        for k in range(max((front - rows) // 2 + 1, 0), min(front // 2 + 1, len(weights))):
            i = (front - k) % rows
            if k:
                _stage(rates, weights, step, u, p, k, i)
            _raise(u, _place(k), i, halves, floor, p, k % 2)
