"""Stiff or nonlinear flows: backward differentiation, with Newton's method and preconditioned GMRES."""

import math

import numpy as np

from wgf.methods.spectral.backward import MOST_ITERATIONS, Backward, bent, signed
from wgf.methods.spectral.flow import LEAST_LOG_TARGET, Flow
from wgf.methods.spectral.preconditioner import Preconditioner
from wgf.numerics.hops import Hops
from wgf.problem.arrays import Array
from wgf.problem.divergences import TINY
from wgf.problem.grid import Grid


class Implicit(Backward):
    def __init__(self, flow: Flow, tolerance: float) -> None:
        super().__init__(flow.space.weights, flow.start, tolerance, flow.divergence.curvature)
        self._flow, self._signed, hops = flow, signed(flow.divergence), _hops(flow)
        self._preconditioner = Preconditioner(hops, even=all(flow.space.periodic))
        self._outflow = hops.rates.sum((0, 1)).reshape(flow.space.shape)
        self._least_outflow = flow.divergence.curvature * self._outflow.min()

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
        exchange = tau * self._outflow * flow.lift  # what a change of y moves in q
        now = flow.linearise(q)
        for _ in range(MOST_ITERATIONS):
            residual = (past - q) / (tau * flow.lift) + flow.apply(now.y)
            change, error = self._solve_linear(residual, now.response / (tau * flow.lift), now.response, tolerance)
            gain = now.response * change
            linear_q, linear_y = q + gain, now.y + change
            q = (
                linear_q
                if flow.divergence.linear
                else bent(q, gain, exchange / now.response, now.exponent, self._signed)
            )
            now = flow.linearise(q)
            missed = np.maximum(np.abs(now.y - linear_y) - 1e-14 * np.abs(linear_y), 0)
            defects = np.maximum(np.abs(q - linear_q) - 1e-14 * np.abs(q), 0) + missed * np.minimum(
                exchange, now.response
            )
            error += float((self._weights * defects).sum())
            if not error > tolerance:
                return q / (self._weights * q).sum() if error >= 0 else None
        return None

    def _solve_linear(self, residual: Array, capacity: Array, response: Array, tolerance: float) -> tuple[Array, float]:
        """The change of y that solves (capacity - L) change = residual, and a guess at the L1 error left in q."""
        flow = self._flow
        if self._stale(not self._preconditioner.costly(self._thorough)):
            self._inverse = self._preconditioner.inverse(capacity, self._thorough)
        # Errors count as they show in q, and also in y, which passes them to other nodes.
        scale = np.sqrt(self._weights) * (response + 0.01 * flow.lift.max() / flow.divergence.curvature)
        to_mass = self._weights * flow.lift
        from_mass = scale / to_mass

        def operator(scaled: Array) -> Array:
            y = scaled.reshape(scale.shape) / scale
            return (from_mass * self._inverse(to_mass * (capacity * y - flow.apply(y)))).ravel()

        scaled, error = self._krylov(operator, (from_mass * self._inverse(to_mass * residual)).ravel(), tolerance)
        return scaled.reshape(scale.shape) / scale, error


def _hops(flow: Flow) -> Hops:
    space, padding = flow.space, 2 - len(flow.scales)
    boundary = {name: "periodic" if wraps else "no-flux" for name, wraps in zip("xy", space.periodic, strict=False)}
    cells = Grid(*((0, size) for size in space.shape), cells=space.shape, boundary=boundary)
    rates = Hops.scharfetter_gummel(np.maximum(flow.log_target, LEAST_LOG_TARGET), cells, 1).rates
    for index, (basis, scale) in enumerate(zip(space.bases, flow.scales, strict=True), padding):
        gaps = np.diff(basis.nodes, append=basis.nodes[0] + 1)
        for side, gap in enumerate((np.roll(gaps, 1), gaps)):
            rates[index, side].swapaxes(index, -1)[...] *= scale / (gap * basis.weights)
    widths = [1 / (basis.size * np.sqrt(scale)) for basis, scale in zip(space.bases, flow.scales, strict=True)]
    return Hops(rates, (np.inf,) * padding + tuple(widths), (False,) * padding + space.periodic)
