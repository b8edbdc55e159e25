"""The target as a sampler sees it: its log density and the gradient of that, at any point of the box."""

from functools import partial

import numpy as np

from wgf.errors import InputError
from wgf.methods.particles.start import log_sum
from wgf.methods.particles.target.forms import LogDensity, refined
from wgf.methods.particles.target.jumps import find_jump
from wgf.methods.particles.target.program import Program
from wgf.methods.particles.target.terms import apply, gradient
from wgf.numerics.arrays import Array
from wgf.problem.densities import Density
from wgf.problem.grid import Grid

SURVEY_CELLS = {1: 2**13, 2: 2**8}  # on each axis, at least
SLACK = 4.0
CLIMB = 20.0  # a fall of the log density that no particle achieves


class Target:
    """Fills in a *state*: an array with a column for each particle and its coordinates in the first rows.

    The last rows are the gradient of log p, log p itself, and the longest time for which the gradient may be followed.
    That is Polyak's: the time in which log p would, at its present rate, pass its greatest value by `SLACK`. It binds
    only on a step that would overshoot, and then brings a particle down the steepest wall in a few steps.
    """

    def __init__(self, density: Density, grid: Grid) -> None:
        self.density, self.grid, self.form = density, grid, LogDensity(density, grid)
        self.log = partial(self.form.evaluate, Program(self.form.inputs, [self.form.log]))
        self.survey = refined(grid, SURVEY_CELLS[grid.ndim])
        self.levels = np.where(self.survey.free, self.log(*self.survey.mesh), -np.inf)
        self.top = self._summit()
        slopes = gradient(self.form.log, grid.ndim)
        room = apply("max", SLACK, (self.top + SLACK) - self.form.log)
        longest = apply("/", room, sum((slope * slope for slope in slopes), 0.0))
        self.program = Program(self.form.inputs, [*slopes, self.form.log, longest])
        self.box = np.array([(axis.low, axis.high, axis.periodic) for axis in grid.axes])

    def state(self, points: Array) -> Array:
        state = self.form.rows(points, self.grid.ndim + 2)
        self.update(state)
        return state

    def update(self, state: Array) -> None:
        self.form.look_up(state)
        self.program(state)

    def lowest(self, start: Array) -> float:
        """The least log p at the points of a start, which must lie in the support."""
        if (lowest := float(self.log(*start.T).min())) == -np.inf:
            raise InputError(
                "some particles start where the target is 0, and no gradient leads them out; "
                "start inside its support, or use the finite-volume method",
                "initial",
            )
        return lowest

    def jump(self, lowest: float) -> str | None:
        """A place where the target jumps or vanishes, within reach of particles that start at log p ≥ `lowest`."""
        floor = min(lowest, self.top) - CLIMB
        if not self.form.smoothed:
            return find_jump(self.log, self.levels, self.survey, floor)
        function = self.density.log_function(self.grid, partial(log_sum, self.survey))
        levels = np.fmax(function(*self.survey.mesh), -np.inf)
        return find_jump(function, levels, self.survey, floor + levels.max() - self.levels.max())

    def _summit(self) -> float:
        """The greatest log density, by closing in on the best cell, as a peak may be narrower than that."""
        lines, levels = [axis.centres for axis in self.survey.axes], self.levels
        for zoom in range(3):
            best = np.unravel_index(levels.argmax(), levels.shape)
            lines = [
                np.clip(line[k] + np.linspace(-1, 1, 17) * axis.width / 8**zoom, axis.low, axis.high)
                for line, k, axis in zip(lines, best, self.survey.axes, strict=True)
            ]
            levels = self.log(*np.meshgrid(*lines, indexing="ij", sparse=True))
            levels[levels == np.inf] = -np.inf
        return float(levels.max())
