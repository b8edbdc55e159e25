"""The default step of the Langevin samplers: the longest whose bias is below the sampling noise.

Trial steps are taken from a few thousand points, drawn once from the target and again and again from the particles.
Times here are multiplied by the diffusion constant.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wgf.methods.particles.moves import propose
from wgf.methods.particles.start import fill_from_cells
from wgf.methods.particles.target import Target
from wgf.numerics.arrays import Array

PROBES = 4096
SHARE = 0.5  # of the sampling noise, 1/√count, that the bias may reach


def allowed_bias(count: int) -> float:
    return SHARE / math.sqrt(max(count, 1000))


def probes_of(points: Array, count: int) -> Array:
    return points[np.arange(count) * len(points) // count]


class Trial(NamedTuple):
    """What each trial step met. All are pure numbers."""

    stiffness: Array  # the step times the curvature of log p along it, at most 1
    push: Array  # √step |grad log p|: the drift in units of the noise
    defect: Array  # the change of log p that Simpson's rule misses, as at a kink or a wall that a force presses on
    blocked: Array  # 1 if the step ends where the target is 0


class StepChoice:
    """`bias` estimates, from trial steps, the error of the law in units of its own spread."""

    def __init__(self, target: Target, bias: Callable[[Trial], float], count: int, longest: float) -> None:
        self.target, self.bias, self.allowed = target, bias, allowed_bias(count)
        rng, settled = np.random.default_rng(0), np.empty((PROBES, target.grid.ndim))
        self.noise = rng.standard_normal((target.grid.ndim, PROBES), np.float32)
        fill_from_cells(settled, np.exp(np.maximum(target.levels - target.levels.max(), -700)), target.survey, rng)
        self.longest = self.last = self._shortened(settled, longest)

    def __call__(self, points: Array) -> float:
        self.last = self._shortened(probes_of(points, PROBES), min(2 * self.last, self.longest))
        return self.last

    def _shortened(self, points: Array, step: float) -> float:
        state = self.target.state(points)
        while (excess := self.bias(self._try(state, step)) / self.allowed) > 1:
            step *= min(max(excess**-0.5, 0.1), 0.9)
        return step

    @np.errstate(all="ignore")
    def _try(self, state: Array, step: float) -> Trial:
        ndim, ends, moves = len(self.noise), [], np.empty((2 * len(self.noise), PROBES))
        for share in (0.5, 1.0):  # half of the drift and half of the noise lead to the midpoint
            start, trial = state.copy(), np.empty_like(state)
            start[-ndim - 2 : -2] *= share
            propose(start, trial, moves, self.noise * np.float32(share), step, self.target.box)
            self.target.update(trial)
            ends.append(trial[-ndim - 2 : -2] * moves[ndim:])
        first, (middle, last), move = state[-ndim - 2 : -2], ends, moves[:ndim]
        # The lesser half gives the curvature, as a kink lies in only one.
        change = 2 * np.minimum(np.linalg.norm(middle - first, axis=0), np.linalg.norm(last - middle, axis=0))
        stiffness = step * change / np.linalg.norm(move, axis=0)
        rise = trial[-2] - state[-2]
        defect = abs(rise - ((first + 4 * middle + last) * move).sum(0) / 6) - 1e-12 * abs(state[-2])
        push = np.sqrt(step) * np.linalg.norm(first, axis=0)
        inside = np.isfinite(state[-2])
        return Trial(
            np.nan_to_num(stiffness).clip(0, 1) * inside,
            np.nan_to_num(push).clip(0, 1e3),
            np.nan_to_num(defect, posinf=0).clip(0, 1),
            1.0 * (inside & ~np.isfinite(rise)),
        )
