"""The flux of shares through every face, for any energy or SDE."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from wgf.errors import InputError, under
from wgf.problem import pushes
from wgf.problem.arrays import Array
from wgf.problem.divergences import TINY
from wgf.problem.faces import WALLS, Faces
from wgf.problem.field import refuse_at
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE

FLOOR = -69.0  # the log of q/p below which δF/δq is taken as level, so that an empty cell pulls with a finite force


class Flow(NamedTuple):
    """The fluxes at one state, and their derivatives. The next state overwrites them."""

    flux: Array
    up: Array  # in the share of the low cell
    down: Array  # in minus that of the high cell
    mobility: Array  # in the drift
    bends: Array | None  # of the limited correction
    potential: Array


class Fluxes:
    def __init__(self, problem: Problem) -> None:
        self._problem, self.faces = problem, Faces(problem.grid, problem.grid.free)
        if self.faces.rooms is not None and not problem.fisher_rao:  # a room that starts empty is left out
            occupied = self.faces.totals(problem.shares, 0.0, True)[:-1].reshape(problem.grid.shape) > 0
            self.faces = Faces(problem.grid, problem.grid.free & occupied)
        self.energy = None if isinstance(problem.law, SDE) else problem.free_energy
        self.weight = problem.wasserstein * self.faces.weight * self._mobility()
        self.terms = self.energy.nonlinear if self.energy else []
        self.steady_rates = "time" not in problem.features and not (self.energy and self.energy.convolution)
        count, size = len(self.faces), problem.grid.size + WALLS
        self._rates = np.empty((len(self.terms), 2, count))
        self._states = np.zeros((len(self.terms) + 1, 4, size if self.terms else 0))
        for term, rates, state in zip(self.terms, self._rates, self._states[1:], strict=True):
            rates[:] = pushes.rates(
                term.scale * self.weight, term.scale * self.weight * self.faces.rise(term.log_target)
            )[:2]
            empty = np.array([max(FLOOR, term.divergence.span[0])])
            state[2, -WALLS:] = term.scale * term.divergence.variation(empty)
            if problem.grid.absorbing and term.divergence.pressure(empty).ratio < 0:
                raise InputError(
                    "this divergence has no pressure at a density of 0, so a wall would absorb all mass at once; "
                    "use reverse-kl, hellinger, jensen-shannon, pearson or an alpha above 0",
                    "domain",
                    "boundary",
                )
        self._shares, self._out, self._bends = np.zeros(size), np.empty((4, count)), np.empty((3, count))
        self._own, self._left = (np.empty((rows, count if self.terms else 0)) for rows in (4, 5))
        self._last: tuple[float, Array, Array, Array] | None = None  # a time, and the coefficients then
        self._drift_rates: Array | None = None

    def at(self, shares: Array, t: float) -> Flow:
        cells, self._shares[:-WALLS] = self.faces.cells, shares
        if self._last is None or not (self.steady_rates or (self._last[0] == t and not self.energy)):
            self._last, self._drift_rates = (t, *self._coefficients(shares, t)), None
        _, potential, diffusion, drift = self._last
        if self.terms:
            self._set_states(shares)
            pushes.set_off(cells, self.weight, drift, self._rates, self._states, self._own, self._left)
            drift, self._drift_rates = self._left[0], None
        if self._drift_rates is None:
            self._drift_rates = pushes.rates(diffusion, drift)
        limited = pushes.carry(cells, self._shares, self._drift_rates, diffusion, drift, self._out, self._bends)
        if self.terms:
            pushes.join(self._own, self._left, self._out)
        flux, up, down, mobility = self._out
        return Flow(flux, up, down, mobility, self._bends if limited else None, potential)

    @cached_property
    def linear(self) -> bool:
        """Is the flux one fixed linear function of the shares?"""
        if self.terms or not self.steady_rates:
            return False
        _, diffusion, drift = self._coefficients(np.zeros(self.faces.grid.size), 0.0)
        return bool((np.abs(drift) <= 2 * diffusion).all())

    @cached_property
    def conductance(self) -> Array:
        """The rate at which a unit diffusivity empties each cell."""
        rates, leaks = self.faces.by_cell(self.weight, self.weight)
        return rates.sum((0, 1)).reshape(-1) + leaks.sum(0)

    @property
    def diffusion(self) -> Array:
        """The linear part, as D/h² on each face at the start."""
        return self._coefficients(np.zeros(self.faces.grid.size), 0.0)[1]

    def coupling(self, flow: Flow, change: Array, induced: Array | None) -> Array:
        """The flux from a small `change` of the shares and the potential that it has `induced`, beyond the rates'."""
        flux = np.zeros(len(self.faces)) if induced is None else self.faces.rise(induced) * -self.weight * flow.mobility
        if flow.bends is not None:
            pushes.bent(self.faces.cells, flow.bends, np.append(change, np.zeros(WALLS)), flux)
        return flux

    def dissipation(self, shares: Array, flow: Flow, noise: float) -> float:
        """∫ |current|²/(M q), with q the mean of a face's two cells but at least `noise` times the mean of all."""
        padded = np.append(shares, np.zeros(WALLS))
        mean = np.maximum((padded[self.faces.low] + padded[self.faces.high]) / 2, noise / shares.size + TINY)
        with np.errstate(over="ignore"):
            return self._problem.mass * float((flow.flux / mean * flow.flux / (self.weight + TINY)).sum())

    def _mobility(self) -> Array | float:
        if not (mobility := self._problem.mobility):
            return 1.0
        with under("mobility"):
            values = [mobility.at(self.faces.grid, points) for points in self.faces.points]
            for part, points in zip(values, self.faces.points, strict=True):
                refuse_at(part <= 0, points, "the mobility is not above 0", "to shut mass out, use domain.obstacle")
        return np.concatenate(values)

    def _coefficients(self, shares: Array, t: float) -> tuple[Array, Array, Array]:
        """The potential in the cells, and D/h² and v/h on the faces."""
        faces, grid, sde = self.faces, self.faces.grid, self._problem.law
        if self.energy:
            potential = self.energy.potential(shares, t)
            return potential, self.energy.linear * self.weight, faces.rise(potential) * -self.weight
        assert isinstance(sde, SDE)
        diffusion, drift = np.empty((2, len(faces)))
        for axis, (part, points) in enumerate(zip(faces.by_axis, faces.points, strict=True)):
            diffusion[part], drift[part] = sde.diffusion_at(axis, grid, points, t), sde.drift_at(axis, grid, points, t)
            if sde.share:
                centres = np.zeros(grid.shape)
                centres[grid.free] = sde.diffusion_at(
                    axis, grid, [x[grid.free] for x in np.broadcast_arrays(*grid.mesh)], t
                )
                drift[part] -= sde.share * faces.rise(centres, part) / faces.distance[part]
        return np.zeros(grid.size), diffusion * faces.weight, drift / faces.width

    def _set_states(self, shares: Array) -> None:
        assert self.energy
        log_q, states = np.log(shares + TINY), self._states[..., :-WALLS]
        if self.energy.linear:
            level = np.maximum(self._shares, np.exp(FLOOR) / shares.size)
            self._states[0, 2:] = self.energy.linear * np.log(level), self.energy.linear / level
        for term, state in zip(self.terms, states[1:], strict=True):
            log_u = term.log_ratio(log_q)
            ratio, state[1], _ = term.divergence.pressure(log_u)
            state[0] = shares * ratio
            state[2] = term.scale * term.divergence.variation(np.maximum(log_u, FLOOR))
            state[3] = term.scale * state[1] * (log_u > FLOOR) / (shares + 1e-150)
