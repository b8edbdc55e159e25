"""The law of a free energy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from wgf.errors import under
from wgf.methods.spectral.forces import LEAST_LOG_TARGET, check_target, force_at
from wgf.methods.spectral.general.convolution import Convolution
from wgf.methods.spectral.general.kernel import Factors
from wgf.methods.spectral.general.laws import Law, Push, State, smoothed
from wgf.methods.spectral.newton import signed
from wgf.methods.spectral.space import Space
from wgf.numerics.arrays import Array
from wgf.problem.densities.base import LogFunction
from wgf.problem.divergences import NAMED, TINY, Divergence
from wgf.problem.energy import FDivergence
from wgf.problem.problem import Problem
from wgf.problem.reduction import as_divergence
from wgf.problem.terms import Confinement, Entropy, Power

FAINT = -20.0  # the log of a density that does not matter


class Spreading(NamedTuple):
    """A divergence, an entropy or a power, each of which is scale D_f(p‖q) and a multiple of the mass."""

    divergence: Divergence
    scale: float
    function: LogFunction  # log p
    log_target: Array
    forces: list[Array]  # -grad log p


class Descent(Law):
    def __init__(self, problem: Problem, space: Space, kernel: Sequence[Factors] | None) -> None:
        super().__init__(problem, space)
        energy, stated = problem.energy, [problem.divergence] if problem.divergence else []
        if power := energy.term(Power):
            stated.append(as_divergence(power, space.grid, problem.mass))
        if (entropy := energy.term(Entropy)) and entropy.diffusion:
            stated.append(FDivergence("reverse-kl", "uniform", entropy.diffusion))
        self.terms, confinement = list(map(self._spreading, stated)), energy.term(Confinement)
        self._confinement = confinement and smoothed(confinement.field, space.grid)
        self._mobility_field = problem.mobility and smoothed(problem.mobility, space.grid, 0.0)
        self.convolution = Convolution(kernel, space, problem.mass) if kernel else None
        self.linear = not (kernel or problem.fisher_rao) and all(term.divergence.linear for term in self.terms)
        self._mobility = self.conductance(0, space.positions, 0.0)
        for term in self.terms:
            if not signed(term.divergence):
                self.floor = np.maximum(np.exp(term.log_target + term.divergence.slower_than(40)[0]), TINY)

    def diffuses(self, axis: int) -> bool:
        return not all(term.divergence.degenerate for term in self.terms)

    def conductance(self, axis: int, positions: Sequence[Array], t: float) -> Array:
        return self.problem.wasserstein * self.space.evaluate(self._mobility_at, positions)

    def set_time(self, t: float) -> None:
        self._potential = self.space.evaluate(partial(self._confining, t))
        self._forces = [-force for force in self._downhill(partial(self._confining, t))]

    @contextmanager
    def frozen(self, q: Array) -> Iterator[None]:
        own = self._potential, self._forces, self.convolution
        self._potential, self._forces, self.convolution = *self._field(q), None
        try:
            yield
        finally:
            self._potential, self._forces, self.convolution = own

    def profiles(self, t: float) -> list[LogFunction]:
        functions: list[LogFunction] = [partial(self._confining, t)] if self._confinement else []
        functions += [self._mobility_at] if self.problem.mobility else []
        return functions + [term.function for term in self.terms[: bool(self.problem.divergence)]]

    def state(self, q: Array) -> State:
        """Each P is taken as odd, as a series may dip below 0 where the density is negligible."""
        potential, forces = self._field(q)
        carried, velocities = [force * q for force in forces], list(forces)
        pressure, diffusivity, bend = np.zeros((3, *q.shape))
        for f, scale, _, log_p, pulls in self.terms:
            ratio, slope, exponent = (f.curvature, f.curvature, 1) if f.linear else f.at(np.abs(q), _held(log_p))
            pressure += (own := scale * ratio * q)
            diffusivity += scale * slope
            bend += scale * slope * exponent
            for k, pull in enumerate(pulls):
                carried[k], velocities[k] = carried[k] + own * pull, velocities[k] + scale * slope * pull
        pushes = [Push(pressure, self._mobility * c) for c in carried]
        slopes = [Push(diffusivity, self._mobility * v) for v in velocities]
        state, rate = State(pushes, slopes, (bend + TINY) / (diffusivity + TINY)), self.problem.fisher_rao
        if rate:
            shares, excess = self.space.weights / (self.space.weights * q).sum(), self.excess(q, potential)
            state.growth, state.decay = -rate * q * excess, rate * (excess + diffusivity)
            matters = (np.log(np.abs(q) + TINY) - FAINT) * diffusivity > excess
            state.instability = -float(np.min(state.decay, initial=0, where=matters))

        def coupling(change: Array) -> tuple[Sequence[Array | float], Array | float]:
            induced, pulls = self.convolution(change) if self.convolution else (0.0, [np.zeros(())] * q.ndim)
            mean = (shares * (state.decay * change + rate * q * induced)).sum() if rate else 0.0
            return [self._mobility * q * pull for pull in pulls], q * (mean - rate * induced) if rate else 0.0

        state.coupling = coupling if rate or self.convolution else None
        return state

    def variation(self, log_q: Array, potential: Array | None = None) -> Array:
        """δF/δq."""
        variation = self._field(np.exp(log_q))[0] if potential is None else potential
        for f, scale, _, log_p, _ in self.terms:
            variation = variation + scale * f.variation((log_q - log_p).clip(*f.span))
        return variation

    def excess(self, q: Array, potential: Array | None = None) -> Array:
        """δF/δq less its mean."""
        variation, masses = self.variation(np.log(np.abs(q) + TINY), potential), self.space.weights * q
        return variation - (masses * variation).sum() / masses.sum()

    def energy(self, q: Array, volume: float) -> float:
        """F, in the user's units."""
        weights, energy, mass = self.space.weights, self.problem.energy, self.problem.mass
        density = np.maximum(q, 0) * (mass / volume)
        each = self._potential + (self.convolution(q)[0] / 2 if self.convolution else 0)  # for a unit of mass
        if entropy := energy.term(Entropy):
            each = each + entropy.diffusion * np.log(density + TINY)
        if power := energy.term(Power):
            each = each + power.weight / (power.m - 1) * (density + TINY) ** (power.m - 1)
        total = volume * float((weights * density * each).sum())
        if self.problem.divergence:
            f, scale, *_ = self.terms[0]
            total += mass * scale * (self.distance(q, f) + f.offset)
        return total

    def distance(self, q: Array, f: Divergence = NAMED["reverse-kl"]) -> float:
        """From the target of the divergence."""
        return self.space.divergence(f, q, self.terms[0].log_target)

    def _field(self, q: Array) -> tuple[Array, list[Array]]:
        """V + W * q, and its gradient."""
        if not self.convolution:
            return self._potential, self._forces
        induced, pulls = self.convolution(q)
        return self._potential + induced, list(map(np.add, self._forces, pulls))

    def _spreading(self, term: FDivergence) -> Spreading:
        function = self.space.normalised(term.target)
        log_target, forces = self.space.evaluate(function), self._downhill(function)
        check_target(log_target, *forces)
        return Spreading(term.divergence, term.scale, function, log_target, forces)

    def _downhill(self, function: LogFunction) -> list[Array]:
        """Minus the gradient on the nodes."""
        axes = enumerate(zip(self.space.bases, self.space.grid.axes, strict=True))
        return [
            force_at(function, self.space, k, b.nodes, b.weights)[0].swapaxes(k, -1) / a.length for k, (b, a) in axes
        ]

    def _confining(self, t: float, *points: Array) -> Array:
        with under("energy", "potential"):
            return self._confinement.at(self.space.grid, points, t=t) if self._confinement else np.zeros(())

    def _mobility_at(self, *points: Array) -> Array:
        with under("mobility"):
            return self._mobility_field.at(self.space.grid, points) if self._mobility_field else np.ones(())


def _held(log_p: Array) -> Array:
    return np.maximum(log_p, LEAST_LOG_TARGET)
