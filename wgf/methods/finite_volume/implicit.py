"""Nonlinear flows: backward differentiation of orders 1 to 5, with the global error under control.

An estimate of the global error is carried along by the linearised flow, which damps it as it damps the
error itself. Each step may add a share of what the tolerance still leaves.
"""

import math
from collections.abc import Iterator

import numpy as np

from wgf.errors import SolverError
from wgf.methods.finite_volume.cells import AT_REST, Cells, State
from wgf.methods.finite_volume.newton import Newton
from wgf.numerics.bdf import HIGHEST_ORDER, History
from wgf.problem.grid import Array

LARGEST_GROWTH = (0, 5.0, 3.0, 2.0, 1.7, 1.5)  # of the step, by order
DEBUG = False
SHARE = 0.2
NEWTON = 0.1


def follow_nonlinear(cells: Cells, ticks: Array, tolerance: float) -> Iterator[tuple[State, dict[str, float]]]:
    """The state after each step. Steps end on each of `ticks`."""
    stepper = _Stepper(cells, tolerance)
    for tick in ticks.tolist():
        while stepper.state.time < tick:
            yield stepper.advance(tick)


class _Stepper:
    def __init__(self, cells: Cells, tolerance: float) -> None:
        self._cells, self._tolerance, self._newton = cells, tolerance, Newton(cells)
        self.state = cells.initial
        self._history = History(self.state.masses)
        self._past, self._local, self._error = np.zeros((3, cells.target.size))
        self._error_norm, self._order, self._held = 0.0, 1, 0
        self._step = self._first_step()

    def _first_step(self) -> float:
        """The time in which the cells would lose a small part of their mass."""
        q, newton = self._history.trial, self._newton
        q[:] = self._history.latest
        newton.evaluate(q)
        loss = np.minimum(np.maximum(-newton.rate(), 0), q * newton.outflow * newton.diffusivity)
        part = 0.2 * math.sqrt(self._tolerance)
        step = part / max(loss.sum(), 1e-200)
        for _ in range(60):
            if step > 1e100 or np.minimum(100 * step * loss, q).sum() > part:
                break
            step *= 100
        return step

    def advance(self, goal: float) -> tuple[State, dict[str, float]]:
        """Take one step toward `goal`."""
        before = self._newton.iterations
        if self.state.distance <= AT_REST:
            self.state = self._cells.rest(goal)
        else:
            for _ in range(100):
                if self._attempt(goal):
                    break
            else:
                raise SolverError(f"no time step succeeds at t = {self.state.time / self._cells.clock:.6g}")
        return self.state, {"error": self._error_norm, "iterations": self._newton.iterations - before}

    def _allowance(self) -> float:
        """The local error that the next step may make."""
        left = max(0.8 * self._tolerance - self._error_norm, 0.02 * self._tolerance)
        return max(min(SHARE * left, 3e-3 * self.state.distance), 2e-14)

    def _attempt(self, goal: float) -> bool:
        history, newton, order, allowance = self._history, self._newton, self._order, self._allowance()
        left = goal - self.state.time
        count = math.ceil(left / self._step * 0.95)
        step = left / count if count < 4 else self._step
        time = goal if count == 1 else self.state.time + step

        tau = history.formula(step, order, self._past)
        np.maximum(self._past, 0, out=self._past)
        self._past *= 1 / self._past.sum()
        self._guess(step)
        its = newton.iterations
        cyc = newton._solver.cycles
        if not newton.solve(history.trial, self._past, tau, NEWTON * allowance):
            if DEBUG:
                print("NEWTON FAILED", time, step)
            return self._reject(step / 5)
        state, cost = self._cells.settle(time, history.trial, self.state, self._tolerance)

        errors = self._local_errors(step)
        error = errors[order] + cost
        if DEBUG:
            print(
                f"t {time / self._cells.clock:.3g} dt {step / self._cells.clock:.3g} k {order} err/allow {error / allowance:.2f} allow {allowance:.1e} E {self._error_norm:.1e} cost {cost:.1e} its {newton.iterations - its} cyc {newton._solver.cycles - cyc} F {state.divergence:.4g}"
            )
        if not error <= 2 * allowance:
            return self._reject(step * max(0.8 * (allowance / error) ** (1 / (order + 1)), 0.1))
        self._error += self._local
        self._error_norm = newton.carry(self._error, step) + cost
        history.accept(step)
        self.state, self._held = state, self._held + 1
        self._plan(step, errors)
        return True

    def _guess(self, step: float) -> None:
        history = self._history
        history.predict(step, min(self._order, len(history) - 1))
        if len(history) > 1:
            np.maximum(history.trial, 0.2 * history.latest, out=history.trial)
            return
        # Cells that are very stiff at the start come to terms with their neighbours at once.
        divergence = self._cells.divergence
        low, high = divergence.slower_than(max(math.log(1e6 / (step * divergence.curvature)), 5))
        for bound, limit in ((low, np.maximum), (high, np.minimum)):
            if math.isfinite(bound):
                limit(history.trial, np.exp(np.minimum(self._cells.log_target + bound, 1)), out=history.trial)

    def _local_errors(self, step: float) -> dict[int, float]:
        """Norms of the local error at this order, which is left in `_local`, and at the orders that may come next."""
        history, order = self._history, self._order
        if len(history) == 1:
            # Implicit Euler errs by half of what a second step would take off the first one's change.
            change = history.trial - history.latest
            self._local[:] = change
            self._newton.carry(change, step)
            self._local[:] = (change - self._local) / 2
            return {1: float(np.abs(self._local).sum())}
        others = [k for k in (order - 1, order + 1) if 1 <= k <= HIGHEST_ORDER and k < len(history)]
        return {k: history.local_error(step, k, self._local) for k in (*others, order)}

    def _plan(self, step: float, errors: dict[int, float]) -> None:
        allowance = self._allowance()

        def growth(order: int) -> float:
            return 0.9 * (allowance / max(errors[order], 1e-300)) ** (1 / (order + 1))

        def merit(order: int) -> float:
            return min(growth(order), LARGEST_GROWTH[order]) * (1.05 if order == self._order else 1)

        order = max(errors, key=merit)
        self._step = step * min(max(growth(order), 0.3), LARGEST_GROWTH[order])
        if order != self._order:
            self._order, self._held = order, 0

    def _reject(self, step: float) -> bool:
        if self._held < 0:
            self._order = max(self._order - 1, 1)
        self._step, self._held = step, -1
        return False
