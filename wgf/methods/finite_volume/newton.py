"""One implicit step: solve (q - past)/τ = A S(q) for the masses q, where S(q) = p P(q/p).

Newton's unknown is the change of S, for which the matrix is 1/(τ P') - A.
"""

import numpy as np

from wgf.methods.finite_volume.cells import Cells
from wgf.numerics.jit import kernel, reduction
from wgf.numerics.multigrid import Multigrid
from wgf.numerics.threads import blockwise
from wgf.problem.divergences import TINY
from wgf.problem.grid import Array

MOST_ITERATIONS = 40


class Newton:
    def __init__(self, cells: Cells) -> None:
        self._cells, self._hops, self.iterations = cells, cells.hops, 0
        self._solver = Multigrid(self._hops)
        self.outflow = self._hops.rates.sum((0, 1)).reshape(-1)
        self.pressure, self.diffusivity, self._exponent, self._capacity, self._residual, self._change = np.empty(
            (6, self.outflow.size)
        )
        low, high = cells.divergence.reach
        self._floor = np.exp(cells.log_target + low) if low > -np.inf else None
        self._ceiling = np.exp(np.minimum(cells.log_target + high, 1)) if high < np.inf else None

    def evaluate(self, q: Array) -> None:
        """Set `pressure` and `diffusivity` to those of q, first raising empty cells where they would be infinite."""
        blockwise(lambda part: self._evaluate(q, part), q.size)

    def _evaluate(self, q: Array, part: slice) -> None:
        if self._floor is not None:
            np.maximum(q[part], self._floor[part], out=q[part])
        ratio, self.diffusivity[part], self._exponent[part] = self._cells.divergence.at(
            q[part], self._cells.log_target[part]
        )
        np.multiply(q[part], ratio, out=self.pressure[part])

    def rate(self) -> Array:
        """dq/dt at the last q."""
        rate = np.zeros(self._hops.shape)
        self._hops.add_to(rate, self.pressure.reshape(rate.shape))
        return rate.reshape(-1)

    def solve(self, q: Array, past: Array, tau: float, tolerance: float) -> bool:
        """Improve the guess q, in place, to an L1 error of `tolerance`. Returns whether that was reached."""
        shape = self._hops.shape

        def advance(part: slice) -> Array:
            linear = np.empty((2, part.stop - part.start))
            state = (self.pressure[part], self.diffusivity[part], self.outflow[part], self._change[part])
            _update(q[part], *state, self._exponent[part], tau, *linear)
            self._evaluate(q, part)
            return _defects(q[part], *state, tau, *linear)

        self.evaluate(q)
        for _ in range(MOST_ITERATIONS):
            self.iterations += 1
            np.subtract(past, q, out=self._residual)
            self._residual *= 1 / tau
            self._hops.add_to(self._residual.reshape(shape), self.pressure.reshape(shape))
            self._solve_linear(tau, tolerance)
            mass_defect, pressure_defect, pressure = np.sum(blockwise(advance, q.size), axis=0)
            if not mass_defect + pressure_defect < np.inf:
                return False
            # Tails that hold no mass may hold the energy, which is of the size of Σ|S|.
            if mass_defect <= tolerance and pressure_defect <= 1e-3 * (pressure + self._cells.divergence.curvature):
                if self._ceiling is not None and np.maximum(q - self._ceiling, 0).sum() < 1e-3 * tolerance:
                    np.minimum(q, self._ceiling, out=q)
                return True
        return False

    def carry(self, perturbation: Array, tau: float) -> float:
        """Move a small change of the last q on by an implicit Euler step, in place; returns its L1 norm."""
        np.multiply(perturbation, 1 / tau, out=self._residual)
        self._solve_linear(tau, 0.01 * np.abs(perturbation).sum())
        np.divide(self._change, self.diffusivity, out=perturbation)
        return float(np.abs(perturbation).sum())

    def _solve_linear(self, tau: float, tolerance: float) -> None:
        shape = self._hops.shape
        np.divide(1 / tau, self.diffusivity, out=self._capacity)
        self._solver.factor(self._capacity.reshape(shape))
        self._solver.solve(self._residual.reshape(shape), self._change.reshape(shape), tolerance / tau)


@kernel
def _update(
    q: Array,
    pressure: Array,
    diffusivity: Array,
    outflow: Array,
    change: Array,
    exponent: Array,
    tau: float,
    linear_q: Array,
    linear_pressure: Array,
) -> None:
    """Apply a change of S to q, and keep the values of both that the linear equations gave.

    A cell's own part of its equation is q + τ outflow S(q), so that is the variable to move in a straight
    line: q where the cell is slow and S where it is stiff. It is taken as a power of q that bends alike.
    """
    for i in range(len(q)):
        gain = change[i] / diffusivity[i]
        linear_q[i], linear_pressure[i] = q[i] + gain, pressure[i] + change[i]
        stiffness = tau * outflow[i] * diffusivity[i]
        power = (1 + stiffness * exponent[i]) / (1 + stiffness)
        old = max(q[i], TINY)
        relative = gain / old
        if abs(1 - power) < 1e-9:
            new = max(linear_q[i], 0.01 * q[i])
        elif abs(relative) * max(abs(power), 1.0) < 0.1:
            new = q[i] + gain * (1 + (1 - power) * relative / 2 * (1 + (1 - 2 * power) * relative / 3))
        else:
            growth = np.log1p(max(power * relative, -0.99)) / power if abs(power) > 1e-9 else relative
            # S is monotone, so q alone can take no more than the whole change.
            most = abs(gain) * (1 + stiffness)
            new = min(max(old * np.exp(max(growth, -10.0)), q[i] - most), q[i] + most)
        q[i] = min(new, 2.0)


@reduction
def _defects(
    q: Array,
    pressure: Array,
    diffusivity: Array,
    outflow: Array,
    change: Array,
    tau: float,
    linear_q: Array,
    linear_pressure: Array,
) -> Array:
    """The linear values solve the step exactly, and the step contracts in L1: so the way to them bounds the error.

    Returns that bound, the like for S, and Σ|S|.
    """
    in_mass = in_pressure = size = 0.0
    for i in range(len(q)):
        missed = abs(pressure[i] - linear_pressure[i])
        in_mass += abs(q[i] - linear_q[i]) + missed * min(2 * tau * outflow[i], 1 / diffusivity[i])
        in_pressure += missed + 0.02 * abs(change[i])
        size += abs(pressure[i])
    return np.array([in_mass, in_pressure, size])
