"""The flux of shares through every face, for any energy or SDE."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array
from wgf.numerics.threads import blockwise, each_of
from wgf.problem.discrete import pushes
from wgf.problem.discrete.faces import WALLS, Faces, Indices
from wgf.problem.divergences import TINY
from wgf.problem.field import refuse_at
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE

COST = 4  # of a cell or a face here, beside one of the stencil
FLOOR = -69.0  # the log of q/p below which δF/δq is taken as level, so that an empty cell pulls with a finite force


class Flow(NamedTuple):
    """The fluxes at one state, and their derivatives. The next state overwrites them."""

    flux: Array
    up: Array  # in the share of the low cell
    down: Array  # in minus that of the high cell
    mobility: Array  # in the drift
    bends: Array | None  # of the limited correction
    potential: Array


@dataclass
class _Block:
    """A run of faces whose arrays stay in a core's cache from one kernel to the next."""

    part: slice
    cells: Indices
    weight: Array
    own_rates: Array  # of each nonlinear diffusion
    rates: Array | None = None  # of the drift, while they do not depend on the shares
    limited: bool = False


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
        self._states = np.zeros((len(self.terms) + 1, 4, size if self.terms else 0))
        self._diffusivity = np.empty((2, problem.grid.size))  # of all terms, and its slope in log q
        for term, state in zip(self.terms, self._states[1:], strict=True):
            empty = np.array([max(FLOOR, term.divergence.span[0])])
            state[2, -WALLS:] = term.scale * term.divergence.variation(empty)
            if problem.grid.absorbing and term.divergence.pressure(empty).ratio < 0:
                raise InputError(
                    "this divergence has no pressure at a density of 0, so a wall would absorb all mass at once; "
                    "use reverse-kl, hellinger, jensen-shannon, pearson or an alpha above 0",
                    "domain",
                    "boundary",
                )
        self._shares, self._out, self._bends = np.zeros(size), np.empty((4, count)), np.zeros((3, count))
        if self.terms:
            self._set_linear_state(slice(-WALLS, None))
        self._last: tuple[float, Array, Array, Array] | None = None  # a time, and the coefficients then
        own = np.empty((len(self.terms), 2, count))
        for term, rates in zip(self.terms, own, strict=True):
            weight = term.scale * self.weight
            rates[:] = pushes.rates(weight, weight * self.faces.rise(term.log_target))[:2]
        self._blocks = blockwise(
            lambda part: _Block(part, self.faces.cells[:, part].copy(), self.weight[part], own[..., part].copy()), count
        )

    def at(self, shares: Array, t: float) -> Flow:
        self._shares[:-WALLS] = shares
        changed = self._last is None or not (self.steady_rates or (self._last[0] == t and not self.energy))
        if changed:
            self._last = (t, *self._coefficients(shares, t))
        assert self._last
        _, potential, diffusion, drift = self._last
        if self.terms:
            blockwise(self._set_states, shares.size, COST)

        def carry(block: _Block) -> bool:
            part, scratch = block.part, np.empty((16, len(block.weight)))
            out, bends, own, left = scratch[:4], scratch[4:7], scratch[7:11], scratch[11:]
            if self.terms:
                pushes.set_off(block.cells, block.weight, drift[part], block.own_rates, self._states, own, left)
            passed = left[0] if self.terms else drift[part]
            rates = pushes.rates(diffusion[part], passed) if changed or block.rates is None else block.rates
            block.rates = None if self.terms else rates
            limited = pushes.carry(block.cells, self._shares, rates, diffusion[part], passed, out, bends)
            if self.terms:
                pushes.join(own, left, out)
            self._out[:, part] = out
            if limited or block.limited:
                self._bends[:, part] = bends
            block.limited = limited
            return limited

        limited = any(each_of(carry, self._blocks, COST * len(self.faces)))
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

    def exponent(self, outflow: Array) -> Array:
        """The power of its share that each cell's `outflow` was last like: the pressure's, as far as that drives it."""
        diffusivity, curving = self._diffusivity
        return 1 + curving * np.minimum(self.conductance / outflow, 1 / diffusivity)

    def coupling(self, flow: Flow, change: Array, induced: Array | None) -> Array:
        """The flux from a small `change` of the shares and the potential that it has `induced`, beyond the rates'."""
        flux = np.zeros(len(self.faces)) if induced is None else self.faces.rise(induced) * -self.weight * flow.mobility
        if flow.bends is not None:
            pushes.bent(self.faces.cells, flow.bends, np.append(change, np.zeros(WALLS)), flux)
        return flux

    def dissipation(self, shares: Array, flow: Flow, noise: float) -> float:
        """∫ |current|²/(M q), with q the mean of a face's two cells but at least `noise` times the mean of all."""
        padded, least = np.append(shares, np.zeros(WALLS)), noise / shares.size + TINY
        return self._problem.mass * pushes.action(self.faces.cells, padded, least, flow.flux, self.weight)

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
            if sde.varies:
                centres = np.zeros(grid.shape)
                inside = [x[grid.free] for x in np.broadcast_arrays(*grid.mesh)]
                centres[grid.free] = sde.diffusion_at(axis, grid, inside, t)
                low, high = faces.sides(centres, diffusion[part], part).clip(0)
                diffusion[part], push = _between(low, high, sde.share)
                drift[part] += push / faces.distance[part]
        return np.zeros(grid.size), diffusion * faces.weight, drift / faces.width

    def _set_linear_state(self, part: slice) -> None:
        assert self.energy
        level = np.maximum(self._shares[part], np.exp(FLOOR) / self.faces.grid.size)
        self._states[0, 2:, part] = self.energy.linear * np.log(level), self.energy.linear / level

    def _set_states(self, part: slice) -> None:
        assert self.energy
        shares, states = self._shares[part], self._states[..., part]
        log_q = np.log(shares + TINY)
        if self.energy.linear:
            self._set_linear_state(part)
        diffusivity, curving = self._diffusivity[:, part]
        diffusivity[:], curving[:] = self.energy.linear + 1e-300, 0
        for term, state in zip(self.terms, states[1:], strict=True):
            log_u = term.log_ratio(log_q, part)
            ratio, state[1], power = term.divergence.pressure(log_u)
            own = term.scale * state[1]
            np.multiply(shares, ratio, out=state[0])
            np.multiply(term.scale, term.divergence.variation(np.maximum(log_u, FLOOR)), out=state[2])
            np.divide(own * (log_u > FLOOR), shares + 1e-150, out=state[3])
            diffusivity += own
            curving += own * (power - 1)


def _between(low: Array, high: Array, share: float) -> tuple[Array, Array]:
    """The diffusion, and the drift times the distance, of a face with these values of D on its two sides.

    The flux is -D^(1 - share) grad(D^share q). With the logarithmic mean of D^share, Scharfetter and Gummel's rates
    give just that difference, so they are right where D jumps.
    """
    if not share:
        return 2 * low * (high / (low + high + TINY)), np.zeros_like(low)
    outer, first, second = (low ** (1 - share) + high ** (1 - share)) / 2, low**share, high**share
    greater = np.maximum(first, second)
    with np.errstate(divide="ignore"):
        fall = np.abs(first - second) / (greater + TINY) + 1e-200
        return outer * greater * (fall / -np.log1p(-fall)), outer * (first - second)
