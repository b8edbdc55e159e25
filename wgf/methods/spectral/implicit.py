"""Stiff or nonlinear flows: backward differentiation, with Newton's method and preconditioned GMRES."""

import math
from collections.abc import Iterator

import numpy as np

from wgf.methods.spectral.flow import Flow, Linearisation, UnresolvedError
from wgf.methods.spectral.preconditioner import Preconditioner
from wgf.numerics.bdf import HIGHEST_ORDER, History
from wgf.numerics.gmres import gmres
from wgf.numerics.step_size import StepSize
from wgf.problem.arrays import Array
from wgf.problem.divergences import TINY

MOST_ITERATIONS = 12
MOST_PRODUCTS = 30
MOST_FAILURES = 30
MOST_STUMBLES = 100
TIGHTEST = 1e-6  # reduction of the residual in one linear solve


class StalledError(UnresolvedError):
    """Noise in the linear solves keeps the steps far shorter than the flow would allow."""


class Implicit:
    def __init__(self, flow: Flow, tolerance: float) -> None:
        self._flow, self._weights, self._allowance = flow, flow.space.weights, max(tolerance / 30, 2e-14)
        self._history, self._preconditioner = History((self._weights * flow.start).ravel()), Preconditioner(flow)
        self._size, self._scratch = StepSize(1e-3 * tolerance / flow.divergence.curvature), np.empty(flow.start.size)
        self._products, self._failures, self._stumbles = 0, 0.0, 0
        self._best = self._wasted = np.inf  # products per digit with fresh factors, and those lost since to stale ones
        self._signed = flow.divergence.reach[0] == -np.inf or flow.divergence.pressure(np.array([-30.0])).ratio[0] > 0
        self.time, self.q = 0.0, flow.start

    def advance(self, goal: float) -> Iterator[tuple[float, int]]:
        """Step to `goal`, giving the end and the number of products of each step."""
        while self.time < goal:
            self._products = 0
            while shorter := self._attempt(goal):
                self._size.reject(shorter)
                if not shorter > max(1e-13 * self.time, 1e-40) or self._failures > MOST_FAILURES:
                    raise UnresolvedError
            if self._stumbles > MOST_STUMBLES and goal - self.time > 1e3 * self._size.length:
                raise StalledError
            yield self.time, self._products

    def _attempt(self, goal: float) -> float | None:
        """Take a step, or return the length to try instead."""
        history, order, shape = self._history, self._size.order, self.q.shape
        step, time = self._size.toward(self.time, goal)
        # What a linear solve leaves over leaks mass across a high barrier, in proportion to the step. That noise shows
        # in very stiff steps that stay far shorter than the time, or whose error is a good part of all that they move.
        stiff = step * self._flow.divergence.curvature * self._preconditioner.outflow.min() > 1e3
        self._stumbles += bool(stiff and 1e3 * step < min(self.time, goal - self.time))
        tau = history.formula(step, order, self._scratch)
        history.predict(step, min(order, len(history) - 1))
        guess, past = (masses.reshape(shape) / self._weights for masses in (history.trial, self._scratch))
        if not self._flow.divergence.linear:
            guess = np.where(np.abs(guess - self.q) < 0.5 * np.abs(self.q), guess, self.q)
        if not self._signed:
            guess = np.maximum(guess, self._floor(step))
        with np.errstate(all="ignore"):
            q = self._solve(guess, past, tau)
        if q is None:
            self._failures += 1
            return step / 4
        q /= (self._weights * q).sum()
        history.trial[:] = (self._weights * q).ravel()

        if len(history) == 1:
            errors = {1: float(np.abs(history.trial - history.latest).sum())}
        else:
            orders = [k for k in (order - 1, order, order + 1) if 1 <= k <= HIGHEST_ORDER and k < len(history)]
            errors = {k: history.local_error(step, k, self._scratch) for k in orders}
        if not errors[order] <= 3 * self._allowance:
            self._stumbles += bool(stiff and errors[order] > 0.01 * np.abs(history.trial - history.latest).sum())
            return step * max(1e-3, 0.8 * (self._allowance / errors[order]) ** (1 / (order + 1)))
        history.accept(step)
        self._size.accept(step, errors, self._allowance)
        self.time, self.q, self._failures = time, q, max(self._failures - 0.1, 0)
        return None

    def _floor(self, step: float) -> Array:
        """Below this, where P(0) is infinite, diffusion would fill a node in a millionth of the step."""
        f = self._flow.divergence
        speed = 1e6 / (step * f.curvature * self._preconditioner.outflow.min())
        return np.maximum(self._flow.target * math.exp(f.slower_than(max(math.log(speed), 5))[0]), TINY)

    def _solve(self, q: Array, past: Array, tau: float) -> Array | None:
        """Newton's method in y for (q - past)/τ = p^(1-θ) L y(q)."""
        flow, tolerance = self._flow, 0.1 * self._allowance
        exchange = tau * self._preconditioner.outflow * flow.lift  # what a change of y moves in q
        now = flow.linearise(q)
        for _ in range(MOST_ITERATIONS):
            residual = (past - q) / (tau * flow.lift) + flow.apply(now.y)
            change, error = self._solve_linear(residual, now.response / (tau * flow.lift), now.response, tolerance)
            linear_q, linear_y = q + now.response * change, now.y + change
            q = linear_q if flow.divergence.linear else self._update(q, now, change, exchange)
            now = flow.linearise(q)
            missed = np.maximum(np.abs(now.y - linear_y) - 1e-14 * np.abs(linear_y), 0)
            defects = np.maximum(np.abs(q - linear_q) - 1e-14 * np.abs(q), 0) + missed * np.minimum(
                exchange, now.response
            )
            error += float((self._weights * defects).sum())
            if not error > tolerance:
                return q if error >= 0 else None
        return None

    def _update(self, q: Array, now: Linearisation, change: Array, exchange: Array) -> Array:
        """Move q + exchange * y in a straight line, taking it as the power of q that bends alike."""
        gain, stiffness = now.response * change, exchange / now.response
        power = (1 + stiffness * now.exponent) / (1 + stiffness)
        old = np.copysign(np.maximum(np.abs(q), TINY), q)
        if np.abs(relative := gain / old).max() * max(np.abs(power).max(), 1) < 0.01:
            return q + gain * (1 + (1 - power) / 2 * relative)
        lean = np.where(np.abs(power) > 1e-9, power, 1e-9) * relative
        flips = (lean < -1) & self._signed
        growth = np.where(flips, np.log(-1 - lean), np.log1p(np.maximum(lean, -1 if self._signed else -0.999)))
        growth *= np.where(lean == 0, 0, relative / lean)
        new = np.where(flips, -old, old) * np.exp(growth if self._signed else np.maximum(growth, -10))
        whole = np.abs(gain) * (1 + stiffness)
        return new.clip(q - whole, q + whole)

    def _solve_linear(self, residual: Array, capacity: Array, response: Array, tolerance: float) -> tuple[Array, float]:
        """The change of y that solves (capacity - L) change = residual, and a guess at the L1 error left in q."""
        flow, preconditioner = self._flow, self._preconditioner
        if preconditioner.cheap or self._wasted > 15:
            preconditioner.factor(capacity)
            self._wasted, self._best = 0, np.inf
        # Errors count as they show in q, and also in y, which passes them to other nodes.
        scale = np.sqrt(self._weights) * (response + 0.01 * flow.lift.max() / flow.divergence.curvature)

        def operator(scaled: Array) -> Array:
            y = scaled.reshape(scale.shape) / scale
            return (scale * preconditioner.solve(capacity * y - flow.apply(y))).ravel()

        rhs = (scale * preconditioner.solve(residual)).ravel()
        size = float(np.sqrt(np.vdot(rhs, rhs)))
        reduction = min(max(0.5 * tolerance / (size + TINY), TIGHTEST), 0.3) if self._stumbles < 5 else TIGHTEST
        scaled, products = gmres(operator, rhs, reduction, MOST_PRODUCTS)
        self._products += products + 1
        self._best = min(self._best, max(products, 1) / -math.log(reduction))
        self._wasted += products + self._best * math.log(reduction) + 0.2
        return scaled.reshape(scale.shape) / scale, size * (reduction if products < MOST_PRODUCTS else 0.1)
