"""What there is to refine in each method. Rung 0 of a ladder is the experiment's own, and higher rungs are finer."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from wgf.errors import InputError
from wgf.frontend.convergence.runs import Runs, Setting
from wgf.methods import JKO, FiniteVolume, Spectral

FEWEST_CELLS = 12  # on an axis of a coarser level
FEWEST_STEPS = 4
USUAL_MODES = 64  # for a run that takes no step, and so records none
CHEAP_CELLS = {1: 2**13, 2: 2**17}  # by dimension: those of a run that takes about a second
CHEAP_STEPS = {1: 25, 2: 3}  # JKO steps on them that take as long


class Level(NamedTuple):
    setting: Setting
    value: float | list[int]  # of the option that is refined
    size: float  # of which the error is a power


@dataclass(frozen=True)
class Ladder(ABC):
    runs: Runs

    option: ClassVar[str]
    against: ClassVar[str]  # what `size` is
    holds_tolerance: ClassVar[bool] = False  # or else it is tightened until it does not show
    coarser: ClassVar[int] = 2  # rungs
    finer: ClassVar[int] = 2  # rungs that are run while they are cheap, needed or not

    @abstractmethod
    def level(self, rung: int) -> Level | None:
        """None beyond the ends of the ladder. Options out of the method's range raise its `InputError`."""

    @property
    def order(self) -> float | None:
        """The method's own, if its error is a power of the size."""
        return None

    @property
    def complete(self) -> bool:
        """Does it lead to the true solution, or leave an error of another kind?"""
        return True

    def work(self, level: Level) -> float:
        """1 for a run that is still cheap."""
        cells, method = level.setting
        steps = self.runs.end / method.stride if method.stride and self.runs.end < math.inf else 0
        return math.prod(cells) / CHEAP_CELLS[len(cells)] * max(steps / CHEAP_STEPS[len(cells)], 1)


class Cells(Ladder):
    option, against, order = "cells", "cell width", 2

    @property
    def complete(self) -> bool:
        return not _stepping(self.runs)

    def level(self, rung: int) -> Level | None:
        base = _base(self.runs)
        cells = tuple(round(count * 2.0**rung) for count in base.cells)
        if rung < 0 and min(cells) < FEWEST_CELLS:
            return None
        grid = self.runs.problem.grid.changed(cells=cells)
        return Level(base._replace(cells=cells), list(cells), grid.cell_volume ** (1 / grid.ndim))


@dataclass(frozen=True)
class Steps(Ladder):
    """JKO's error in space depends a little on the step, at first order. That outlasts the step's own at order 2."""

    cells: tuple[int, ...]

    option, against, complete, finer = "step", "step", False, 1

    @property
    def order(self) -> float:
        return self._method.order

    @property
    def _method(self) -> JKO:
        method = _base(self.runs).method
        assert isinstance(method, JKO)
        return method

    def level(self, rung: int) -> Level | None:
        method, end = self._method, self.runs.end
        assert method.step
        count = round(round(end / method.step) * 2.0**rung)
        if rung < 0 and count < FEWEST_STEPS:
            return None
        step = end / count if rung else method.step
        return Level(Setting(self.cells, replace(method, step=step)), step, step)


class Tolerances(Ladder):
    option, against, holds_tolerance = "tolerance", "tolerance", True

    @property
    def complete(self) -> bool:
        method = self.runs.own.method
        return isinstance(method, Spectral) and method.modes is None

    def level(self, rung: int) -> Level | None:
        own = self.runs.own
        tolerance = float(f"{own.method.tolerance / 10.0**rung:.15g}") if rung else own.method.tolerance
        return Level(own._replace(method=replace(own.method, tolerance=tolerance)), tolerance, tolerance)


class Modes(Ladder):
    option, against, coarser = "modes", "spacing of the nodes", 4

    def level(self, rung: int) -> Level | None:
        own, last = self.runs.own, self.runs.written.last
        assert isinstance(own.method, Spectral)
        used = own.method.modes or [
            int(last.get(f"modes_{axis.name}", USUAL_MODES)) for axis in self.runs.problem.grid.axes
        ]
        modes = np.broadcast_to(np.multiply(used, 2 ** (rung / 2)), len(own.cells)).round().astype(int).tolist()
        method = replace(own.method, modes=modes)
        return Level(own._replace(method=method), modes, math.prod(modes) ** (-1 / len(modes)))


def ladders_for(runs: Runs, refine: str | None) -> tuple[Ladder, Ladder]:
    """The ladder to show, and the one on which the search for the true solution starts."""
    method = runs.own.method
    if runs.problem.steady and refine == "step" and not isinstance(method, Spectral):
        raise InputError("a steady state has no time step; refine the cells", "refine")
    space = Modes(runs) if isinstance(method, Spectral) else Cells(runs)
    time = Steps(runs, runs.own.cells) if _stepping(runs) else Tolerances(runs)
    if refine is None:
        refine = "step" if time.complete or not space.complete else "cells"
    shown = space if refine == "cells" else time
    return shown, shown if shown.complete else space


def _stepping(runs: Runs) -> bool:
    """Is the step the user's to choose? The other methods fit theirs to a tolerance."""
    return not (runs.problem.steady or isinstance(runs.own.method, FiniteVolume | Spectral))


def _base(runs: Runs) -> Setting:
    """The experiment's own setting, with a default JKO step spelled out."""
    own = runs.own
    if isinstance(own.method, JKO) and _stepping(runs) and own.method.step is None:
        return own._replace(method=replace(own.method, step=runs.end / runs.written.steps))
    return own
