"""Runs of one experiment on other cells or with other options, of which only the end is kept."""

import logging
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wgf.driver.journal import Progress
from wgf.driver.room import GENERAL_BYTES, check_memory
from wgf.frontend.convergence.transfer import transfer
from wgf.frontend.experiment import Experiment
from wgf.methods import JKO, FiniteVolume, Spectral
from wgf.methods.base import Busy, Snapshot, Step
from wgf.methods.dispatch import evolve
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid

GridMethod = FiniteVolume | Spectral | JKO

ROUND_OFF = 1e-13  # of the mass

logger = logging.getLogger("wgf")


class Setting(NamedTuple):
    """All that a study may vary."""

    cells: tuple[int, ...]
    method: GridMethod

    def __str__(self) -> str:
        options = {"cells": self.cells, **self.method.describe()}
        return ", ".join(f"{key} {spelled(value)}" for key, value in options.items() if value and key != "method")


@dataclass(frozen=True)
class Solution:
    """The end of a run, after so many `steps`. `last` is the method's record of the last of them."""

    setting: Setting
    grid: Grid
    density: Array
    mass: float  # at the start
    steps: int
    last: dict[str, float]
    jumps: tuple[float, float]  # the largest between neighbouring cells, at the start and at the end

    def on(self, grid: Grid) -> Array:
        return transfer(self.density, self.grid, grid)

    def distance(self, values: Array) -> float:
        return self.grid.integrate(np.abs(self.density - values))


class Runs:
    """Makes each run once."""

    def __init__(self, experiment: Experiment, method: GridMethod, progress: Progress | None) -> None:
        self.problem, self._times, self._progress = experiment.problem, experiment.times, progress
        self.own = Setting(self.problem.grid.shape, method)
        self.end = float(self._times[-1])
        self._made: dict[str, Solution] = {}

    @cached_property
    def written(self) -> Solution:
        """The experiment as written."""
        return self.solve(self.own)

    def check_memory(self, setting: Setting) -> None:
        grid = self.problem.grid.changed(cells=setting.cells)
        check_memory(grid, setting.method, GENERAL_BYTES * grid.size)

    def solve(self, setting: Setting) -> Solution:
        if repr(setting) not in self._made:
            logger.info("running %s", setting)
            self._made[repr(setting)] = self._run(setting)
        return self._made[repr(setting)]

    def _run(self, setting: Setting) -> Solution:
        problem = copy(self.problem)  # which is never evaluated itself, and so holds nothing of its own grid
        problem.grid = problem.grid.changed(cells=setting.cells)
        # Snapshots on the way change the steps, so the experiment's own run must have them.
        times = self._times if setting == self.own or problem.steady else self._times[[0, -1]]
        t, steps, last = 0.0, 0, {}
        for event in evolve(setting.method, problem, times):
            if isinstance(event, Step):
                t, steps, last = event.t, steps + 1, dict(event.record)
            elif isinstance(event, Snapshot) and event.t == self.end:
                density = event.density.copy()
            elif isinstance(event, Busy):
                t = event.t or t
            if self._progress and t < self.end:
                self._progress(t, self.end)
        jumps = _largest_jump(problem.start), _largest_jump(density)
        return Solution(setting, problem.grid, density, problem.mass, steps, last, jumps)


def _largest_jump(q: Array) -> float:
    return max(float(np.abs(np.diff(q, axis=axis)).max()) for axis in range(q.ndim))


def spelled(value: object) -> str:
    """A number, or counts by axis."""
    return " x ".join(f"{number:.6g}" for number in np.ravel(np.array(value)))
