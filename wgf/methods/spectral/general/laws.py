"""Energies and SDEs in one form: along each axis the current is -(a ∂S + C), where S and C are functions of q.

For an energy, a is the mobility, S the sum of the pressures and C what the forces carry. For an SDE, S = D^s q,
a = D^(1-s) and C = -b q, where s is 1 for Itô, 1/2 for Stratonovich and 0 for Fick. Densities start with a mean of 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from wgf.methods.spectral.space import Space
from wgf.numerics.arrays import Array
from wgf.problem.densities.base import LogFunction
from wgf.problem.densities.splines import interpolate
from wgf.problem.field import Field
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE


class Push(NamedTuple):
    """S and C along one axis, on the nodes; or their changes, or their derivatives."""

    pressure: Array
    carried: Array


@dataclass
class State:
    """A law at one density and time."""

    pushes: list[Push]  # by axis
    slopes: list[Push]  # in the density at the same node
    exponent: Array | float = 1.0  # the power of q that bends like S
    growth: Array | float = 0.0  # the part of dq/dt that is no divergence
    decay: Array | float = 0.0  # minus its slope in the density at the same node
    instability: float = 0.0  # the fastest rate at which a faint density grows toward one that matters
    # What else a small change of q does to each C, and to the growth.
    coupling: Callable[[Array], tuple[Sequence[Array | float], Array | float]] | None = None


class Law(ABC):
    linear = True
    floor: Array | None = None  # below which the density has no pressure

    def __init__(self, problem: Problem, space: Space) -> None:
        self.problem, self.space, self.timed = problem, space, "time" in problem.features

    @abstractmethod
    def conductance(self, axis: int, positions: Sequence[Array], t: float) -> Array:
        """a, on the product of the positions."""

    @abstractmethod
    def diffuses(self, axis: int) -> bool:
        """Does even the least density spread along this axis, so that no front can form?"""

    @abstractmethod
    def set_time(self, t: float) -> None: ...

    @abstractmethod
    def state(self, q: Array) -> State: ...

    @abstractmethod
    def profiles(self, t: float) -> list[LogFunction]:
        """The user's functions of position, in all of which the nodes must miss nothing."""

    @contextmanager
    def frozen(self, q: Array) -> Iterator[None]:
        """For a while, replace any interaction by the fixed potential that it has at q."""
        yield


def smoothed(field: Field, grid: Grid, least: float = -np.inf) -> Field:
    """An array is joined by a spline, which is kept from dipping below `least`."""
    if not field.tabulated:
        return field
    spline = interpolate(field.values(*grid.mesh), grid)
    return Field(lambda *points: np.maximum(spline(*points), least))


class Stochastic(Law):
    def __init__(self, problem: Problem, space: Space, sde: SDE) -> None:
        super().__init__(problem, space)
        self._sde = copy(sde)
        self._sde.drift = [smoothed(field, space.grid) for field in sde.drift]
        self._sde.diffusion = [smoothed(field, space.grid, 0.0) for field in sde.diffusion]

    def conductance(self, axis: int, positions: Sequence[Array], t: float) -> Array:
        return self.space.evaluate(partial(self._diffusion, axis, t), positions) ** (1 - self._sde.share)

    def diffuses(self, axis: int) -> bool:
        return bool(self.space.evaluate(partial(self._diffusion, axis, 0.0)).any())

    def set_time(self, t: float) -> None:
        self._slopes = [
            Push(
                self.space.evaluate(partial(self._diffusion, axis, t)) ** self._sde.share,
                -self.space.evaluate(partial(self._drift, axis, t)),
            )
            for axis in range(self.space.grid.ndim)
        ]

    def state(self, q: Array) -> State:
        return State([Push(s * q, c * q) for s, c in self._slopes], self._slopes)

    def profiles(self, t: float) -> list[LogFunction]:
        return [partial(f, axis, t) for f in (self._drift, self._diffusion) for axis in range(self.space.grid.ndim)]

    def _drift(self, axis: int, t: float, *points: Array) -> Array:
        return self._sde.drift_at(axis, self.space.grid, points, t)

    def _diffusion(self, axis: int, t: float, *points: Array) -> Array:
        return self._sde.diffusion_at(axis, self.space.grid, points, t)
