"""Particles that move down the energy of their own density estimate, for every divergence.

Each step counts the particles into blobs, the cells of a private mesh that is sized to their spread and number.
The velocity -grad δF/δq of that estimate is far too stiff to follow explicitly, so it is taken at the end of the
step, which is the JKO step of the estimate. Two half steps and a whole one give second order by Richardson's
extrapolation, and their gap sets the next length. Nothing but the particles is carried from one step to the next.

Snapshots that lie far closer than the steps do not shorten them: the particles are carried along the densities that
a step passes through, and halt on the way.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from wgf.errors import SolverError
from wgf.methods.base import Memo, Snapshot, Step
from wgf.methods.jko.step import JKOStep
from wgf.methods.particles.binning import histogram, outline
from wgf.methods.particles.sampler import Sampler
from wgf.methods.particles.smoothing import bandwidths, smoothed
from wgf.methods.particles.start import finer, log_sum
from wgf.methods.particles.tracks import carry
from wgf.numerics.arrays import Array
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.grid import Grid
from wgf.problem.relaxation import Relaxation

# On each axis, for 100,000 particles. There is a least number because marginals may hide what is finer.
FEWEST_CELLS, MOST_CELLS = {1: 316, 2: 46}, {1: 4096, 2: 128}
# The residual at which a JKO step has failed is 15/√count within these bounds. It aims at a hundredth of that.
TOLERANCES = 1e-2, 5e-2
CLOSE = 1.5  # intervals between snapshots in half a step, from which steps of that length pass over them


class Leg(NamedTuple):
    """A step's densities at its start, its middle and its end, and their times. Between them the density is linear."""

    times: list[float]
    densities: list[Array]

    def at(self, t: float) -> Array:
        k = int(t > self.times[1])
        share = (t - self.times[k]) / (self.times[k + 1] - self.times[k] or 1)
        return (1 - share) * self.densities[k] + share * self.densities[k + 1]


