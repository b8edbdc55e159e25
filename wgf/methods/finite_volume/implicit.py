"""Nonlinear flows: backward differentiation of orders 1 to 5, with the global error under control.

Each step may add a share of what the tolerance still leaves, and more where the flow forgets its errors,
as it does at a front.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from wgf.errors import SolverError
from wgf.methods.finite_volume.cells import AT_REST, STUCK, Cells, Progress, State
from wgf.methods.finite_volume.frame import Frame
from wgf.methods.finite_volume.global_error import GlobalError
from wgf.methods.finite_volume.newton import Newton
from wgf.numerics.bdf import HIGHEST_ORDER, History
from wgf.numerics.step_size import StepSize
from wgf.problem.arrays import Array

ENERGY_ERROR = 3e-3  # the part of the energy by which one step may err


def follow_nonlinear(cells: Cells, start: State, ticks: Array, tolerance: float) -> Iterator[Progress | None]:
    """What each step did, or None while that is still on trial. Steps end on each of `ticks`.

    A violent start takes many steps, whose errors are mostly forgotten long before the first snapshot. So
    early steps are allowed more, and are taken again with less if their error turns out to last.
    """

    def follow(lenience: float) -> Generator[Progress | None, None, bool]:
        first = float(ticks[0])
        stepper, early = _Stepper(cells, start, tolerance, first / 4, lenience), []
        while lenience and stepper.state.time < first / 4:
            early.append(stepper.advance(first))
            yield None
        if stepper.error.norm > 0.55 * tolerance:
            return False
        yield from early
        for tick in ticks.tolist():
            while stepper.state.time < tick:
                yield stepper.advance(tick)
        return True

    for lenience in (0.5, 0.25, 0):
        if (yield from follow(lenience)):
            return


class _Stepper:
    def __init__(self, cells: Cells, start: State, tolerance: float, strict_from: float, lenience: float) -> None:
        self._cells, self.state, self._tolerance = cells, start, tolerance
        self._strict_from, self._lenience = strict_from, lenience
        self._history, self.error = History(start.masses), GlobalError(start.masses.size)
        self._steps = self._iterations = 0
        self._trusted = 0.5 * math.sqrt(tolerance)  # the largest error that the linearised flow carries well
        self._bearable = ENERGY_ERROR * start.distance  # the largest local error that spares the energy
        self._reframe(start.masses.copy())
        self._size = StepSize(self._newton.time_to_lose(self._history.latest.copy(), 0.2 * math.sqrt(tolerance)))

    def advance(self, goal: float) -> Progress:
        """Take one step toward `goal`."""
        self._iterations = 0
        if self.state.distance <= AT_REST:
            self.state = self._cells.rest(goal)
        else:
            while shorter := self._attempt(goal):
                if not shorter > max(1e-15 * self.state.time, 1e-125):
                    raise SolverError(STUCK)
                self._size.reject(shorter)
        return self._cells.progress(self.state, goal, self.error.norm, self._iterations)

    def _attempt(self, goal: float) -> float | None:
        """Take a step, or return the length to try instead."""
        history, newton, order = self._history, self._newton, self._size.order
        step, time = self._size.toward(self.state.time, goal)
        limit, allowance = self._limits(time)

        tau = history.formula(step, order, self._past)
        self._guess(step)
        # Mass that Newton loses is made up from all cells, an error that lasts. So its sum over steps is kept small.
        leak = min(0.05 * allowance, 0.2 * self._tolerance / (self._steps + 30))
        converged = newton.solve(history.trial, self._past, tau, 0.15 * allowance, leak)
        self._iterations += newton.iterations
        if not converged:
            return step / (2 if newton.iterations < 10 else 5)
        self._cells.drop_traces(history.trial)
        if self._cells.frame.touches(history.trial):
            self._reframe(history.trial + history.latest)
            return step
        state, cost = self._cells.settle(time, history.trial, self.state)

        errors = self._local_errors(step)
        local = errors[order] + cost
        if not local <= 2.5 * allowance:
            return step * max(0.1, 0.8 * (allowance / local) ** (1 / (order + 1)))
        # Near the target an error far within the tolerance would still spoil the energy's decay.
        part = self._cells.relative_size(self.error.local, state.masses) if state.distance < 0.1 else 0
        error = self.error.try_step(newton, step) + cost
        if not error <= max(0.85 * limit, self.error.norm + 0.05 * limit):
            self.error.forgotten = 1
            return step / 2

        history.accept(step)
        self.error.accept(step, error, local)
        self.state, self._steps = state, self._steps + 1
        self._bearable = ENERGY_ERROR * min(local / part, state.distance) if part else np.inf
        self._size.accept(step, errors, self._limits(time + step)[1])
        if self._cells.frame.touches(history.latest, newton.iterations):  # as the next step would
            self._reframe(history.latest.copy())
        return None

    def _limits(self, time: float) -> tuple[float, float]:
        """The global error that is tolerated at `time`, and the local error that a step to it may make."""
        slack = (self._strict_from / time) ** self._lenience
        limit = max(min(slack * self._tolerance, self._trusted), self._tolerance)
        share = 0.2 * max(0.65 * limit - self.error.norm, 0.02 * limit) * self.error.forgotten
        return limit, max(min(share, self._bearable, self._trusted / 2), AT_REST / 100)

    def _guess(self, step: float) -> None:
        history = self._history
        history.predict(step, min(self._size.order, len(history) - 1))
        if len(history) > 1:
            self._newton.temper(history.trial, history.latest)
            return
        # Cells that are very stiff at the start come to terms with their neighbours at once.
        divergence = self._cells.divergence
        low, high = divergence.slower_than(max(math.log(1e6 / (step * divergence.curvature)), 5))
        for bound, limit in ((low, np.maximum), (high, np.minimum)):
            if math.isfinite(bound):
                limit(history.trial, np.exp(np.minimum(self._cells.log_target + bound, 1)), out=history.trial)

    def _local_errors(self, step: float) -> dict[int, float]:
        """Norms of the local error at this order, whose vector is kept, and at the orders that may come next."""
        history, order, local = self._history, self._size.order, self.error.local
        if len(history) == 1:
            # Implicit Euler errs by half of what a second step would take off the first one's change.
            change = history.trial - history.latest
            local[:] = change
            self._newton.respond(local, float(np.abs(change).sum()), 0.005)
            local[:] = (local - change) / 2
            return {1: float(np.abs(local).sum())}
        others = [k for k in (order - 1, order + 1) if 1 <= k <= HIGHEST_ORDER and k < len(history)]
        if self._steps > 20 and self._steps % 3:
            others = []
        return {k: history.local_error(step, k, local) for k in (*others, order)}

    def _reframe(self, masses: Array) -> None:
        """Work from now on in a frame round `masses`."""
        old, energy = self._cells.frame, self._cells.energy
        self._cells.drop_traces(masses)
        new = Frame.around(old.paste(masses), energy.hops) if energy.divergence.degenerate else old
        if new != old:
            for vectors in (self._history, self.error):
                vectors.map(lambda values: new.cut(old.paste(values)))
            self._cells, self.state = Cells(energy, new), replace(self.state, masses=self._history.latest)
        self._newton, self._past = Newton(self._cells), np.empty_like(self._history.latest)
