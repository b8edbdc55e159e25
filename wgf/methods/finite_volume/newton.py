"""One implicit step: solve (q - past)/τ = A S(q) for the masses q, where S(q) = p P(q/p).

Newton's unknown is the change of S, for which the matrix is 1/(τ P') - A.
"""

from functools import cached_property

import numpy as np

from wgf.methods.finite_volume import cell_update, fronts
from wgf.methods.finite_volume.cell_update import Defects
from wgf.methods.finite_volume.cells import Cells
from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel, reduction
from wgf.numerics.multigrid import Multigrid
from wgf.numerics.threads import blockwise, totals

MOST_ITERATIONS = 40


class Newton:
    def __init__(self, cells: Cells) -> None:
        self._cells, self._hops = cells, cells.hops
        self.tau, self.iterations = 1.0, 0  # of the last solve
        self._outflow = cells.hops.rates.sum((0, 1)).reshape(-1)
        self._s, self._slope, self._exponent, self._capacity, self._residual, self._change = np.zeros(
            (6, self._outflow.size)
        )
        low, high = cells.divergence.reach
        self._floor = np.exp(cells.log_target + low) if low > -np.inf else None
        self._ceiling = np.exp(np.minimum(cells.log_target + high, 1)) if high < np.inf else None

    @cached_property
    def _solver(self) -> Multigrid:
        return Multigrid(self._hops)

    def solve(self, q: Array, past: Array, tau: float, tolerance: float, leak: float) -> bool:
        """Improve the guess q, in place, until its L1 error is within `tolerance` and at most `leak` is lost.

        Returns whether that was reached.
        """
        shape, self.tau, self.iterations, lost = self._hops.shape, tau, 0, np.inf
        blockwise(lambda part: self._evaluate(q, part), q.size)
        while self.iterations < MOST_ITERATIONS:
            self.iterations += 1
            _linearise(q, past, self._slope, 1 / tau, self._residual, self._capacity)
            self._hops.add_to(self._residual.reshape(shape), self._s.reshape(shape))
            self._solver.factor(self._capacity.reshape(shape))
            self._solve_linear(tolerance, 5 * leak)
            defects = Defects(*totals(lambda part: self._update(q, part), q.size))
            # Tails that hold no mass may hold the energy, which is of the size of Σ|S|, unless it is infinite.
            energetic = self.iterations < 15 and defects.pressure > 1e-3 * (
                defects.scale + self._cells.divergence.curvature
            )
            if defects.mass <= tolerance and defects.lost <= leak and not energetic:
                q[:] = self._residual
                if self._ceiling is not None and (q > self._ceiling).any():
                    np.copyto(q, self._ceiling, where=(q > self._ceiling) & (q < leak / q.size))
                return True
            # A formula of high order can ask for negative masses, and no iteration will mend that.
            if not defects.mass < np.inf or (defects.lost > leak and abs(defects.lost - lost) < 0.01 * defects.lost):
                return False
            lost = defects.lost
            if self._cells.divergence.degenerate and defects.lost > leak and self.iterations < fronts.PATIENCE:
                self._advance_fronts(q)
        return False

    def temper(self, guess: Array, latest: Array) -> None:
        cell_update.temper(guess, latest, self._slope, self._outflow, self.tau)

    def respond(self, shift: Array, size: float, precision: float) -> float:
        np.multiply(shift, 1 / self.tau, out=self._residual)
        if precision >= 0.1 and self._solver.sure:
            change = self._solver.cycle(self._residual.reshape(self._hops.shape)).reshape(-1)
        else:
            self._solve_linear(precision * size, 3 * precision * size)
            change = self._change
        return _shift_of_masses(change, self._capacity, self.tau, shift)

    def time_to_lose(self, q: Array, part: float) -> float:
        blockwise(lambda block: self._evaluate(q, block), q.size)
        rate = np.zeros(self._hops.shape)
        self._hops.add_to(rate, self._s.reshape(rate.shape))
        return cell_update.time_to_lose(q, np.clip(-rate.reshape(-1), 0, q * self._outflow * self._slope), part)

    def _update(self, q: Array, part: slice) -> tuple[float, float, float, float]:
        """Move q by `_change`, and leave in `_residual` the masses to end with."""
        masses, s, exponent, change = q[part], self._s[part], self._exponent[part], self._change[part]
        state, linear_q = (masses, s, self._slope[part], self._outflow[part], self.tau), self._residual[part]
        linear_s, ceiling = cell_update.update(*state, exponent, change, linear_q)
        self._evaluate(q, part)
        for _ in range(10):
            if not cell_update.rein_in(masses, s, exponent, ceiling):
                break
            self._evaluate(q, part)
        return cell_update.defects(*state, change, linear_q, linear_s)

    def _advance_fronts(self, q: Array) -> None:
        gain = self.tau * self._capacity * self._change
        cells, log_p = np.flatnonzero(gain > 2 * q + 1e-14), self._cells.log_target
        masses = gain[cells] * np.sqrt(1 + self._outflow[cells] / self._capacity[cells])
        _, slope, exponent = self._cells.divergence.at(masses, log_p[cells])
        piles = fronts.Piles(cells, masses, self.tau * self._outflow[cells] * slope, exponent)
        if fronts.spread(q, log_p.reshape(self._hops.shape), piles):
            blockwise(lambda part: self._evaluate(q, part), q.size)

    def _evaluate(self, q: Array, part: slice) -> None:
        """Set S and its derivatives, first raising any empty cell where S would be infinite."""
        q = q[part]
        if self._floor is not None:
            np.maximum(q, self._floor[part], out=q)
        ratio, self._slope[part], self._exponent[part] = self._cells.divergence.at(q, self._cells.log_target[part])
        np.multiply(q, ratio, out=self._s[part])

    def _solve_linear(self, tolerance: float, imbalance: float) -> None:
        shape = self._hops.shape
        self._solver.solve(
            self._residual.reshape(shape), self._change.reshape(shape), tolerance / self.tau, imbalance / self.tau
        )


@kernel
def _linearise(q: Array, past: Array, slope: Array, rate: float, residual: Array, capacity: Array) -> None:
    for i in range(len(q)):
        residual[i], capacity[i] = rate * (past[i] - q[i]), rate / slope[i]


@reduction
def _shift_of_masses(change: Array, capacity: Array, tau: float, shift: Array) -> float:
    """A shift sums to 0. What a rough solve leaves over would never decay, so it is taken out."""
    total, norm = 0.0, 1e-300
    for i in range(len(shift)):
        shift[i] = tau * (capacity[i] * change[i])
        total += shift[i]
        norm += abs(shift[i])
    for i in range(len(shift)):
        shift[i] -= total / norm * abs(shift[i])
    return norm
