"""Stiff or nonlinear flows: backward differentiation, with Newton's method and preconditioned GMRES."""

import math
from collections.abc import Callable

import numpy as np

from wgf.methods.spectral.backward import MOST_ITERATIONS, Backward
from wgf.methods.spectral.forces import LEAST_LOG_TARGET
from wgf.methods.spectral.newton import bent, signed
from wgf.methods.spectral.preconditioner import Preconditioner
from wgf.methods.spectral.relaxation.filters import Filters
from wgf.methods.spectral.relaxation.flow import Flow
from wgf.numerics.arrays import Array
from wgf.numerics.hops import Hops
from wgf.numerics.jit import reduction
from wgf.problem.divergences import TINY
from wgf.problem.grid import Grid


class Stepper(Backward):
    def __init__(self, flow: Flow, tolerance: float) -> None:
        super().__init__(flow.space.weights, flow.start, tolerance, flow.divergence.curvature)
        self._flow, self._signed, hops = flow, signed(flow.divergence), _hops(flow)
        self._preconditioner = Preconditioner(hops, even=all(flow.space.periodic))
        outflow = hops.rates.sum((0, 1)).reshape(flow.space.shape)
        self._least_outflow = flow.divergence.curvature * outflow.min()
        self._exchange = outflow * flow.lift  # the rate at which a change of y moves q
        self._to_mass, self._root_weights = self._weights * flow.lift, np.sqrt(self._weights)
        self._over_lift, self._least_response = 1 / flow.lift, 0.01 * flow.lift.max() / flow.divergence.curvature

    def _floor(self, step: float) -> Array:
        """Below this, where P(0) is infinite, diffusion would fill a node in a millionth of the step."""
        f = self._flow.divergence
        speed = 1e6 / (step * self._least_outflow)
        return np.maximum(self._flow.target * math.exp(f.slower_than(max(math.log(speed), 5))[0]), TINY)

    def _solve(self, q: Array, past: Array, tau: float, step: float, time: float) -> Array | None:
        """Newton's method in y for (q - past)/τ = p^(1-θ) L y(q)."""
        flow, tolerance = self._flow, 0.1 * self._allowance
        if not flow.divergence.linear:
            q = np.where(np.abs(q - self.q) < 0.5 * np.abs(self.q), q, self.q)
        if not self._signed:
            q = np.maximum(q, self._floor(step))
        exchange, inertia = tau * self._exchange, (1 / tau) * self._over_lift
        now = flow.linearise(q)
        for _ in range(MOST_ITERATIONS):
            residual = (past - q) * inertia + flow.apply(now.y)
            change, error = self._solve_linear(residual, now.response * inertia, now.response, tolerance)
            gain = now.response * change
            linear_q, linear_y = q + gain, now.y + change
            if flow.divergence.linear:
                q = linear_q
            else:
                q = bent(q, gain, exchange / now.response, now.exponent, self._signed)
            now = flow.linearise(q)
            error += _defect(*map(np.ravel, (self._weights, q, linear_q, now.y, linear_y, exchange, now.response)))
            if not error > tolerance:
                return q / np.vdot(self._weights, q) if error >= 0 else None
        return None

    def _solve_linear(self, residual: Array, capacity: Array, response: Array, tolerance: float) -> tuple[Array, float]:
        """The change of y that solves (capacity - L) change = residual, and a guess at the L1 error left in q."""
        operator, inverse = self._system(capacity)
        # Errors count as they show in q, and also in y, which passes them to other nodes.
        scale = self._root_weights * (response + self._least_response)
        scaled, error = self._krylov(
            lambda v: (scale * inverse(operator(v.reshape(scale.shape) / scale))).ravel(),
            (scale * inverse(residual)).ravel(),
            tolerance,
        )
        return scaled.reshape(scale.shape) / scale, error

    def _system(self, capacity: Array) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
        """capacity - L, and its rough inverse."""
        flow, to_mass = self._flow, self._to_mass
        if flow.well is not None and Filters.suit(total := capacity + flow.well):
            filters = Filters(total, flow.symbol)
            return filters.operator, filters.inverse
        if self._stale(not self._preconditioner.costly(self._thorough)):
            self._inverse = self._preconditioner.inverse(capacity, self._thorough)
        return lambda y: capacity * y - flow.apply(y), lambda residual: self._inverse(to_mass * residual) / to_mass


@reduction
def _defect(
    weights: Array, q: Array, linear_q: Array, y: Array, linear_y: Array, exchange: Array, response: Array
) -> float:
    """The L1 error that the linearisation has left in q, beyond round-off."""
    total = 0.0
    for i in range(len(q)):
        in_q = np.maximum(abs(q[i] - linear_q[i]) - 1e-14 * abs(q[i]), 0)
        in_y = np.maximum(abs(y[i] - linear_y[i]) - 1e-14 * abs(linear_y[i]), 0)
        total += weights[i] * (in_q + in_y * min(exchange[i], response[i]))
    return total


def _hops(flow: Flow) -> Hops:
    space, padding = flow.space, 2 - len(flow.scales)
    boundary = {name: "periodic" if wraps else "no-flux" for name, wraps in zip("xy", space.periodic, strict=False)}
    cells = Grid(*((0, size) for size in space.shape), cells=space.shape, boundary=boundary)
    rates = Hops.scharfetter_gummel(np.maximum(flow.log_target, LEAST_LOG_TARGET), cells.axes, 1).rates
    for index, (basis, scale) in enumerate(zip(space.bases, flow.scales, strict=True), padding):
        gaps = basis.gaps
        for side, gap in enumerate((np.roll(gaps, 1), gaps)):
            rates[index, side].swapaxes(index, -1)[...] *= scale / (gap * basis.weights)
    widths = [1 / (basis.size * np.sqrt(scale)) for basis, scale in zip(space.bases, flow.scales, strict=True)]
    return Hops(rates, (np.inf,) * padding + tuple(widths), (False,) * padding + space.periodic)
