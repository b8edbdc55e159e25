"""What a method is, and what it tells the driver as it runs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from wgf.errors import InputError, Key
from wgf.numerics.arrays import Array
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.grid import Grid
from wgf.problem.problem import FEATURES, Problem
from wgf.problem.relaxation import Relaxation

Memo = Mapping[str, Any]  # of numbers, arrays, and lists and mappings of such


@dataclass(frozen=True)
class Step:
    """A time step has ended at `t`. Every step of a run has the same keys in its `record`."""

    t: float
    record: Mapping[str, float]


@dataclass(frozen=True)
class Snapshot:
    """The density at a requested time, with its diagnostics by the method's own quadrature.

    `memo` is whatever else the method needs to go on from here. Its arrays may change once the next event is asked for.
    """

    t: float
    density: Array
    diagnostics: Mapping[str, float | Array]
    memo: Memo = field(default_factory=dict)


@dataclass(frozen=True)
class Remark:
    """Something that the user should know about a result, such as a grid that is too coarse."""

    text: str


@dataclass(frozen=True)
class Busy:
    """Work goes on with nothing to record yet. It gives the driver a chance to show that, or to stop."""

    t: float | None = None  # how far it has come, if beyond the last step


@dataclass(frozen=True)
class Target:
    """The energy on the output grid, before the first snapshot, from a method that scales the target in its own way."""

    energy: GridEnergy
    mass: float = 1.0
    least: float = np.nan  # the energy at the target, if that is where the flow ends


Event = Step | Snapshot | Remark | Busy | Target


@dataclass(frozen=True)
class Method(ABC):
    """A way to follow a flow. Its fields are its options, under the same names in an experiment file."""

    name: ClassVar[str]
    lacks: ClassVar[frozenset[str]] = frozenset(FEATURES)  # the features of a problem that it cannot `follow`

    @abstractmethod
    def relax(self, problem: Relaxation, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        """Follow the flow, with one `Snapshot` at each of the increasing `times`, the first of which is 0.

        `since` is an earlier run's snapshot at one of the inner `times`. Then only what comes after it is told.
        """

    def follow(self, problem: Problem, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        """The same for a problem that is no mere relaxation. For a steady state, `times` is [inf]."""
        raise InputError(
            f"{self.name} takes only one divergence in a closed box; use finite-volume", "solver", "method"
        )

    @abstractmethod
    def memory(self, grid: Grid) -> int:
        """The most bytes that a run on this grid needs, apart from stored snapshots."""

    @property
    def stride(self) -> float | None:
        """The time of which every snapshot's must be a multiple, or None if the method can stop anywhere."""
        return None

    def snapshot_bytes(self, grid: Grid) -> int:
        """What one stored snapshot takes."""
        return 8 * grid.size

    def bulk(self, grid: Grid) -> tuple[str, str, Key]:
        """What takes most of the memory: how many, of what, and the key that sets that."""
        return " x ".join(map(str, grid.shape)), "cells", ("domain", "cells")

    def choices(self, problem: Problem) -> dict[str, Any]:
        """The options that the method may settle for itself, as it does for this problem."""
        return {}

    def continuing(self, solver: Mapping[str, Any]) -> Self:
        """The method that goes on with a run whose options were `solver`, and so leaves nothing to chance anew."""
        return self

    def describe(self) -> dict[str, Any]:
        """The `solver` of an experiment file."""
        return {"method": self.name, **asdict(self)}


def recall(since: Snapshot | None, name: str) -> Any:
    """A part of the memo, or None for a run from 0."""
    return since.memo[name] if since else None


def times_since(times: Array, since: Snapshot | None) -> Array:
    """The time from which a run sets out, and those that are still to come."""
    return times[times >= since.t] if since else times


def step_key(wall: str) -> str:
    """The name under `/steps` of the mass gone so far by a wall."""
    return f"absorbed_{wall.replace('-', '_')}"


def ticks_of(times: Array, clock: float, speed: float) -> Array:
    """The times in a method's own unit, of which there are `clock` in the user's. The flow runs at about `speed`."""
    with np.errstate(over="ignore", invalid="ignore"):
        ticks = times * clock
        if ticks[1] * speed > 1e-60 and ticks[-1] * speed < 1e100 and (np.diff(ticks) > 0).all():
            return ticks
    raise InputError(
        "times must differ by more than round-off, and lie from 1e-60 to 1e100 times length²/weight, the time to "
        "diffuse across a cell; check the units of these and of energy.weight",
        "time",
    )
