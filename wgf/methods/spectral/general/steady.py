"""Steady states.

Without an interaction there is one, which is found directly. A twin seeks it from another density, so the two differ
if it is not unique after all, or if a barrier is too high for mass to be seen to cross it. With an interaction the
flow is followed until it rests, and the state must then be the one that its own potential, held fixed, gives.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Self

import numpy as np

from wgf.methods.spectral.general.descent import Descent
from wgf.methods.spectral.general.run import GeneralRun
from wgf.methods.spectral.modes import refusal
from wgf.problem.arrays import Array
from wgf.problem.densities import Density, Uniform

LONGEST = 1e9  # times the first time scale


class SteadyRun(GeneralRun):
    elsewhere = False  # does the search set out from a density other than the start?
    _drift = 0.0  # from where the flow rested to where its potential leads

    def _initial(self) -> Density:
        return super()._initial() if isinstance(self.law, Descent) and self.law.convolution else Uniform()

    def _march(self, goal: float) -> Iterator[dict[str, float]]:
        law = self.law
        interaction = law.convolution if isinstance(law, Descent) else None
        if isinstance(law, Descent) and interaction:
            yield from self._rest()
            law.freeze(self.q)
        rested = self.q
        try:
            products = sum(self.stepper.settle(self._other() if self.elsewhere else rested))
        finally:
            self.time, self.q = goal, self.stepper.q
            self.tails = self.worst_tails = self.space.tail(self.q)
        if isinstance(law, Descent) and interaction:
            law.thaw(interaction)
            self._drift = self._gap(rested)
        self._guard()
        yield {"iterations": products}

    def _rest(self) -> Iterator[dict[str, float]]:
        horizon, calm = 1 / self.stepper.speed, 0
        while calm < 2:
            if horizon * self.stepper.speed > LONGEST:
                raise refusal("the flow does not come to rest")
            before = self.q
            yield from super()._march(horizon)
            horizon, calm = 3 * horizon, calm + 1 if self._gap(before) < self.tolerance else 0

    def _gap(self, other: Array) -> float:
        return float((self.space.weights * np.abs(self.q - other)).sum())

    def _other(self) -> Array:
        """A density with no symmetry, of which every part of the box has a share."""
        q = reduce(np.multiply.outer, (np.exp(np.sin(2 * np.pi * basis.nodes + 1)) for basis in self.space.bases))
        return q / (self.space.weights * q).sum()

    def _distance(self, twin: Self) -> float:
        return super()._distance(twin) + self._drift

    @property
    def resolved(self) -> bool:
        """Would more modes change nothing?"""
        return self.time == np.inf and max(self.tails) < min(self.tolerance / 100, 1e-12)

    def trouble(self) -> str:
        if self.resolved:
            return "the steady state is not unique, or mass crosses a barrier too slowly to be seen beside round-off"
        return super().trouble()
