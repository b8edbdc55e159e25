"""Implicit steps for one nonlinear divergence."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from wgf.methods.finite_volume import cell_update
from wgf.methods.finite_volume.cells import AT_REST, Cells, Progress, State
from wgf.methods.finite_volume.frame import Frame
from wgf.methods.finite_volume.newton import Newton
from wgf.methods.finite_volume.stepper import Stepper
from wgf.numerics.arrays import Array
from wgf.numerics.bdf import History
from wgf.numerics.step_size import StepSize

ENERGY_ERROR = 3e-3  # the part of the energy by which one step may err
MANY = 25  # snapshots, from which a step may pass over some


class Relaxing(Stepper):
    _newton: Newton
    _laxity = 1.0  # the part that Newton may lose of its usual mass

    def __init__(self, cells: Cells, start: State, tolerance: float, strict_from: float, lenience: float) -> None:
        super().__init__(start.masses, tolerance, strict_from, lenience)
        self._cells, self._state, self._trial = cells, start, start
        self._bearable, self._resting = ENERGY_ERROR * start.distance, AT_REST
        self._reframe(start.masses.copy())
        self._size = self._first_size()

    def _first_size(self) -> StepSize:
        return StepSize(self._newton.time_to_lose(self._history.latest.copy(), 0.2 * math.sqrt(self._tolerance)))

    def through(self, ticks: list[float]) -> Iterator[Progress]:
        """Steps end on each of `ticks`, unless those lie closer than the steps need to and the flow has no fronts."""
        passing = len(ticks) >= MANY and not self._cells.divergence.degenerate
        for tick, following in zip(ticks, [*ticks[1:], math.inf], strict=True):
            while self.time < tick:
                close = following - tick < self._size.length and self._size.order > 1
                if passing and close and self._state.distance > self._resting:
                    passing = yield from self._pass(ticks)
                else:
                    yield self.advance(tick)

    def _pass(self, ticks: list[float]) -> Generator[Progress, None, bool]:
        """A step of its own length, and the states on its way from the formula's polynomial.

        If one of those is out of the order of the energies, the steps start afresh from the last, and this is False.
        """
        order, last = self._size.order, replace(self._state, masses=self._state.masses.copy())
        self._bearable = min(self._bearable, self._tolerance / 15)  # the polynomial forgets none of a local error
        self.step(ticks[-1])
        coming = ticks[bisect_left(ticks, self.time * (1 - 1e-13))]
        self.time = coming if coming < self.time * (1 + 1e-13) else self.time
        cells, end = self._cells, replace(self._state, time=self.time)
        self._state = end
        for tick in ticks[bisect_right(ticks, last.time) : bisect_left(ticks, end.time)]:
            self._history.predict(tick - end.time, min(order, len(self._history) - 1))
            state, cost = cells.settle(tick, self._history.trial.copy(), last)
            if cost or state.divergence < end.divergence:
                self._history, self._state, self.time = History(last.masses), last, last.time
                self._size = StepSize(min(self._first_size().length, (tick - last.time) / 100))
                return False
            yield cells.progress(last := state, tick, self.error.norm, 0)
        yield cells.progress(end, coming, self.error.norm, self.iterations)
        return True

    def advance(self, goal: float) -> Progress:
        if self._state.distance <= self._resting:
            self._state, self.time, self.iterations = self._cells.rest(goal), goal, 0
        else:
            self.step(goal)
        return self._cells.progress(self._state, goal, self.error.norm, self.iterations)

    def _solve(self, step: float, time: float, tau: float, tolerance: float, leak: float) -> float | None:
        history, newton = self._history, self._newton
        history.predict(step, min(self._size.order, len(history) - 1))
        if len(history) > 1:
            newton.temper(history.trial, history.latest)
        else:
            cell_update.soften(history.trial, self._cells.divergence, self._cells.log_target, step)
        converged = newton.solve(history.trial, self._past, tau, tolerance, self._laxity * leak)
        self.iterations += newton.iterations
        if not converged:
            return step / (2 if newton.iterations < 10 else 5)
        return self._confined(step)

    def _confined(self, step: float) -> float | None:
        """If the trial has reached the side of its frame, widen that and return the step to take again."""
        history = self._history
        self._cells.drop_traces(history.trial)
        if self._cells.frame.touches(history.trial):
            self._reframe(history.trial + history.latest)
            return step
        return None

    def _settle(self, time: float) -> float:
        self._trial, cost = self._cells.settle(time, self._history.trial, self._state)
        if cost:  # so near the target, an energy that does not fall shows the floor that round-off sets
            self._resting = min(100 * AT_REST, self._tolerance / 2)
        # Making up for lost mass moves some between wells, which may raise the energy more than a late step lowers it.
        self._laxity = max(self._laxity / 100, 1e-4) if cost > 1e-3 * self._tolerance else min(2 * self._laxity, 1)
        return cost

    def _bearable_after(self, step: float, local: float) -> float:
        """Near the target an error far within the tolerance would still spoil the energy's decay."""
        state = self._trial
        part = self._cells.relative_size(self.error.local, state.masses) if state.distance < 0.1 else 0
        return ENERGY_ERROR * min(local / part, state.distance) if part else np.inf

    def _accept(self, step: float) -> None:
        self._state = self._trial
        if self._cells.frame.touches(self._history.latest, self._stride):
            self._reframe(self._history.latest.copy())

    @property
    def _stride(self) -> int:
        """How many cells a front may cross in the next step."""
        return self._newton.iterations

    def _reframe(self, masses: Array) -> None:
        """Work from now on in a frame round `masses`."""
        old, energy = self._cells.frame, self._cells.energy
        self._cells.drop_traces(masses)
        new = Frame.around(old.paste(masses), energy.hops) if energy.divergence.degenerate else old
        if new != old:
            for vectors in (self._history, self.error):
                vectors.map(lambda values: new.cut(old.paste(values)))
            self._cells, self._state = Cells(energy, new), replace(self._state, masses=self._history.latest)
        self._newton, self._past = Newton(self._cells), np.empty_like(self._history.latest)
