"""JKO steps: the true proximal step in the Wasserstein metric, with no entropic blur."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from wgf.errors import InputError
from wgf.methods.base import Event, Method, Remark, Snapshot, Step, recall, ticks_of, times_since
from wgf.methods.blow_up import BlowUp
from wgf.methods.diagnostics import general_snapshot, snapshot
from wgf.methods.jko.chain import Chain, Level
from wgf.methods.jko.functional import Functional
from wgf.methods.jko.step import JKOStep
from wgf.methods.resolution import Resolution
from wgf.numerics.arrays import Array
from wgf.problem.checks import between, positive
from wgf.problem.densities import DensityLike
from wgf.problem.grid import Grid
from wgf.problem.problem import FEATURES, Problem
from wgf.problem.relaxation import Relaxation
from wgf.problem.terms import EnergyLike

TOLERANCE = 1e-4
STEPS = 100  # in a run whose step is not given
MOST_STEPS = 10**7


@dataclass(frozen=True)
class JKO(Method):
    """q_next = argmin W2²(q, q_last)/2τ + F[q], by Newton's method on Laguerre cells.

    Second order in space, and of the given `order` in the `step` τ. Mass holds to round-off and no value is
    negative. `tolerance` bounds the L1 residual of each minimisation, which aims at a hundredth of it.
    """

    name: ClassVar[str] = "jko"
    lacks: ClassVar[frozenset[str]] = frozenset(FEATURES) - {"no diffusion"}
    step: float | None = None
    order: int = 1
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        if isinstance(self.order, bool) or self.order not in (1, 2):
            raise InputError(f"expected 1, the JKO scheme itself, or 2, got {self.order!r}", "order")
        object.__setattr__(self, "order", int(self.order))
        object.__setattr__(self, "step", None if self.step is None else positive(self.step, "step"))
        object.__setattr__(self, "tolerance", between(self.tolerance, 1e-9, 1e-2, "tolerance"))

    @property
    def stride(self) -> float | None:
        return self.step

    def memory(self, grid: Grid) -> int:
        return 1500 * grid.size * 2 ** sum(axis.periodic for axis in grid.axes)

    def relax(self, problem: Relaxation, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        energy = problem.grid_energy
        ticks_of(times, energy.scale / energy.unit**2, energy.divergence.curvature)

        def measure(t: float, tau: float, q: Array) -> Level:
            value = energy.weighted(energy.distance(q, energy.divergence))
            return Level(value, abs(value) + energy.scale)

        def picture(t: float, q: Array, noise: float) -> Snapshot:
            return snapshot(t, q, energy, energy.distance(q, energy.divergence), noise)

        return self._run(Functional.alone(energy), problem.start, times, since, measure, picture)

    def follow(self, problem: Problem, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        functional, blow_up = Functional.of(problem), BlowUp(problem, recall(since, "blow_up"))

        def measure(t: float, tau: float, q: Array) -> Level:
            shares = q.reshape(-1) * (problem.grid.cell_volume / problem.mass)
            _watch(blow_up, t, tau, shares)
            parts = problem.free_energy.parts(shares, t)
            return Level(
                sum(parts), sum(map(abs, parts)) + problem.mass * sum(term.scale for term in functional.diffusions)
            )

        def picture(t: float, q: Array, noise: float) -> Snapshot:
            return replace(general_snapshot(problem, t, q, noise), memo={"blow_up": blow_up.memo})

        return self._run(functional, problem.start, times, since, measure, picture)

    def _run(
        self,
        energy: Functional,
        start: Array,
        times: Array,
        since: Snapshot | None,
        measure: Callable[[float, float, Array], Level],
        picture: Callable[[float, Array, float], Snapshot],
    ) -> Iterator[Event]:
        """`measure` checks the end of each step and gives its energy, and `picture` a snapshot with so much noise."""
        times = times_since(times, since)
        counts, resolution = self._counts(times), Resolution(energy.grid, recall(since, "coarse"))
        if not since:
            yield (since := picture(0.0, start, 0.0))
        chain = Chain(energy, since, self.order, self.tolerance)
        for before, after, count in zip(times[:-1].tolist(), times[1:].tolist(), counts, strict=True):
            tau = self.step or (after - before) / count
            for t in np.linspace(before, after, count + 1)[1:].tolist():
                yield Step(t, chain.advance(tau, partial(measure, t, tau)))
            resolution.watch(after, chain.density)
            taken = picture(after, chain.density, self.tolerance / 100)
            memo = {**taken.memo, "chain": chain.memo(), "coarse": resolution.worst}
            yield replace(taken, diagnostics={**taken.diagnostics, "energy": chain.energy}, memo=memo)
        yield from map(Remark, resolution.remarks())

    def _counts(self, times: Array) -> list[int]:
        """The number of steps to each snapshot from the one before."""
        if self.step is None:
            return [math.ceil(STEPS * gap / times[-1] - 1e-9) or 1 for gap in np.diff(times)]
        if times[-1] > MOST_STEPS * self.step:
            raise InputError(
                f"that makes over {MOST_STEPS:,} steps to t = {times[-1]:g}; take longer ones", "solver", "step"
            )
        multiples = np.round(times / self.step)
        for t, multiple, gap in zip(times[1:], multiples[1:], np.diff(multiples), strict=True):
            if not gap or abs(t - multiple * self.step) > 1e-9 * t:
                raise InputError(
                    f"{t:g} is not a multiple of the step, {self.step:g}, and a JKO step is never shortened; "
                    f"use {max(multiple, 1) * self.step:g}, or another step",
                    "time",
                )
        return np.diff(multiples).astype(int).tolist()


def jko_step(
    energy: EnergyLike,
    density: DensityLike,
    grid: Grid,
    tau: float,
    tolerance: float = TOLERANCE,
    mass: float | str | None = None,
) -> JKOStep:
    """The minimiser of W2²(q, density)/2τ + F[q], with the distance moved, the map and the residual.

    The density is scaled to `mass`, as in `wgf.solve`.
    """
    problem = Problem(energy, density, grid, mass)
    if missing := problem.features & JKO.lacks:
        named = " or ".join(text for feature, text in FEATURES.items() if feature in missing)
        raise InputError(f"a JKO step cannot take {named}; use wgf.solve with wgf.FiniteVolume()")
    tau = positive(tau, "tau")
    step = JKOStep(Functional.of(problem), problem.start, tau, JKO(tolerance=tolerance).tolerance)
    _watch(BlowUp(problem), tau, tau, step.minimum.shares)
    return step


def _watch(blow_up: BlowUp, t: float, tau: float, shares: Array) -> None:
    """A minimiser is in balance with its own attraction for a whole step, so a collapse in it has lasted that long."""
    blow_up.watch(t, shares)
    blow_up.watch(t + tau, shares)
