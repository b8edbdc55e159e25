"""Particles that move down the energy of their own density estimate, for every divergence.

Each step counts the particles into blobs, the cells of a private mesh that is sized to their spread and number.
The velocity -grad δF/δq of that estimate is far too stiff to follow explicitly, so it is taken at the end of the
step, which is the JKO step of the estimate. Two half steps and a whole one give second order by Richardson's
extrapolation, and their gap sets the next length. Nothing but the particles is carried from one step to the next.
"""

import math
from collections.abc import Iterator

import numpy as np

from wgf.errors import SolverError
from wgf.methods.base import Memo, Step
from wgf.methods.jko.step import JKOStep
from wgf.methods.particles.binning import bandwidths, histogram, outline, smoothed
from wgf.methods.particles.sampler import Sampler
from wgf.methods.particles.start import finer
from wgf.methods.particles.tracks import carry
from wgf.problem.arrays import Array
from wgf.problem.densities.base import LogFunction
from wgf.problem.grid import Grid
from wgf.problem.grid_energy import GridEnergy
from wgf.problem.relaxation import Relaxation

# On each axis, for 100,000 particles. There is a least number because marginals may hide what is finer.
FEWEST_CELLS, MOST_CELLS = {1: 316, 2: 46}, {1: 4096, 2: 128}
TOLERANCE = 1e-2  # the residual at which a JKO step has failed; it aims far lower


class Blob(Sampler):
    def __init__(self, problem: Relaxation, points: Array, step: float | None, seed: int, end: float) -> None:
        super().__init__(problem, points, step, seed, end)
        grid, count = problem.grid, len(points)
        fineness = (count / 1e5) ** (1 / (grid.ndim + 4))
        self._fewest, self._most = FEWEST_CELLS[grid.ndim] * fineness, round(MOST_CELLS[grid.ndim] * max(fineness, 1))
        table = finer(problem.energy.target, grid, 4 * self._most)

        def log_mass(function: LogFunction) -> float:
            return float(np.logaddexp.reduce(np.broadcast_to(function(*table.mesh), table.shape), axis=None))

        self._log_target = problem.energy.target.log_function(grid, log_mass)
        self._box = _box(points, np.exp(problem.energy.target.log_cells(table)), table)
        self._mesh = self._box.changed(cells=self._most)
        self._rng, self._jittered = np.random.default_rng([seed, 1]), False
        # What a step should move in L1, and the gap that it should leave. The bias is then near the sampling noise.
        self._change, self._gap = min(2 / count**0.25, 0.4), 2 / math.sqrt(count)
        self._length = step or end / 1e3

    def advance(self, start: float, stop: float) -> Iterator[Step]:
        t = start
        while t < stop:
            energy, before = self._estimate()
            while True:
                count = math.ceil((stop - t) / self._length - 1e-9)
                length = (stop - t) / count
                after, excess = self._try(energy, before, length, last=bool(self.step) or length < 1e-12 * stop)
                growth = min(max(1 / (excess + 1e-300), 0.01), 4 if count > 1 else 1e3)
                self._length = self.step or length * growth
                if after is not None:
                    break
            carry(self.points, before, after, energy.grid)
            t = stop if count == 1 else t + length
            yield Step(t, {})

    def memo(self) -> Memo:
        return {"box": outline(self._box), "mesh": outline(self._mesh), "length": self._length}

    def resume(self, memo: Memo) -> None:
        self._box, self._mesh = self._box.changed(**memo["box"]), self._box.changed(**memo["mesh"])
        self._length, self._jittered = memo["length"], True

    def _try(self, energy: GridEnergy, before: Array, length: float, last: bool) -> tuple[Array | None, float]:
        """The density after a step, or None for a shorter one unless this is the `last` try; and length over ideal."""
        mesh = energy.grid
        widths = 2 * np.array([axis.width for axis in mesh.axes])  # which hides the noise of counting

        def size(change: Array) -> float:
            return mesh.integrate(np.abs(smoothed(change, mesh, widths)))

        try:
            first = JKOStep(energy, before, length / 2, TOLERANCE)
            second = JKOStep(energy, first.density, length / 2, TOLERANCE, first.minimum.guess)
            whole, halves = JKOStep(energy, before, length, TOLERANCE, second.minimum.guess).density, second.density
        except SolverError:
            if last:
                raise
            return None, 4.0
        excess = max(size(whole - before) / self._change, math.sqrt(size(halves - whole) / self._gap))
        # The extrapolation may be negative in a thin tail.
        return np.maximum(2 * halves - whole, halves / 4) if last or excess < 2 else None, excess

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
