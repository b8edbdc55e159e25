"""The flow on one set of modes, stepped by whichever integrator suits it, with a watch on the tail of its series."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self, TypeVar

import numpy as np

from wgf.methods.base import Busy, Memo
from wgf.methods.spectral.errors import UnresolvedError
from wgf.methods.spectral.space import Space
from wgf.numerics.arrays import Array


class Run(ABC):
    _patience: float  # the time after which no layer counts as brief
    _degenerate: bool  # is there no diffusion where the density vanishes?
    least_ratio = 0.2  # of its error to its twin's

    def __init__(self, space: Space, start: Array, clock: float) -> None:
        """There are `clock` units of its time in the user's."""
        self.space, self.clock, self.time, self.q = space, clock, 0.0, start
        self._steps: list[tuple[float, dict[str, float]]] = []
        self.tails = [0.0] * start.ndim  # by axis
        self.worst_tails = [tail / 100 for tail in space.tail(start)]
        self._old_harm = 0.0  # from before it was resumed

    def memo(self) -> Memo:
        return {"time": self.time, "q": self.q, "worst_tails": self.worst_tails, "harm": self.harm}

    def resume(self, memo: Memo) -> None:
        """Go on from where a run on the same modes was."""
        self.time, self.q, self.worst_tails, self._old_harm = memo["time"], memo["q"], memo["worst_tails"], memo["harm"]

    @abstractmethod
    def _march(self, goal: float) -> Iterator[dict[str, float]]:
        """Move `time` and `q` on to `goal`, giving the record of each step."""

    @property
    @abstractmethod
    def harm(self) -> float:
        """The error from blind spots."""

    @abstractmethod
    def trouble(self) -> str:
        """Why these modes did not do."""

    def blind(self, tolerance: float) -> bool:
        """Has mass, and not just the noise of the series, met a blind spot?"""
        return self.harm > max(tolerance, 100 * max(self.worst_tails))

    def advance(self, goal: float, longest_tail: float = np.inf) -> Iterator[Busy]:
        for record in self._march(goal):
            self._steps.append((self.time, record))
            if self.time == goal or len(self._steps) % 5 == 0:
                self.tails = self.space.tail(self.q)
                weighed = [tail * self._weight(goal) for tail in self.tails]
                self.worst_tails = list(map(max, weighed, self.worst_tails))
                if not max(weighed) <= longest_tail or self.blind(longest_tail):
                    raise UnresolvedError
                yield Busy()

    def _weight(self, goal: float) -> float:
        """A brief layer, as where the start is not level at a wall, does little harm. A front does more."""
        if self.has_front:
            return math.sqrt(self.time / goal)
        return min(self.time / min(goal, self._patience), 1) ** 2

    @property
    def has_front(self) -> bool:
        """Does the density meet a vacuum, as far as the series can tell, with no diffusion to smooth its edge?"""
        return self._degenerate and self.q.min() < 0

    def take_steps(self) -> list[tuple[float, dict[str, float]]]:
        """The end of each step since the last call, and its record."""
        steps, self._steps = self._steps, []
        return steps

    def error_beside(self, twin: Self, tolerance: float) -> float:
        """The L1 error, supposing that it is to the twin's as their tails are, but never far less."""
        ratio = max(self.tails) / max(*twin.tails, 1e-300) if max(self.tails) > tolerance / 30 else 0
        ratio = min(max(ratio, self.least_ratio), 0.8)
        return self._distance(twin) * ratio / (1 - ratio)

    def _distance(self, twin: Self) -> float:
        theirs = twin.space.sample(twin.q, [basis.nodes for basis in self.space.bases])
        return self.space.distance(self.q, theirs)


AnyRun = TypeVar("AnyRun", bound=Run)
