"""Particles for any flow that diffuses, as paths of its Itô equation.

The drift takes Heun's step and the noise Euler's, both at the time of the step's middle. So the weak order is 2 where
D is the same everywhere, and otherwise 1.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from wgf.errors import SolverError
from wgf.methods.base import Memo, Snapshot, Step, step_key
from wgf.methods.particles.blocks import blocks_of
from wgf.methods.particles.noise import fill_exponential, fill_normal, streams
from wgf.methods.particles.sampler import Sampler
from wgf.methods.particles.step_choice import allowed_bias
from wgf.methods.particles.walk.coefficients import Coefficients
from wgf.methods.particles.walk.mean_field import MeanField
from wgf.methods.particles.walk.pace import Pace
from wgf.methods.particles.walk.splitting import Split, nonlinear_terms
from wgf.methods.particles.walk.surveys import refuse_jumps
from wgf.methods.particles.walk.walls import Walls, exit_fractions
from wgf.numerics.arrays import Array
from wgf.numerics.threads import each_of
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE
from wgf.problem.terms import Interaction

STEPS_PER_CHOICE = 8
MOST_STEPS = 1e10


class Walk(Sampler):
    """A particle that a wall absorbs becomes NaN, and gets its time in `exit_times`."""

    def __init__(self, problem: Problem, points: Array, step: float | None, seed: int, end: float) -> None:
        self.problem, self.points, self.step, self.end = problem, points, step, end
        grid, allowed = problem.grid, allowed_bias(len(points))
        refuse_jumps(problem, points, self.end)
        self.mean_field, self.splits = None, []
        if not isinstance(problem.law, SDE):
            diffusions, stiff = nonlinear_terms(problem)
            self.splits = [Split(term, problem, points, seed, self.end, allowed) for term in stiff]
            if diffusions or problem.law.term(Interaction):
                self.mean_field = MeanField(problem, diffusions, len(points), allowed)
        self.coefficients, self.walls = Coefficients(problem, self.mean_field), Walls(grid)
        self.pace = Pace(self.coefficients, self.walls, allowed, self.end, len(points))
        self.stops = problem.stops(self.end)
        self.exit_times = np.full(len(points) if grid.absorbing else 0, np.nan)
        self.gone = np.zeros(2 * grid.ndim)
        self.blocks = blocks_of(points)
        self.block_times = blocks_of(self.exit_times)
        self.streams = streams(seed, len(self.blocks))
        self.generators = np.random.default_rng([seed, 2]).spawn(len(self.blocks))
        self._length, self._steps = step or self.end, 0

    def advance(self, start: float, stop: float) -> Iterator[Step]:
        t = start
        for goal in [*self.stops[(start < self.stops) & (self.stops < stop)].tolist(), stop]:
            self._held = 0
            while t < goal:
                if self.gone.sum() == len(self.points):
                    t, step = goal, goal - t
                else:
                    left = math.ceil((goal - t) / self._next_length(t, stop, goal) * (1 - 1e-9))
                    step = (goal - t) / left
                    self._move(t, step)
                    t = goal if left == 1 else t + step
                yield Step(t, {"dt": step, **self._record()})
        self._catch_up(stop)

    def memo(self) -> Memo:
        return {
            "streams": self.streams,
            "generators": [generator.bit_generator.state for generator in self.generators],
            "pace": (self._length, self._steps),
            "gone": self.gone,
            "parts": [part.memo() for part in self._parts],
        }

    def resume(self, since: Snapshot) -> None:
        memo = since.memo
        self.streams, self.gone, (self._length, self._steps) = memo["streams"], memo["gone"], memo["pace"]
        self.exit_times[:] = since.diagnostics.get("exit_times", np.nan)
        for generator, state in zip(self.generators, memo["generators"], strict=True):
            generator.bit_generator.state = state
        for part, own in zip(self._parts, memo["parts"], strict=True):
            part.resume(replace(since, memo=own))

    @property
    def _parts(self) -> list[MeanField | Split]:
        return [part for part in (self.mean_field, *self.splits) if part]

    def diagnostics(self, t: float) -> dict[str, float | Array]:
        if not self.problem.grid.absorbing:
            return {}
        inside = float(np.fmin(self.exit_times, t).mean())
        return {"absorbed": self._absorbed, "time_inside": inside, "exit_times": self.exit_times}

    @property
    def _absorbed(self) -> Array:
        return self.problem.mass * self.gone / len(self.points)

    def _record(self) -> dict[str, float]:
        grid = self.problem.grid
        return dict(zip(map(step_key, grid.wall_names), self._absorbed, strict=True)) if grid.absorbing else {}

    def _next_length(self, t: float, stop: float, goal: float) -> float:
        """A short step is kept for a few more, over which little can change."""
        if self.mean_field:
            self.mean_field.observe(self.points, t, min(self._length, goal - t))
        if self.step:
            return self.step
        longest = min((part.longest for part in self._parts), default=np.inf)
        if not self._held:
            inside = self.points[np.isnan(self.exit_times)] if self.gone.any() else self.points
            before, tried = self._length, min(2 * self._length, longest, goal - t)
            length = self.pace(inside, t, tried, stop - t)
            self._length = max(length, before) if length == goal - t else length
            steady = 0.7 * before < length < 1.5 * before
            self._held = int(np.clip(self.end / (256 * length), 1, STEPS_PER_CHOICE)) if steady else 1
        self._held -= 1
        return min(self._length, longest)

    def _catch_up(self, t: float) -> None:
        for split in self.splits:
            split.catch_up(t)

    def _move(self, t: float, step: float) -> None:
        self._steps += 1
        if t + step == t or (self._steps > 1000 and step < self.end / MOST_STEPS):
            raise SolverError(
                f"steps of {step:.3g} at t = {t:g} cannot reach the end; set a longer `step`, or use finite-volume"
            )
        self._catch_up(t + step / 2)
        if self.mean_field and self.splits:
            self.mean_field.observe(self.points, t, step)
        self.coefficients.t = t + step / 2
        self.gone += sum(each_of(partial(self._move_block, t, step), range(len(self.blocks)), 8 * len(self.points)))
        if self.mean_field:
            self.mean_field.note_move(self.points, step)

    def _move_block(self, t: float, step: float, index: int) -> np.ndarray:
        """Returns how many particles left by each wall."""
        block, ndim = self.blocks[index], self.problem.grid.ndim
        inside = np.flatnonzero(~np.isnan(block[:, 0])) if self.gone.any() else slice(None)
        if not (count := len(points := block[inside])):
            return np.zeros(2 * ndim)
        state = self.coefficients.state(points)
        noise, margin = np.empty((2, ndim, state.shape[1]), np.float32)
        fill_normal(self.streams[index], noise.ravel())
        fill_exponential(self.streams[index], margin.ravel())
        chance = noise, margin, step, self.pace.reach, self._steps % ndim
        trial, _ = self.walls.move(state, state, *chance)
        ends, exits = self.walls.move(state, self.coefficients.update(trial), *chance)
        block[inside] = ends[:ndim, :count].T
        if not len(left := np.flatnonzero(exits[0, :count] >= 0)):
            return np.zeros(2 * ndim)
        which = left if isinstance(inside, slice) else inside[left]
        block[which] = np.nan
        self.block_times[index][which] = t + step * exit_fractions(exits[:, left], self.generators[index])
        return np.bincount(exits[0, left].astype(int), minlength=2 * ndim)
