"""Implicit steps for one nonlinear divergence."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from wgf.methods.finite_volume import cell_update
from wgf.methods.finite_volume.cells import AT_REST, Cells, Progress, State
from wgf.methods.finite_volume.frame import Frame
from wgf.methods.finite_volume.newton import Newton
from wgf.methods.finite_volume.stepper import Stepper
from wgf.numerics.step_size import StepSize
from wgf.problem.arrays import Array

ENERGY_ERROR = 3e-3  # the part of the energy by which one step may err


def follow_nonlinear(cells: Cells, start: State, ticks: Array, tolerance: float) -> Iterator[Progress | None]:
    """What each step did, or None while that is still on trial. Steps end on each of `ticks`.

    Lenient early steps are taken again with less if their error turns out to last.
    """

    def follow(lenience: float) -> Generator[Progress | None, None, bool]:
        first = float(ticks[0])
        stepper, early = _Relaxing(cells, start, tolerance, first / 4, lenience), []
        while lenience and stepper.time < first / 4:
            early.append(stepper.advance(first))
            yield None
        if stepper.error.norm > 0.55 * tolerance:
            return False
        yield from early
        for tick in ticks.tolist():
            while stepper.time < tick:
                yield stepper.advance(tick)
        return True

    for lenience in (0.5, 0.25, 0):
        if (yield from follow(lenience)):
            return


class _Relaxing(Stepper):
    _newton: Newton

    def __init__(self, cells: Cells, start: State, tolerance: float, strict_from: float, lenience: float) -> None:
        super().__init__(start.masses, tolerance, strict_from, lenience)
        self._cells, self._state, self._trial = cells, start, start
        self._bearable = ENERGY_ERROR * start.distance
        self._reframe(start.masses.copy())
        self._size = StepSize(self._newton.time_to_lose(self._history.latest.copy(), 0.2 * math.sqrt(tolerance)))

    def advance(self, goal: float) -> Progress:
        if self._state.distance <= AT_REST:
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
        converged = newton.solve(history.trial, self._past, tau, tolerance, leak)
        self.iterations += newton.iterations
        if not converged:
            return step / (2 if newton.iterations < 10 else 5)
        self._cells.drop_traces(history.trial)
        if self._cells.frame.touches(history.trial):
            self._reframe(history.trial + history.latest)
            return step
        return None

    def _settle(self, time: float) -> float:
        self._trial, cost = self._cells.settle(time, self._history.trial, self._state)
        return cost

    def _bearable_after(self, step: float, local: float) -> float:
        """Near the target an error far within the tolerance would still spoil the energy's decay."""
        state = self._trial
        part = self._cells.relative_size(self.error.local, state.masses) if state.distance < 0.1 else 0
        return ENERGY_ERROR * min(local / part, state.distance) if part else np.inf

    def _accept(self, step: float) -> None:
        self._state = self._trial
        if self._cells.frame.touches(self._history.latest, self._newton.iterations):  # as the next step would
            self._reframe(self._history.latest.copy())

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
