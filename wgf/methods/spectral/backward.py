"""Backward differentiation of orders 1 to 5, and the linear solves that every flow shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from wgf.methods.spectral.errors import StalledError, UnresolvedError
from wgf.numerics.arrays import Array
from wgf.numerics.bdf import HIGHEST_ORDER, History
from wgf.numerics.gmres import gmres
from wgf.numerics.step_size import StepSize
from wgf.problem.divergences import TINY

MOST_ITERATIONS = 12
MOST_PRODUCTS = 30
MOST_FAILURES = 30
MOST_STUMBLES = 100
SLOW_SOLVE = 3.0  # products for each factor of e, beyond which an incomplete preconditioner is given up
SUDDEN = 50  # a step this much shorter than the last has met a switch, across which the past misleads
TIGHTEST = 1e-6  # reduction of the residual in one linear solve


class Backward(ABC):
    _least_outflow: float  # the rate at which the slowest node empties
    _most_outflow = np.inf  # that of the fastest, which bounds how much of a first step's change is error
    _rotating = False
    _timed = False  # does the equation change with time?

    def __init__(self, weights: Array, start: Array, tolerance: float, speed: float) -> None:
        self._weights, self._allowance, self._first = weights, max(tolerance / 30, 2e-14), 1e-3 * tolerance / speed
        self._products, self._failures, self._stumbles, self._scratch = 0, 0.0, 0, np.empty(start.size)
        self._best = self._wasted = np.inf  # products per digit with fresh factors, and those lost since to stale ones
        self._effort, self._thorough_until = 0.0, -np.inf  # the first is the recent products per digit
        self.resume(0.0, start)

    @property
    def q(self) -> Array:
        return self.unknown

    def resume(self, time: float, unknown: Array) -> None:
        self.time, self.unknown = time, unknown
        self._restart()

    def _restart(self) -> None:
        """Forget the past."""
        self._history, self._last, self._last_order = History((self._weights * self.unknown).ravel()), 0.0, 1
        self._size = StepSize(max(self._first, 1e-11 * self.time))

    @abstractmethod
    def _solve(self, guess: Array, past: Array, tau: float, step: float, time: float) -> Array | None:
        """The u for which (u - past)/τ = du/dt at `time`, the end of the `step`; None on failure."""

    def _norm(self, error: Array, l1: float) -> float:
        """What an error of the unknown, times the weights, does to the density. Its own L1 norm is given."""
        return l1

    def through(self, stops: Array, goal: float) -> Iterator[tuple[float, int]]:
        """`advance`, but starting afresh at each of the `stops` on the way."""
        for end in [*stops[(self.time <= stops) & (stops < goal)].tolist(), goal]:
            if end - self.time > 1e-13 * end:
                yield from self.advance(end)
            elif end == goal:
                self.time = goal
                yield goal, 0
            if end < goal:
                self._restart()

    def advance(self, goal: float) -> Iterator[tuple[float, int]]:
        """Step to `goal`, giving the end and the number of products of each step."""
        while self.time < goal:
            self._products = 0
            while shorter := self._attempt(goal):
                if self._timed and SUDDEN * shorter < self._last:
                    self._restart()
                    shorter = self._size.length
                self._size.reject(shorter)
                if not shorter > max(1e-13 * self.time, 1e-40) or self._failures > MOST_FAILURES:
                    raise UnresolvedError
            if self._stumbles > MOST_STUMBLES and goal - self.time > 1e3 * self._size.length:
                raise StalledError
            yield self.time, self._products

    def _attempt(self, goal: float) -> float | None:
        """Take a step, or return the length to try instead."""
        history, order, shape = self._history, self._size.order, self.unknown.shape
        step, time = self._size.toward(self.time, goal)
        # What a linear solve leaves over leaks mass across a high barrier, in proportion to the step. That noise shows
        # in very stiff steps that stay far shorter than the time, or whose error is a good part of all that they move.
        stiff = step * self._least_outflow > 1e3
        self._stumbles += bool(stiff and 1e3 * step < min(self.time, goal - self.time))
        self._demand(stiff, time)
        tau = history.formula(step, order, self._scratch)
        history.predict(step, min(order, len(history) - 1))
        guess, past = (masses.reshape(shape) / self._weights for masses in (history.trial, self._scratch))
        with np.errstate(all="ignore"):
            solved = self._solve(guess, past, tau, step, time)
        if solved is None:
            self._failures += 1
            return step / 4
        history.trial[:] = (self._weights * solved).ravel()

        if len(history) == 1:
            change = history.trial - history.latest
            errors = {1: self._norm(change, float(np.abs(change).sum())) * min(step * self._most_outflow, 1)}
        else:
            # An order is kept for two steps, or the kinks of switching to and fro would pass for errors.
            near = (order - 1, order, order + 1) if order == self._last_order else (order,)
            orders = [k for k in near if 1 <= k <= HIGHEST_ORDER and k < len(history)]
            errors = {k: self._norm(self._scratch, history.local_error(step, k, self._scratch)) for k in orders}
        if not errors[order] <= 3 * self._allowance:
            self._stumbles += bool(stiff and errors[order] > 0.01 * np.abs(history.trial - history.latest).sum())
            return step * max(1e-3, 0.8 * (self._allowance / errors[order]) ** (1 / (order + 1)))
        history.accept(step)
        self._last_order = order
        self._size.accept(step, errors, self._allowance, self._rotating)
        self.time, self.unknown, self._last, self._failures = time, solved, step, max(self._failures - 0.1, 0)
        return None

    @property
    def _thorough(self) -> bool:
        """Is an incomplete preconditioner too weak for now?"""
        return self.time <= self._thorough_until

    def _demand(self, thorough: bool, time: float) -> None:
        """A first layer may be far stiffer than what follows, so an incomplete one is tried again later."""
        if thorough:
            self._wasted = self._wasted if self._thorough else np.inf
            self._thorough_until = max(self._thorough_until, 10 * time)

    def _stale(self, cheap: bool = False) -> bool:
        """Is it time to factor the preconditioner afresh? If so, the caller must."""
        if stale := cheap or self._wasted > 15:
            self._wasted, self._best = 0, np.inf
        return stale

    def _krylov(self, operator: Callable[[Array], Array], rhs: Array, tolerance: float) -> tuple[Array, float]:
        """The solution of a preconditioned system, whose residuals are like L1 errors, and a guess at its error."""
        size = float(np.sqrt(np.vdot(rhs, rhs)))
        reduction = min(max(0.5 * tolerance / (size + TINY), TIGHTEST), 0.3) if self._stumbles < 5 else TIGHTEST
        scaled, products = gmres(operator, rhs, reduction, MOST_PRODUCTS)
        self._products += products + 1
        self._best = min(self._best, max(products, 1) / -math.log(reduction))
        self._wasted += products + self._best * math.log(reduction) + 0.2
        self._effort += 0.2 * (products / -math.log(reduction) - self._effort)
        self._demand(products == MOST_PRODUCTS or self._effort > SLOW_SOLVE, self.time)
        return scaled, size * (reduction if products < MOST_PRODUCTS else 0.1)
