"""One run of any law, with a watch on what its nodes may miss and on the walls that it ignores."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Self

import numpy as np

from wgf.methods.base import Memo, step_key
from wgf.methods.spectral.blind_spots import blind_heights
from wgf.methods.spectral.errors import WallReachedError, refusal
from wgf.methods.spectral.forces import face_force
from wgf.methods.spectral.general.descent import Descent
from wgf.methods.spectral.general.laws import Law
from wgf.methods.spectral.general.leap import MOST_NODES, leap
from wgf.methods.spectral.general.selection import Selection
from wgf.methods.spectral.general.stepper import Stepper
from wgf.methods.spectral.general.transport import Transport
from wgf.methods.spectral.run import Run
from wgf.methods.spectral.space import Space
from wgf.numerics.arrays import Array
from wgf.problem.densities.base import Density, LogFunction

ROUGH_SEAM = 8  # beyond which ignored walls shed ripples that diffusion does not damp
LONG = 300  # times the first time scale, from which a leap is cheaper than steps
MOST_STEPS = 1e6  # that may lie ahead at a steady pace
TRIAL_STEPS = {True: 2000, False: 10000}  # over which the pace is taken, if the equation changes with time or not


class GeneralRun(Run):
    least_ratio = 0.6  # corners of the box and singular kernels can make the error fall only as a power of the modes

    def __init__(self, law: Law, stops: Array, end: float, tolerance: float, watch: float | None) -> None:
        """`watch` is the error that blind spots and ignored walls may cause, or None if another run looks for them."""
        self.law, self.transport, self.stops, self._watch = law, Transport(law), stops, watch
        self.start_function, self.tolerance = law.space.normalised(self._initial()), tolerance
        log_start = law.space.evaluate(self.start_function)
        super().__init__(law.space, np.exp(log_start), 1.0)
        self.stepper: Stepper | Selection = (
            Selection(law, log_start, tolerance, end)
            if isinstance(law, Descent) and not law.problem.wasserstein
            else Stepper(self.transport, self.q, tolerance, end)
        )
        self._end, self._count, self._milestone = end, 0, 0.0
        self._patience = 100 / self.stepper.speed
        self._degenerate = bool(law.problem.wasserstein) and not any(map(law.diffuses, range(self.q.ndim)))
        self._heights, self._most = np.zeros(self.q.shape), self.q
        self._look(0.0)

    def _initial(self) -> Density:
        return self.law.problem.initial

    @property
    def harm(self) -> float:
        return max(float((self._heights * self._most).max()), self._old_harm)

    def memo(self) -> Memo:
        return {**super().memo(), "ledger": self.ledger, "unknown": self.stepper.unknown}

    def resume(self, memo: Memo) -> None:
        super().resume(memo)
        if isinstance(self.stepper, Stepper):
            self.stepper.ledger = memo["ledger"]
        self.stepper.resume(self.time, memo["unknown"])
        self._look(self.time)

    @property
    def ledger(self) -> Array:
        """The share of the mass gone by each wall, then ∫ mass dt."""
        if isinstance(self.stepper, Stepper):
            return self.stepper.ledger
        return np.append(np.zeros(2 * self.q.ndim), self.stepper.time)

    @property
    def absorbed(self) -> Array:
        return self.law.problem.mass * np.maximum(self.ledger[:-1], 0)

    def _march(self, goal: float) -> Iterator[dict[str, float]]:
        grid = self.space.grid
        keys = list(map(step_key, grid.wall_names)) if grid.absorbing else []
        for time, products in self._leap(goal) or self.stepper.through(self.stops, goal):
            self.time, self.q = time, self.stepper.q
            if self.law.timed and (time == goal or len(self._steps) % 20 == 0 or time in self.stops):
                self._look(time)
            self._guard()
            self._check_pace(self._end if self._end < np.inf else goal)
            yield {"iterations": products, **dict(zip(keys, self.absorbed.tolist(), strict=False))}

    def _leap(self, goal: float) -> list[tuple[float, int]]:
        """One step to a distant `goal`, if there is nothing to watch on the way; else none."""
        law, span = self.law, goal - self.time
        watched = law.timed or self.space.grid.absorbing or self.space.ignored_walls.any() or self._heights.any()
        if watched or not law.problem.rotates or self.q.size > MOST_NODES or span * self.stepper.speed < LONG:
            return []
        self.stepper.resume(goal, leap(self.transport, self.q, span))
        return [(goal, self.q.size)]

    def _check_pace(self, end: float) -> None:
        """Refuse a flow whose steps have stopped growing, and would take hours to reach the end."""
        self._count += 1
        if self._count % (trial := TRIAL_STEPS[self.law.timed]) == 0:
            ahead = trial * (end - self.time) / (self.time - self._milestone)
            if self.time < 3 * self._milestone and ahead > MOST_STEPS:
                cause = f"at t = {self.time:.2g} it still changes so fast that about {ahead:.0e} steps lie ahead"
                raise refusal(cause, "Try an earlier end or a looser tolerance")
            self._milestone = self.time

    def _look(self, t: float) -> None:
        if self._watch:
            self._heights = reduce(np.maximum, (_unseen(self.space, f) for f in self.law.profiles(t)), self._heights)
            self._heights[self._heights < self._watch / 100] = 0
            for axis, (line, slope) in enumerate(zip(self.transport.lines, self.law.state(self.q).slopes, strict=True)):
                if self.space.ignored_walls[axis].any() and self.law.diffuses(axis) and line.seam(slope) > ROUGH_SEAM:
                    raise WallReachedError(axis)

    def _guard(self) -> None:
        if self._watch:
            self._most = np.maximum(self._most, self.q)
            for axis, density in enumerate(self.space.ignored_walls @ np.abs(self.q.ravel())):
                if density > self._watch / 2 and density > 30 * max(self.space.tail(self.q)):
                    if self.law.diffuses(axis):
                        raise WallReachedError(axis)
                    cause = f"mass reaches a wall with no diffusion along {'xy'[axis]} to keep it smooth there"
                    raise refusal(cause, "Try a larger box")

    def _distance(self, twin: Self) -> float:
        """It counts negative mass, the mass gone by each wall, and the time inside as a share of itself."""
        *gone, stayed = np.abs(self.ledger - twin.ledger).tolist()
        negative = -float((self.space.weights * np.minimum(self.q, 0)).sum())
        return max(super()._distance(twin), negative, *gone, stayed / (self.ledger[-1] or 1))

    def trouble(self) -> str:
        if self.space.grid.absorbing and self.time < 1 / self.stepper.speed:
            cause = "the layer at an absorbing wall, where the start is not 0, is too thin"
        elif self.law.floor is not None:
            cause = "the ratio q/p is too extreme, or the tails too faint,"
        elif not all(map(self.law.diffuses, range(self.q.ndim))):
            cause = "the density has a front too steep"
        else:
            cause = "the density has a peak, a layer or a corner too sharp"
        when = f"by t = {self.time:.2g}" if math.isfinite(self.time) and self.time else "at rest"
        return f"{when} {cause} for any number of modes that it can afford"


def _unseen(space: Space, function: LogFunction) -> Array:
    """The blind spots of a function, in hundredths of its range."""
    values = space.evaluate(function)
    on_grid = space.at_centres(function)
    scale = max(float(np.ptp(on_grid)), float(np.ptp(values)), 1e-10 * float(np.abs(values).max())) / 100 or 1.0

    def scaled(*points: Array) -> Array:
        return function(*points) / scale

    return blind_heights(space, scaled, values / scale, [face_force(scaled, space, k)[0] for k in range(values.ndim)])