class Blob(Sampler):
    alone: ClassVar[bool] = True  # nothing else moves the particles, so a step may look ahead

    def __init__(self, problem: Relaxation, points: Array, step: float | None, seed: int, end: float) -> None:
        self.problem, self.points, self.step = problem, points, step
        grid, count = problem.grid, len(points)
        fineness = (count / 1e5) ** (1 / (grid.ndim + 4))
        self._fewest, self._most = FEWEST_CELLS[grid.ndim] * fineness, round(MOST_CELLS[grid.ndim] * max(fineness, 1))
        table = finer(problem.energy.target, grid, 4 * self._most)
        self._log_target = problem.energy.target.log_function(grid, partial(log_sum, table))
        self._box = _box(points, np.exp(problem.energy.target.log_cells(table)), table)
        self._mesh = self._box.changed(cells=self._most)
        self._rng, self._jittered = np.random.default_rng([seed, 1]), False
        # What a step should move in L1, and the gap that it should leave. The bias is then near the sampling noise.
        self._change, self._gap = min(2 / count**0.25, 0.4), 2 / math.sqrt(count)
        self._length, self._end, self._leg = step or end / 1e3, end, Leg([0.0], [])

    def advance(self, start: float, stop: float) -> Iterator[Step]:
        t = start
        while t < stop:
            if t >= self._leg.times[-1]:
                self._leg = self._next_leg(t, start, stop)
            before, t = self._leg.at(t), min(stop, self._leg.times[-1])
            carry(self.points, before, self._leg.at(t), self._mesh)
            yield Step(t, {})

    def memo(self) -> Memo:
        return {"box": outline(self._box), "mesh": outline(self._mesh), "length": self._length, **self._leg._asdict()}

    def resume(self, since: Snapshot) -> None:
        memo = since.memo
        self._box, self._mesh = self._box.changed(**memo["box"]), self._box.changed(**memo["mesh"])
        self._length, self._jittered, self._leg = memo["length"], True, Leg(memo["times"], memo["densities"])

    def _next_leg(self, t: float, start: float, stop: float) -> Leg:
        """From t, which lies between the snapshots at `start` and `stop`."""
        energy, before = self._estimate()
        while True:
            passes = self.alone and not self.step and min(self._length / 2, self._end - t) > CLOSE * (stop - start)
            goal, longest = (self._end, self._length / 2) if passes else (stop, self._length)
            count = math.ceil((goal - t) / longest - 1e-9) or 1
            length = (goal - t) / count
            last = bool(self.step) or length < 1e-12 * stop
            densities, excess = self._try(energy, before, length, passes, last)
            growth = min(max(1 / (excess + 1e-300), 0.01), 4 if count > 1 else 1e3)
            self._length = self.step or length * growth
            if densities:
                return Leg([t, t + length / 2, goal if count == 1 else t + length], densities)

    def _try(
        self, energy: GridEnergy, before: Array, length: float, passes: bool, last: bool
    ) -> tuple[list[Array], float]:
        """A leg's densities, or none for a shorter one unless this is the `last` try; and its length over the ideal."""
        mesh = energy.grid
        widths = 2 * np.array([axis.width for axis in mesh.axes])  # which hides the noise of counting
        # Many steps that are shorter than they need be must not add up to a larger error.
        tolerance = float(np.clip(7.5 * self._gap * length / self._length, *TOLERANCES))

        def size(change: Array) -> float:
            return mesh.integrate(np.abs(smoothed(change, mesh, widths)))

        try:
            first = JKOStep(energy, before, length / 2, tolerance)
            second = JKOStep(energy, first.density, length / 2, tolerance, first.minimum.guess)
            whole, halves = JKOStep(energy, before, length, tolerance, second.minimum.guess).density, second.density
        except SolverError:
            if last:
                raise
            return [], 4.0
        # An extrapolation may be negative in a thin tail.
        middle = np.maximum(first.density + (halves - whole) / 2, first.density / 4)
        after, gap = np.maximum(2 * halves - whole, halves / 4), size(halves - whole)
        if passes:  # a change too fast for the gap to show would be spread over the first half
            gap = max(gap, size(before - 2 * middle + after) / 2)
        excess = max(size(whole - before) / self._change, math.sqrt(gap / self._gap))
        return [before, middle, after] if last or excess < 2 else [], excess

    def _estimate(self) -> tuple[GridEnergy, Array]:
        """The energy on a mesh that suits the particles as they are now, and their density on it."""
        widths = 1.5 * bandwidths(histogram(self.points, self._mesh), self._mesh, len(self.points))
        if self._box.ndim == 1:
            widths /= 3  # where cells are cheap, and full enough
        cells = [
            int(np.clip(axis.length / width, self._fewest, self._most))
            for axis, width in zip(self._box.axes, widths, strict=True)
        ]
        self._mesh = mesh = self._box.changed(cells=cells)
        if not self._jittered:
            self._jitter()
        log_target = np.broadcast_to(self._log_target(*mesh.mesh), mesh.shape)
        log_target = log_target - log_target.max()
        log_target -= math.log(mesh.integrate(np.exp(log_target)))
        energy = self.problem.energy
        return GridEnergy(mesh, energy.divergence, log_target, energy.scale), histogram(self.points, mesh)

    def _jitter(self) -> None:
        """No velocity can part particles that coincide, as those of a point mass do."""
        self._jittered = True
        for x, axis in zip(self.points.T, self._mesh.axes, strict=True):
            x += axis.width * (self._rng.random(len(x)) - 0.5)
            x[:] = (
                axis.low + (x - axis.low) % axis.length
                if axis.periodic
                else axis.high - abs(axis.length - abs(x - axis.low))
            )


def _box(points: Array, target: Array, table: Grid) -> Grid:
    """The part of the domain that holds the particles and the target, between which the flow stays."""
    bounds = {}
    for index, axis in enumerate(table.axes):
        below = np.cumsum(target.swapaxes(0, index).reshape(axis.cells, -1).sum(1))
        low, high = axis.centres[np.searchsorted(below, below[-1] * np.array([1e-6, 1 - 1e-6]))]
        low, high = min(low, points[:, index].min()), max(high, points[:, index].max())
        margin = 0.05 * (high - low) + axis.width
        bounds[axis.name] = (
            (axis.low, axis.high) if axis.periodic else (max(low - margin, axis.low), min(high + margin, axis.high))
        )
    return table.changed(**bounds)
