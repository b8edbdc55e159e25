"""Samplers of the reverse-KL flow, which is the law of dX = w grad log p dt + √(2w) dW."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import numpy as np

from wgf.errors import InputError, SolverError, under
from wgf.methods.base import Memo, Snapshot, Step
from wgf.methods.particles import moves
from wgf.methods.particles.blocks import BLOCK, blocks_of
from wgf.methods.particles.noise import Stream, fill_exponential, fill_normal, streams
from wgf.methods.particles.sampler import Sampler
from wgf.methods.particles.step_choice import StepChoice, Trial
from wgf.methods.particles.target import Target
from wgf.numerics.arrays import Array
from wgf.numerics.threads import each_of
from wgf.problem.relaxation import Relaxation

BATCH_WORK = 3 * 10**9  # instructions times particles: a few tenths of a second
STEPS_PER_CHOICE = 16


class _Diffusion(Sampler):
    """Takes batches of equal steps, block by block."""

    fewest_steps: ClassVar[int]

    def __init__(self, problem: Relaxation, points: Array, step: float | None, seed: int, end: float) -> None:
        self.problem, self.points, self.step = problem, points, step
        self.rate = problem.energy.scale * problem.energy.divergence.curvature
        self.blocks = blocks_of(points)
        self.streams = streams(seed, len(self.blocks))
        with under("energy", "target"):
            self.target = Target(problem.energy.target, problem.grid)
        self._check(min(map(self.target.lowest, self.blocks)))
        if step is None:
            self.choice = StepChoice(self.target, self._bias, len(points), self.rate * end / self.fewest_steps)

    def advance(self, start: float, stop: float) -> Iterator[Step]:
        cost = len(self.target.program.instructions) + 100 * len(self.target.form.tables) + 30
        most, t = max(BATCH_WORK // (cost * max(len(self.points), BLOCK)), 1), start
        if not self.step:
            most = min(most, STEPS_PER_CHOICE)
        while t < stop:
            step = self.step or self.choice(self.points) / self.rate
            if stop + step == stop and (self.step or t + step == t):
                raise SolverError(
                    f"steps of {step:.3g} cannot reach t = {stop:g}; set a longer `step`, or use finite-volume"
                )
            left = math.ceil((stop - t) / step * (1 - 1e-9))
            step, steps = (stop - t) / left, min(left, most)
            work = partial(self._move_block, self.rate * step, steps)
            accepted = sum(each_of(work, range(len(self.blocks)), steps * len(self.points)))
            t = stop if steps == left else t + steps * step
            yield Step(t, self._record(step, accepted / (steps * len(self.points))))

    def memo(self) -> Memo:
        return {"streams": self.streams, "step": self.step or self.choice.last}

    def resume(self, since: Snapshot) -> None:
        self.streams = since.memo["streams"]
        if not self.step:
            self.choice.last = since.memo["step"]

    def _move_block(self, step: float, steps: int, index: int) -> int:
        block = self.blocks[index]
        state = self.target.state(block)
        accepted = self._move(state, self.streams[index], step, steps, len(block))
        block[:] = state[: block.shape[1], : len(block)].T
        return accepted

    def _record(self, step: float, acceptance: float) -> dict[str, float]:
        return {"dt": step}

    def _check(self, lowest: float) -> None:
        """Refuse a target that the sampler would get wrong. `lowest` is the least log p at a particle."""

    @abstractmethod
    def _move(self, state: Array, stream: Stream, step: float, steps: int, count: int) -> int:
        """Take steps from `state`, and tell how many moves its first `count` particles made."""

    @abstractmethod
    def _bias(self, trial: Trial) -> float:
        """The error that steps like these leave in the law, in units of its spread."""


class Langevin(_Diffusion):
    """Euler-Maruyama steps of a given length (weak order 1), or Heun steps of its own choice (order 2 if smooth)."""

    fewest_steps = 32

    def _check(self, lowest: float) -> None:
        if where := self.target.jump(lowest):
            raise InputError(
                f"the target jumps or falls to 0 near {where}, which langevin cannot see as it follows only the "
                "gradient; use the sampler mala, or the finite-volume method",
                "solver",
                "sampler",
            )

    def _move(self, state: Array, stream: Stream, step: float, steps: int, count: int) -> int:
        box, size = self.target.box, state.shape[1]
        noise = np.empty((len(box), size), np.float32)
        flat, trial, taken = noise.ravel(), np.empty_like(state), np.empty((2 * len(box), size))
        for done in range(steps):
            if done:
                self.target.update(state)
            fill_normal(stream, flat)
            if self.step:
                moves.euler(state, noise, step, box)
            else:
                moves.propose(state, trial, taken, noise, step, box)
                self.target.update(trial)
                moves.correct(state, trial, taken, noise, step, box)
        return steps * count

    def _bias(self, trial: Trial) -> float:
        """With z the stiffness, a Gaussian's variance errs by z²/4, and a mean d deviations away by d z²/6e."""
        z = trial.stiffness
        return float(np.mean(z * z / 4 + z**1.5 * trial.push / 16 + trial.defect + trial.blocked))


class Mala(_Diffusion):
    """Euler-Maruyama proposals with a Metropolis test: the target is exact at any step, the way to it first order."""

    fewest_steps = 256

    def _move(self, state: Array, stream: Stream, step: float, steps: int, count: int) -> int:
        box, size, accepted = self.target.box, state.shape[1], 0
        noise, margin = np.empty((len(box), size), np.float32), np.empty(size, np.float32)
        flat, trial, taken = noise.ravel(), np.empty_like(state), np.empty((2 * len(box), size))
        for _ in range(steps):
            fill_normal(stream, flat)
            fill_exponential(stream, margin)
            moves.propose(state, trial, taken, noise, step, box)
            self.target.update(trial)
            accepted += moves.metropolis(state, trial, taken, noise, margin, step, count)
        return accepted

    def _record(self, step: float, acceptance: float) -> dict[str, float]:
        return {"dt": step, "acceptance": acceptance}

    def _bias(self, trial: Trial) -> float:
        """A mean d deviations away errs by d z/2e. Within the target's bulk, and at kinks, the test mends most.

        A jump slows the passage of mass by about the share of proposals that cross it, which falls only as √step.
        """
        z = trial.stiffness
        outside = np.maximum(np.sqrt(z) * trial.push - z, 0)
        hindered = np.mean(trial.defect + trial.blocked)
        return float(np.mean(outside / 4 + z**1.5 / 2 + trial.defect**2 / 2) + 10 * hindered**2)
