"""One implicit step: solve (q - past)/τ = A S(q) for the masses q, where S(q) = p P(q/p).

Newton's unknown is the change of S, for which the matrix is 1/(τ P') - A.
"""

from functools import reduce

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
        self._cells, self._hops, self._solver = cells, cells.hops, Multigrid(cells.hops)
        self.tau, self.iterations = 1.0, 0  # of the last solve
        self._outflow = cells.hops.rates.sum((0, 1)).reshape(-1)
        self._pressure, self._diffusivity, self._exponent = np.empty((3, self._outflow.size))
        self._capacity, self._residual, self._change = np.empty((3, self._outflow.size))
        low, high = cells.divergence.reach
        self._floor = np.exp(cells.log_target + low) if low > -np.inf else None
        self._ceiling = np.exp(np.minimum(cells.log_target + high, 1)) if high < np.inf else None

    def solve(self, q: Array, past: Array, tau: float, tolerance: float, leak: float) -> bool:
        """Improve the guess q, in place, to an L1 error of `tolerance`. Returns whether that was reached.

        An error that moves mass to a neighbour is soon forgotten, but one that loses it is not: so at most
        `leak` may be lost.
        """
        shape, self.tau, self.iterations = self._hops.shape, tau, 0

        def advance(part: slice) -> Array:
            linear = (self._residual[part], np.empty(part.stop - part.start))
            state = (q[part], self._pressure[part], self._diffusivity[part], self._outflow[part], self._change[part])
            _update(*state, self._exponent[part], tau, *linear)
            self._evaluate(q, part)
            return _defects(*state, tau, *linear)

        blockwise(lambda part: self._evaluate(q, part), q.size)
        while self.iterations < MOST_ITERATIONS:
            self.iterations += 1
            _linearise(q, past, self._diffusivity, 1 / tau, self._residual, self._capacity)
            self._hops.add_to(self._residual.reshape(shape), self._pressure.reshape(shape))
            self._solver.factor(self._capacity.reshape(shape))
            self._solve_linear(tolerance)
            in_mass, lost, in_pressure, pressure = reduce(np.add, blockwise(advance, q.size)).tolist()
            if not in_mass + in_pressure < np.inf:
                return False
            # Tails that hold no mass may hold the energy, which is of the size of Σ|S|.
            if (
                in_mass <= tolerance
                and lost <= leak
                and in_pressure <= 1e-3 * (pressure + self._cells.divergence.curvature)
            ):
                q[:] = self._residual
                if self._ceiling is not None and (q > self._ceiling).any():
                    np.copyto(q, self._ceiling, where=(q > self._ceiling) & (q < leak / q.size))
                return True
        return False

    def respond(self, perturbation: Array, tolerance: float) -> float:
        """Turn a small change of the last `past`, in place, into that of q, and return its L1 norm."""
        np.multiply(perturbation, 1 / self.tau, out=self._residual)
        self._solve_linear(tolerance)
        return _masses(self._change, self._capacity, self.tau, perturbation)

    def loss(self, q: Array) -> Array:
        """How fast each cell loses mass, not counting what its neighbours could draw only for an instant."""
        blockwise(lambda part: self._evaluate(q, part), q.size)
        rate = np.zeros(self._hops.shape)
        self._hops.add_to(rate, self._pressure.reshape(rate.shape))
        return np.clip(-rate.reshape(-1), 0, q * self._outflow * self._diffusivity)

    def _evaluate(self, q: Array, part: slice) -> None:
        """Set S and its derivatives, first raising any empty cell where S would be infinite."""
        q = q[part]
        if self._floor is not None:
            np.maximum(q, self._floor[part], out=q)
        ratio, self._diffusivity[part], self._exponent[part] = self._cells.divergence.at(
            q, self._cells.log_target[part]
        )
        np.multiply(q, ratio, out=self._pressure[part])

    def _solve_linear(self, tolerance: float) -> None:
        shape = self._hops.shape
        self._solver.solve(self._residual.reshape(shape), self._change.reshape(shape), tolerance / self.tau)


@kernel
def _linearise(q: Array, past: Array, diffusivity: Array, rate: float, residual: Array, capacity: Array) -> None:
    for i in range(len(q)):
        residual[i], capacity[i] = rate * (past[i] - q[i]), rate / diffusivity[i]


@reduction
def _masses(change: Array, capacity: Array, tau: float, masses: Array) -> float:
    norm = 0.0
    for i in range(len(masses)):
        masses[i] = tau * (capacity[i] * change[i])
        norm += abs(masses[i])
    return norm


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
    gain, power = np.empty(len(q)), np.empty(len(q))
    for i in range(len(q)):
        gain[i] = change[i] / diffusivity[i]
        stiffness = tau * outflow[i] * diffusivity[i]
        power[i] = (1 + stiffness * exponent[i]) / (1 + stiffness)
    for i in range(len(q)):
        linear_q[i], linear_pressure[i] = q[i] + gain[i], pressure[i] + change[i]
    for i in range(len(q)):
        a, old = power[i], max(q[i], TINY)
        relative = gain[i] / old
        if abs(relative) * max(abs(a), 1.0) < 0.1:
            q[i] += gain[i] * (1 + (1 - a) / 2 * relative * (1 + (1 - 2 * a) * (1 / 3) * relative))
        elif abs(1 - a) < 1e-9:
            q[i] = min(max(linear_q[i], 0.01 * q[i]), 2.0)
        else:
            growth = np.log1p(max(a * relative, -0.99)) / a if abs(a) > 1e-9 else relative
            # S is monotone, so q alone can take no more than the whole change.
            most = abs(gain[i]) * (1 + tau * outflow[i] * diffusivity[i])
            q[i] = min(max(old * np.exp(max(growth, -10.0)), q[i] - most), q[i] + most, 2.0)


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

    The linear masses are the better answer, as they lose no mass. Where they are negative, or would upset a
    stiff cell, they are set to q. Returns the bound, the mass so lost, the like bound for S, and Σ|S|.
    """
    in_mass = lost = in_pressure = size = 0.0
    for i in range(len(q)):
        own, linear, slope = q[i], linear_q[i], diffusivity[i]
        gap, missed = abs(own - linear), abs(pressure[i] - linear_pressure[i])
        usable = (gap < 0.5 * own) | ((linear > own) & (tau * outflow[i] * slope < 3))
        linear_q[i] = linear if usable else own
        in_mass += gap + missed * min(2 * tau * outflow[i], 1 / slope)
        lost += 0.0 if usable else gap
        in_pressure += missed + (gap * slope if usable else 0.0) + 0.02 * abs(change[i])
        size += abs(pressure[i])
    return np.array([in_mass, lost, in_pressure, size])
