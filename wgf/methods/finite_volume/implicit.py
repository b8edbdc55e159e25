"""Nonlinear flows: backward differentiation of orders 1 to 5, with the global error under control.

Each step may add a share of what the tolerance still leaves, and more where the flow forgets its errors,
as it does at a front.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wgf.errors import SolverError
from wgf.methods.finite_volume.cells import AT_REST, Cells, Progress, State
from wgf.methods.finite_volume.frame import Frame
from wgf.methods.finite_volume.global_error import GlobalError
from wgf.methods.finite_volume.newton import Newton
from wgf.numerics.bdf import HIGHEST_ORDER, History
from wgf.problem.grid import Array

LARGEST_GROWTH = {1: 100.0, 2: 3.0, 3: 2.0, 4: 1.7, 5: 1.5}  # of the step, by order
ENERGY_ERROR = 3e-3  # the part of the energy by which one step may err


def follow_nonlinear(cells: Cells, start: State, ticks: Array, tolerance: float) -> Iterator[Progress]:
    """The state after each step. Steps end on each of `ticks`.

    A violent start takes many steps, whose errors are mostly forgotten long before the first snapshot. So
    early steps are allowed more, and are taken again with less if their error turns out to last.
    """
    first = float(ticks[0])
    for lenience in (0.5, 0.25, 0):
        stepper = _Stepper(cells, start, tolerance)
        early: list[Progress] = []
        while stepper.state.time < first / 4:
            slack = (first / 4 / (stepper.state.time + stepper.step)) ** lenience
            early.append(stepper.advance(first, max(min(slack * tolerance, stepper.linear), tolerance)))
        if stepper.error.norm <= 0.55 * tolerance:
            break
    yield from early
    for tick in ticks.tolist():
        while stepper.state.time < tick:
            yield stepper.advance(tick, tolerance)


class _Stepper:
    def __init__(self, cells: Cells, start: State, tolerance: float) -> None:
        self._cells, self.state, self._tolerance = cells, start, tolerance
        self._history, self.error = History(start.masses), GlobalError(start.masses.size)
        self._order, self._rejected, self._iterations, self._steps = 1, False, 0, 0
        self._final_tolerance = tolerance
        self._local_norms: dict[int, float] = {}
        self.linear = 0.5 * math.sqrt(tolerance)  # the largest error that the linearised flow can be trusted with
        self._most = ENERGY_ERROR * start.distance  # the local error that the energy can bear
        self._reframe(start.masses.copy())
        self.step = self._first_step()

    def advance(self, goal: float, tolerance: float) -> Progress:
        """Take one step toward `goal`."""
        self._iterations, self._tolerance = 0, tolerance
        if self._local_norms:
            self._plan()
        if self.state.distance <= AT_REST:
            self.state = self._cells.rest(goal)
        else:
            while not self._attempt(goal):
                if not self.step > max(1e-15 * self.state.time, 1e-110):
                    raise SolverError("no time step succeeds, however short")
        return Progress(self.state, self.error.norm, self._iterations)

    def _attempt(self, goal: float) -> bool:
        history, newton, order, allowance = self._history, self._newton, self._order, self._allowance()
        left = goal - self.state.time
        count = math.ceil(left / self.step * 0.95)
        step = left / count if count < 4 else self.step
        time = goal if count == 1 else min(self.state.time + step, goal)

        tau = history.formula(step, order, self._past)
        self._guess(step)
        # Mass that Newton loses is made up from all cells, an error that lasts. So its sum over steps is kept small.
        leak = min(0.05 * allowance, 0.2 * self._final_tolerance / (self._steps + 30))
        converged = newton.solve(history.trial, self._past, tau, 0.15 * allowance, leak)
        self._iterations += newton.iterations
        if not converged:
            return self._reject(step / (2 if newton.iterations < 10 else 5))
        self._cells.drop_traces(history.trial)
        if self._cells.frame.touches(history.trial):
            self._reframe(history.trial + history.latest)
            return False
        state, cost = self._cells.settle(time, history.trial, self.state)

        local_norms = self._estimate(step)
        local = local_norms[order] + cost
        if not local <= 2.5 * allowance:
            return self._reject(step * max(0.1, 0.8 * (allowance / local) ** (1 / (order + 1))))
        # Near the target an error far within the tolerance would still spoil the energy's decay.
        part = self._cells.relative_size(self.error.local, state.masses) if state.distance < 0.1 else 0
        self._most = ENERGY_ERROR * min(local / max(part, 1e-300), state.distance) if part else np.inf
        error = self.error.try_step(newton, step) + cost
        if not error <= max(0.85 * self._tolerance, self.error.norm + 0.05 * self._tolerance):
            self.error.forgotten = 1
            return self._reject(step / 2)
        history.accept(step)
        self._steps += 1
        self.error.accept(step, error, local)
        self.state, self.step, self._local_norms, self._rejected = state, step, local_norms, False
        return True

    def _allowance(self) -> float:
        """The local error that the next step may make."""
        left = max(0.65 * self._tolerance - self.error.norm, 0.02 * self._tolerance)
        return max(min(0.2 * left * self.error.forgotten, self._most, self.linear / 2), AT_REST / 100)

    def _guess(self, step: float) -> None:
        history = self._history
        history.predict(step, min(self._order, len(history) - 1))
        if len(history) > 1:
            self._newton.temper(history.trial, history.latest)
            return
        # Cells that are very stiff at the start come to terms with their neighbours at once.
        divergence = self._cells.divergence
        low, high = divergence.slower_than(max(math.log(1e6 / (step * divergence.curvature)), 5))
        for bound, limit in ((low, np.maximum), (high, np.minimum)):
            if math.isfinite(bound):
                limit(history.trial, np.exp(np.minimum(self._cells.log_target + bound, 1)), out=history.trial)

    def _estimate(self, step: float) -> dict[int, float]:
        """Norms of the local error at this order, whose vector is kept, and at the orders that may come next."""
        history, order, local = self._history, self._order, self.error.local
        if len(history) == 1:
            # Implicit Euler errs by half of what a second step would take off the first one's change.
            change = history.trial - history.latest
            local[:] = change
            self._newton.respond(local, 0.005 * float(np.abs(change).sum()))
            local[:] = (local - change) / 2
            return {1: float(np.abs(local).sum())}
        others = [k for k in (order - 1, order + 1) if 1 <= k <= HIGHEST_ORDER and k < len(history)]
        return {k: history.local_error(step, k, local) for k in (*others, order)}

    def _first_step(self) -> float:
        """The time in which the cells would lose a small part of their mass."""
        q = self._history.trial
        q[:] = self._history.latest
        loss, part = self._newton.loss(q), 0.2 * math.sqrt(self._tolerance)
        step = part / max(float(loss.sum()), 1e-200)
        while step < 1e100 and np.minimum(100 * step * loss, q).sum() < part:
            step *= 100
        return step

    def _plan(self) -> None:
        """Choose the order that allows the longest step."""
        allowance = self._allowance()
        growth = {
            order: min(0.93 * (allowance / max(norm, 1e-300)) ** (1 / (order + 1)), LARGEST_GROWTH[order])
            for order, norm in self._local_norms.items()
        }
        best = max(growth, key=growth.__getitem__)
        if growth[best] > 1.05 * growth[self._order]:
            self._order = best
        self.step *= max(growth[self._order], 0.3)

    def _reject(self, step: float) -> bool:
        if self._rejected:
            self._order = max(self._order - 1, 1)
        self.step, self._rejected = step, True
        return False

    def _reframe(self, masses: Array) -> None:
        """Work from now on in a frame round `masses`."""
        old, energy = self._cells.frame, self._cells.energy
        self._cells.drop_traces(masses)
        new = Frame.around(old.paste(masses), energy.hops) if energy.divergence.degenerate else old
        if new != old:
            for vectors in (self._history, self.error):
                vectors.map(lambda values: new.cut(old.paste(values)))
            self._cells, self.state = Cells(energy, new), replace(self.state, masses=self._history.latest, frame=new)
        self._newton, self._past = Newton(self._cells), np.empty_like(self._history.latest)
