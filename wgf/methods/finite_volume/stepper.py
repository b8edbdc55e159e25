"""Backward differentiation of orders 1 to 5, with the global error under control.

Each step may add a share of what the tolerance still leaves, and more where the flow forgets its errors,
as it does at a front. A violent start takes many steps, whose errors are mostly forgotten long before the first
snapshot, so until `strict_from` the tolerance is wider by a power `lenience` of the time.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from wgf.errors import SolverError
from wgf.methods.finite_volume.cells import AT_REST, STUCK
from wgf.methods.finite_volume.global_error import GlobalError, Linearised
from wgf.numerics.arrays import Array
from wgf.numerics.bdf import HIGHEST_ORDER, History
from wgf.numerics.step_size import StepSize


class Stepper(ABC):
    """The control of the steps. A subclass knows the equation."""

    growth = 1.0  # the factor by which the flow itself may raise the global error in a step
    smooth = True  # is the rate of change sure to be continuous?
    rotating = False
    stuck = STUCK
    _newton: Linearised
    _size: StepSize

    def __init__(self, start: Array, tolerance: float, strict_from: float, lenience: float) -> None:
        self._tolerance, self._strict_from, self._lenience = tolerance, strict_from, lenience
        self._history, self._past, self.error = History(start), np.empty_like(start), GlobalError(start.size)
        self.time, self.iterations, self._steps = 0.0, 0, 0
        self._trusted = 0.5 * math.sqrt(tolerance)  # the largest error that the linearised flow carries well
        self._bearable = math.inf  # the largest local error that spares what is small but matters

    def step(self, goal: float, switched: bool = False) -> None:
        """Take one step toward `goal`. If the equation may have `switched` just now, the past may be no guide."""
        self.iterations = 0
        while shorter := self._attempt(goal):
            if not shorter > max(1e-15 * self.time, 1e-125):
                raise SolverError(self.stuck)
            self._size.reject(shorter)
            if switched:
                self._history.forget()
                self._size = StepSize(min(shorter, max(1e-4 * (goal - self.time), 1e-14 * goal)))

    @abstractmethod
    def _solve(self, step: float, time: float, tau: float, tolerance: float, leak: float) -> float | None:
        """Solve (y - past)/τ = dy/dt for the history's trial, or return the length of step to try instead."""

    @abstractmethod
    def _settle(self, time: float) -> float:
        """Mend the trial's sign, mass and energy, and return the error that this may add."""

    @abstractmethod
    def _bearable_after(self, step: float, local: float) -> float:
        """The bound on the next local error, given the last, whose vector is at hand."""

    @abstractmethod
    def _accept(self, step: float) -> None:
        """The trial has become the latest state."""

    def _weighed(self, error: Array, l1: float) -> float:
        """The size of a local error."""
        return l1

    def _attempt(self, goal: float) -> float | None:
        """Take a step, or return the length to try instead."""
        order = self._size.order
        step, time = self._size.toward(self.time, goal)
        limit, allowance = self._limits(time)
        if instead := self._propose(step, time, allowance):
            return instead
        cost = self._settle(time)

        errors = self._local_errors(step)
        local = errors[order] + cost
        if not local <= 2.5 * allowance:
            return step * max(0.1, 0.8 * (allowance / local) ** (1 / (order + 1)))
        bearable = self._bearable_after(step, local)
        error = self._global_error(step) + cost
        if not error <= max(0.85 * limit, self.growth * self.error.norm + 0.05 * limit):
            self.error.forgotten = 1
            return step / 2

        self._history.accept(step)
        self.error.accept(step, error, local)
        self.time, self._steps, self._bearable = time, self._steps + 1, bearable
        self._size.accept(step, errors, self._limits(time + step)[1], self.rotating)
        self._accept(step)
        return None

    def _propose(self, step: float, time: float, allowance: float) -> float | None:
        """Set the history's trial, or return the length of step to try instead."""
        tau = self._history.formula(step, self._size.order, self._past)
        # Mass that Newton loses is made up from all cells, an error that lasts. So its sum over steps is kept small.
        leak = min(0.05 * allowance, 0.2 * self._tolerance / (self._steps + 30))
        return self._solve(step, time, tau, 0.15 * allowance, leak)

    def _global_error(self, step: float) -> float:
        """Turn the trial's local error into its global one, and return the norm."""
        return self.error.try_step(self._newton, step, self._size.order)

    def _limits(self, time: float) -> tuple[float, float]:
        """The global error that is tolerated at `time`, and the local error that a step to it may make."""
        slack = (self._strict_from / time) ** self._lenience
        limit = max(min(slack * self._tolerance, self._trusted), self._tolerance)
        room = max(0.65 * limit - self.error.norm, 0.02 * limit, 0.01 * self.error.norm)
        allowance = min(0.2 * room * self.error.forgotten, self.error.share * limit, self._bearable, self._trusted / 2)
        return limit, max(allowance, AT_REST / 100)

    def _local_errors(self, step: float) -> dict[int, float]:
        """Norms of the local error at this order, whose vector is kept, and at the orders that may come next."""
        history, order, local = self._history, self._size.order, self.error.local
        if len(history) == 1:
            # Implicit Euler errs by half of what a second step would take off the first one's change.
            change = history.trial - history.latest
            local[:] = change
            self._newton.respond(local, float(np.abs(change).sum()), 0.005)
            local[:] = (local - change) / 2
            return {1: self._weighed(local, float(np.abs(local).sum()))}
        others = [k for k in (order - 1, order + 1) if 1 <= k <= HIGHEST_ORDER and k < len(history)]
        if self._steps > 20 and self._steps % 3:
            others = []
        return {k: self._weighed(local, history.local_error(step, k, local, self.smooth)) for k in (*others, order)}
