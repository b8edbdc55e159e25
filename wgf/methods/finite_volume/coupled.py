"""One implicit step of any flow: solve (q - past)/τ = net inflow + growth for the shares q.

Newton's matrix has a local part, which is rates between neighbours and goes to the multigrid. The rest (the
interaction, the limited slopes, the mean in the Fisher-Rao term) is left to the next iteration while that
converges fast, and goes to GMRES when it does not.
"""

from functools import cached_property

import numpy as np

from wgf.methods.finite_volume import cell_update, fronts
from wgf.methods.finite_volume.growth import Growth
from wgf.numerics.arrays import Array
from wgf.numerics.gmres import gmres
from wgf.numerics.jumps import Jumps
from wgf.numerics.vectors import distance, project
from wgf.problem.discrete import pushes
from wgf.problem.discrete.faces import WALLS
from wgf.problem.problem import Problem

MOST_ITERATIONS = 30
LOUDEST_NOISE = 3e-11
SLOW = 0.2  # an iteration that leaves more of the error than this calls for GMRES


class CoupledNewton:
    def __init__(self, problem: Problem, end: float, tolerance: float) -> None:
        self._fluxes, self._faces, self._jumps = (
            problem.fluxes,
            problem.fluxes.faces,
            Jumps(problem.grid.axes, problem.fluxes.faces.free),
        )
        self._energy, self._terms = self._fluxes.energy, self._fluxes.terms
        self.growth = Growth(problem, end, tolerance) if problem.fisher_rao else None
        self.tau, self.iterations = 1.0, 0  # of the last solve
        self.noise = 1e-14  # the least change that is not round-off, as far as has been seen
        self.exits = np.zeros(2 * problem.grid.ndim)  # the flux through each wall at its end
        self._contraction, self._stiff, self._rated = 0.5, False, False
        self._clumping = 0.0  # about the rate at which diffusion alone would spread a clump
        self._ones = np.ones(problem.grid.size)
        self._degenerate = [term for term in self._terms if term.divergence.degenerate]
        floors = [np.exp(term.log_target + term.divergence.reach[0]) for term in self._terms]
        self._floor = np.max(floors, 0) * self._faces.free.reshape(-1) if floors else None

    @property
    def outflow(self) -> Array:
        """The rate at which each cell's share leaves it."""
        return self._jumps.outflow + self._leak

    def adrift(self, q: Array) -> bool:
        """Does the drift alone carry some of the mass, with too little diffusion to damp its ripples?"""
        flow, least = self._flow, 0.1 if self._degenerate else 1e-3  # the edge of a front is soon left behind
        return flow.bends is not None and pushes.drifting(self._faces.cells, q, flow.up, flow.down, flow.bends) > least

    def rate(self, q: Array, t: float, tau: float = 1.0, exact: bool = True) -> Array:
        """dq/dt, at which the matrix is then linearised. Unless `exact`, the multigrid may keep its old rates."""
        if self._floor is not None:
            np.maximum(q, self._floor, out=q)
        self._flow = flow = self._fluxes.at(q, t)
        net = self._faces.net(flow.flux)
        self.exits[:], net = net[-WALLS:][: len(self.exits)], net[:-WALLS]
        if not self._rated:
            rates, self._leaks = self._faces.by_cell(flow.up, flow.down)
            self._leak = self._leaks.sum(0) if len(self._leaks) else 0.0
            self._jumps.set_rates(rates, tau, None if self._fluxes.linear else q, exact)
            self._rated = self._fluxes.linear
        if self._energy and self._energy.convolution:
            self._clumping = 10 * float(project(self._jumps.outflow[None], q)[0]) / max(self._faces.grid.shape) ** 2
        if not len(self._leaks) and tau * self._jumps.outflow.max() > 1e6:
            self._faces.balance(net)  # or a long step would multiply the round-off of its sum
        return net + self.growth.rate(q, flow.potential, t) if self.growth else net

    def solve(self, q: Array, past: Array, tau: float, t: float, tolerance: float, leak: float) -> bool:
        """Improve the guess q, in place, until its error is within `tolerance`. Returns whether that was reached."""
        self.tau, last, earlier = tau, np.inf, q
        if self._energy and self._energy.convolution:  # what an iteration leaves always lags, so it adds up
            tolerance /= 5
        contraction = self._contraction = min(1.5 * self._contraction + 0.002, 0.5)
        for self.iterations in range(1, MOST_ITERATIONS + 1):
            residual = self.rate(q, t, tau, self._stiff or self.iterations > 2)
            residual += (past - q) / tau
            capacity = self.growth.capacity(tau) if self.growth else self._ones / tau
            self._jumps.factor(capacity, self._leaks)
            # Tails that are to grow need more digits than the mass does.
            precision = min(tolerance, last / 300, 0.01 * leak if self.growth else np.inf)
            change, before = self._linear(residual, precision / 2, min(5 * leak, 3 * precision), 0.03), q.copy()
            self.exits += self._leaks @ change if len(self._leaks) else 0
            linear = self._move(q, change)
            piles = self._piles(q, before, change)
            if self.iterations > 2:
                cell_update.break_cycles(q, before, earlier)
            lost, earlier = distance(q, linear), before
            size = self.growth.weighed(q - before) if self.growth else distance(q, before)
            if last / 2 < size < LOUDEST_NOISE:
                self.noise = max(self.noise, size)
                return True
            if not size < np.inf or (self.iterations > 5 and size > 4 * last):
                return False
            if self._fluxes.linear and not self.growth:
                return True
            if last < np.inf:
                contraction = self._contraction = min(size / last, 0.9)
                self._stiff = self._coupled and (self._stiff or contraction > SLOW)
            settled = size * contraction / (1 - contraction) <= tolerance and min(lost, size) <= leak
            if (settled or size < self.noise) and not self._pressure_moves(q, before):
                return True
            spread = piles and self.iterations < fronts.PATIENCE and fronts.spread(q, self._log_target, piles)
            last = np.inf if spread else size
        return False

    def temper(self, guess: Array, latest: Array) -> None:
        if self._terms:
            cell_update.temper(guess, latest, self._ones, self.outflow, self.tau)
        else:
            np.maximum(guess, 0.2 * latest, out=guess)

    def respond(self, shift: Array, size: float, precision: float) -> float:
        source, self._flow = shift / self.tau, self._flow._replace(bends=None)  # the limiter has no steady slope
        if self._coupled and not self._stiff:
            source += self._coupling(shift)
        shift[:] = self._linear(source, precision * size / 2, 3 * precision * size, precision)
        if not len(self._leaks):
            (self.growth or self._faces).balance(shift)
        return float(np.abs(shift).sum())

    @property
    def _coupled(self) -> bool:
        return bool(self.growth or self._flow.bends is not None or (self._energy and self._energy.convolution))

    def _coupling(self, change: Array) -> Array:
        """What the matrix has beyond its local part, times a `change`."""
        induced = self._energy.induced(change) if self._energy and self._energy.convolution else None
        net = self._faces.net(self._fluxes.coupling(self._flow, change, induced))[:-WALLS]
        return net + self.growth.coupling(change, induced) if self.growth else net

    def _linear(self, source: Array, tolerance: float, imbalance: float, reduction: float) -> Array:
        change = self._jumps.solve(source, tolerance / self.tau, imbalance / self.tau)
        # A clump that is free to move has a mode which the local matrix damps and the flow does not. The longer the
        # step, the less of an error in that mode shows in the residual.
        hidden = self.tau * self._clumping
        self._stiff, reduction = self._stiff or hidden > 10, max(reduction / max(hidden / 10, 1), 1e-10)
        if not (self._stiff and self._coupled):
            return change

        def operator(x: Array) -> Array:
            allowed = 0.1 * reduction * float(np.abs(x).sum()) / self.tau
            return x - self._jumps.solve(self._coupling(x), allowed, 3 * allowed)

        change, products = gmres(operator, change, reduction, 20)
        self._stiff = products > 1 or self.iterations > 2
        return change

    def _move(self, q: Array, change: Array) -> Array:
        """Apply the `change` in the variable in which each cell's equation is straightest; return q + change."""
        linear = q + change
        if self._terms:
            outflow = self.outflow + 1e-100 / self.tau
            cell_update.update(q, q, self._ones, outflow, self.tau, self._fluxes.exponent(outflow), change, linear)
        else:
            np.maximum(linear, 0.01 * q if self.growth else 0, out=q)
        return linear

    def _piles(self, q: Array, before: Array, change: Array) -> fronts.Piles | None:
        """The nearly empty cells that the `change` has filled. Each is left with only what it could hold."""
        if not self._degenerate or not len(cells := np.flatnonzero(change > 8 * before + 1e-100)):
            return None
        assert self._energy
        masses = change[cells] * np.sqrt(1 + self.tau * self.outflow[cells])
        _, slope, a = self._energy.local(np.log(masses + 1e-300), cells)
        stiffness = self.tau * slope * self._fluxes.conductance[cells]
        q[cells] = np.minimum(q[cells], masses / np.maximum(stiffness / 30, 1) ** (1 / np.maximum(a, 1)))
        return fronts.Piles(cells, masses, stiffness, a)

    @cached_property
    def _log_target(self) -> Array:
        free = np.atleast_2d(self._faces.free)
        return np.where(free, np.reshape(sum(term.log_target for term in self._degenerate), free.shape), -np.inf)

    def _pressure_moves(self, q: Array, before: Array) -> bool:
        """Tails that hold no mass may hold the energy, and must settle too."""
        if not self._terms or self.iterations >= 15:
            return False
        outflow = self.outflow
        return bool((outflow * np.abs(q - before)).sum() > 0.02 * (outflow * before).sum())
