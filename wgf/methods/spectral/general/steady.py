"""Steady states.

Where the start has no bearing there is one, which is found directly. A twin seeks it from another density, so the two
differ if it is not unique after all, or if a barrier is too high for mass to be seen to cross it. Otherwise the flow
is followed until it rests, and the state must then be the one that its own potential, held fixed, gives.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Self

import numpy as np

from wgf.methods.spectral.errors import refusal
from wgf.methods.spectral.general.run import GeneralRun
from wgf.methods.spectral.general.stepper import Stepper
from wgf.numerics.arrays import Array
from wgf.problem.densities import Density, Uniform
from wgf.problem.problem import Problem
from wgf.problem.terms import Energy, Interaction

LONGEST = 1e9  # times the first time scale


def remembers(problem: Problem) -> bool:
    """May the steady state depend on the start?"""
    return not problem.wasserstein or (isinstance(problem.law, Energy) and bool(problem.law.term(Interaction)))


class SteadyRun(GeneralRun):
    elsewhere = False  # does the search set out from a density other than the start?
    _drift = 0.0  # from where the flow rested to where its potential leads

    def _initial(self) -> Density:
        problem = self.law.problem
        return problem.initial if remembers(problem) else problem.divergence.target if problem.divergence else Uniform()

    def _march(self, goal: float) -> Iterator[dict[str, float]]:
        remembering = remembers(self.law.problem)
        if remembering:
            yield from self._rest()
        rested, products = self.q, 0
        try:
            if isinstance(self.stepper, Stepper):  # else no barrier can hold the flow up
                with self.law.frozen(rested):
                    products = sum(self.stepper.settle(self._other() if self.elsewhere else rested))
        finally:
            self.time, self.q = goal, self.stepper.q
            self.tails = self.worst_tails = self.space.tail(self.q)
        self._drift = self.space.distance(self.q, rested) if remembering else 0.0
        self._guard()
        yield {"iterations": products}

    def _rest(self) -> Iterator[dict[str, float]]:
        """Follow the flow until it moves little and ever less, in spans that each triple the time."""
        horizon, calm, moved = 1 / self.stepper.speed, 0, 0.0
        while calm < 2:
            if horizon * self.stepper.speed > LONGEST:
                raise refusal("the flow does not come to rest")
            before = self.q
            yield from super()._march(horizon)
            gap = self.space.distance(self.q, before)
            still = gap < np.clip(moved, self.tolerance / 30, self.tolerance)
            horizon, calm, moved = 3 * horizon, calm + 1 if still else 0, gap

    def _other(self) -> Array:
        """A density with no symmetry, whose mass is shared out otherwise than that of the run's own start."""
        q = self.q * reduce(np.multiply.outer, (np.exp(np.sin(2 * np.pi * b.nodes + 1)) for b in self.space.bases))
        return q / (self.space.weights * q).sum()

    def _distance(self, twin: Self) -> float:
        return super()._distance(twin) + self._drift

    @property
    def resolved(self) -> bool:
        """Would more modes change nothing?"""
        return self.time == np.inf and self.law.floor is None and max(self.tails) < min(self.tolerance, 1e-10)

    def trouble(self) -> str:
        if self.resolved:
            return "the steady state is not unique, or mass crosses a barrier too slowly to be seen beside round-off"
        return f"{super().trouble()}, unless a barrier is too high for it"
