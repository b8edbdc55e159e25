"""Implicit steps of any law, by Newton's method in q."""

from collections.abc import Iterator

import numpy as np

from wgf.methods.spectral.backward import MOST_ITERATIONS, Backward
from wgf.methods.spectral.errors import UnresolvedError
from wgf.methods.spectral.general.laws import State
from wgf.methods.spectral.general.transport import Transport
from wgf.methods.spectral.newton import bent
from wgf.numerics.arrays import Array
from wgf.numerics.bdf import HIGHEST_ORDER, History

MOST_EULER_STEPS = 30
LONGEST_STEP = 1e12  # of those, in the first time scale
ROUND_OFF = 1e-13  # below which a residual that has stopped falling is accepted


class Stepper(Backward):
    """The `ledger` holds the mass gone by each wall, then ∫ mass dt. It takes the same steps, so no mass is lost."""

    def __init__(self, transport: Transport, start: Array, tolerance: float, end: float) -> None:
        self._transport, self._law, space = transport, transport.law, transport.law.space
        self._outflow = transport.outflow(self._law.state(start))
        self._least_outflow, self._closed = float(self._outflow.min()), not space.grid.absorbing
        # About the rate at which the start changes, if it has features a few nodes wide.
        speed = float((space.weights * np.minimum(start * self._outflow, 1e6 * np.median(self._outflow))).sum())
        self.speed = speed / max(space.shape) + self._law.problem.fisher_rao + 1 / end or 1.0
        self.ledger, self._instability = np.zeros(2 * start.ndim + 1), 0.0
        # Without diffusion, the ripples of a series are carried along undamped, as in a rotation.
        self._rotating = self._law.problem.rotates or not all(map(self._law.diffuses, range(start.ndim)))
        self._timed = self._law.timed
        super().__init__(space.weights, start, tolerance, self.speed)

    def _restart(self) -> None:
        super()._restart()
        self._accounts, self._factored_for = History(self.ledger), np.nan

    def _attempt(self, goal: float) -> float | None:
        self._follow_growth()
        shorter = super()._attempt(goal)
        if shorter is None:
            self._accounts.accept(self._last)
            self.ledger = self._accounts.latest.copy()
        return shorter

    def _follow_growth(self) -> None:
        """A density too faint for the error control may yet grow, and long or crude steps would hold it down."""
        if self._size.length * self._instability > (most := min(3 * self._allowance**0.2, 0.3)):
            self._size.length = most / self._instability
            self._size.order = max(self._size.order, min(len(self._history) - 1, HIGHEST_ORDER - 1))

    def _solve(self, q: Array, past: Array, tau: float, step: float, time: float) -> Array | None:
        self._transport.set_time(time)
        accounts = self._accounts.trial
        self._accounts.formula(step, self._size.order, before := np.empty(accounts.size))
        if (solved := self._newton(q, past, tau)) is None:
            return None
        mass = (self._weights * solved).sum()
        if self._closed:
            accounts[:] = 0
            return solved / mass
        # What the solve has left over goes to the walls' account, where it does no harm to the density.
        exits = self._transport.rate(self._law.state(solved))[1]
        gone = before[:-1] + tau * exits
        shares = np.abs(exits) / max(np.abs(exits).sum(), 1e-300)
        accounts[:] = *(gone + shares * (1 - mass - gone.sum())), before[-1] + tau * mass
        return solved

    def _newton(self, q: Array, past: Array, tau: float, slack: float = 0.0) -> Array | None:
        """It stops at the tolerance, or at `slack` times the whole change if that is more."""
        law, tolerance, scale, last = self._law, 0.1 * self._allowance, np.sqrt(self._weights), np.inf
        if law.floor is not None:
            q = np.maximum(np.where(q > self.q / 2, q, self.q), law.floor)
        for iteration in range(2 * MOST_ITERATIONS):
            state = law.state(q)
            self._instability = state.instability
            if self._stale(iteration > 1 or not 1 / 3 < tau / self._factored_for < 3):
                self._inverse = self._transport.inverse(state, tau, self._thorough)
                self._outflow = self._transport.outflow(state)
                self._factored_for, self._most_outflow = tau, float(self._outflow.max()) + self.speed
            residual = (past - q) / tau + self._balanced(self._transport.rate(state)[0], q)
            rhs = (scale * self._inverse(residual)).ravel()
            size = float(np.linalg.norm(rhs))
            if not size < 1e100 or (law.linear and iteration > 3):
                return None
            if not iteration:
                tolerance = max(tolerance, slack * min(size, 1))
            elif size < tolerance or last / 2 < size < ROUND_OFF:
                return q
            change, error = self._correction(state, q, tau, rhs, tolerance)
            if law.linear and error <= tolerance:
                return q + change
            stiffness, last = tau * self._outflow, size
            q = (
                q + change
                if np.all(state.exponent == 1)
                else bent(q, change, stiffness, state.exponent, law.floor is None)
            )
        return None

    def _correction(self, state: State, q: Array, tau: float, rhs: Array, tolerance: float) -> tuple[Array, float]:
        scale = np.sqrt(self._weights)

        def operator(scaled: Array) -> Array:
            change = scaled.reshape(q.shape) / scale
            return (
                scale * self._inverse(change / tau - self._balanced(self._transport.response(state, change), q))
            ).ravel()

        scaled, error = self._krylov(operator, rhs, tolerance)
        return scaled.reshape(q.shape) / scale, error

    def _balanced(self, rate: Array, q: Array) -> Array:
        """Without the mass that round-off has added, which a long step would magnify."""
        return rate - q * (self._weights * rate).sum() if self._closed else rate

    def settle(self, q: Array) -> Iterator[int]:
        """Go from q to a state of rest by ever longer Euler steps, of any error. Gives the products of each."""
        self.unknown, tau, calm, failures = q, 1 / self.speed, 0, 0
        self._demand(True, np.inf)
        for _ in range(MOST_EULER_STEPS):
            self._products = 0
            with np.errstate(all="ignore"):
                solved = self._newton(self.q, self.q, tau, 1e-3)
            if solved is None:
                tau, failures = tau / 30, failures + 1
                if failures > 3:
                    break
                continue
            solved /= (self._weights * solved).sum()
            still = self._law.space.distance(solved, self.q) < 3 * self._allowance
            calm = calm + 1 if still else 0
            self.unknown, tau = solved, min(30 * tau, LONGEST_STEP / self.speed)
            yield self._products
            if calm == 2:
                return
        raise UnresolvedError
