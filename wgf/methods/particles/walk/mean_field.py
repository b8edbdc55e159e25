"""The coefficients that depend on the density, from the particles alone, in time linear in their number.

The particles are counted on a private mesh that follows their extent. The counts, carried on to the middle of the
coming step, give W * q by FFT, and by a kernel estimate the ratio R = P(u)/u of each nonlinear diffusion.
"""

import math
from collections.abc import Sequence

import numpy as np

from wgf.errors import under
from wgf.methods.base import Memo, Snapshot
from wgf.methods.blow_up import BlowUp
from wgf.methods.particles.binning import histogram, outline, subdivided
from wgf.methods.particles.smoothing import bandwidths, smoothed
from wgf.methods.particles.target import Target
from wgf.methods.particles.target.forms import Feed
from wgf.methods.particles.target.table import Table
from wgf.methods.particles.walk.estimate import Kernel, pressure_ratio
from wgf.numerics.arrays import Array
from wgf.problem.discrete.faces import Faces
from wgf.problem.energy import FDivergence
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.terms import Energy, Entropy, Interaction, Power

CELLS = {1: 512, 2: 128}  # on each axis, for 100,000 particles
MARGIN = 0.15  # of the particles' extent, on each side
STEPS_PER_RESPONSE = 16


class MeanField:
    """`longest` is the step beyond which the particles' effect on their own coefficients would lag."""

    _trend: Array | float  # how fast the last step on this mesh changed the density
    _mobility: Array
    _ripple: Array
    _rate: float
    _blow_up: BlowUp

    def __init__(self, problem: Problem, diffusions: dict[str, FDivergence], count: int, allowed: float) -> None:
        self.problem, self.diffusions, self.count, self.allowed = problem, diffusions, count, allowed
        grid, interaction = problem.grid, problem.energy.term(Interaction)
        self.kernel = interaction.field if interaction else None
        self._targets = {key: Target(term.target, grid) for key, term in self.diffusions.items()}
        self._cells = max(round(CELLS[grid.ndim] * (count / 1e5) ** (1 / (grid.ndim + 4))), 32)
        self._tables: dict[str, Table] = {}
        self.mesh, self.longest, self._steps = grid, np.inf, 0
        self._settled, self._last = False, 0.0

    def lookup(self, key: str) -> Feed:
        return lambda points, rows: self._tables[key](points, rows)

    def observe(self, points: Array, t: float, step: float) -> None:
        """Make the tables for a step of about this length from t."""
        if not self._holds(bounds := _extent(points, self.problem.grid)):
            self._remesh(self._window(bounds))
        self.density = histogram(points, self.mesh)
        density = self.density + self._trend * min(step / 2, self._last)
        inside = round(self.count * self.mesh.integrate(self.density))
        spacing = np.array([axis.length for axis in self.mesh.axes]) / inside ** (1 / self.mesh.ndim)
        widths = np.maximum(bandwidths(self.density, self.mesh, inside), spacing)  # or a few would each be a spike
        self.longest = self._diffuse(density, widths) if self.diffusions else np.inf
        if self.kernel:
            self._blow_up.watch(t, self.density * self.mesh.cell_volume)
            self._tables["interaction"] = Table(self._induced(density), self.mesh)
            if not self._steps % STEPS_PER_RESPONSE:
                self._rate = self._response(4 * widths, 2 if self._steps else 6)
            self.longest = min(self.longest, math.sqrt(self.allowed) / (self._rate + 1e-300))
        self._steps += 1

    def note_move(self, points: Array, step: float) -> None:
        self._trend, self._last = (histogram(points, self.mesh) - self.density) / step, step

    def memo(self) -> Memo:
        return {
            "mesh": outline(self.mesh),
            "motion": (self._trend, self._last, self._steps),
            "response": self.kernel and (self._ripple, self._rate),
            "blow_up": self.kernel and self._blow_up.memo,
        }

    def resume(self, since: Snapshot) -> None:
        memo = since.memo
        self._remesh(memo["mesh"], memo["blow_up"])
        self._trend, self._last, self._steps = memo["motion"]
        if self.kernel:
            self._ripple, self._rate = memo["response"]

    def _induced(self, density: Array) -> Array:
        return self._energy.induced(density * self.mesh.cell_volume)

    def _diffuse(self, density: Array, widths: Array) -> float:
        """Make the tables of R, and tell the time in which its feedback crosses the kernel."""
        kernel = Kernel(self._faces, widths)
        estimate, feedback = np.maximum(kernel(density), 0), np.zeros(self.mesh.shape)
        for key, term in self.diffusions.items():
            target, closed = kernel(self._target_cells[key]), not self.problem.grid.absorbing
            ratio, speed = pressure_ratio(term, estimate, target, self.density, self.count, closed)
            self._tables[key] = Table(np.where(self.mesh.free, ratio, np.nan), self.mesh)
            feedback += speed * self._mobility
        typical = float(np.average(feedback, weights=self.density))
        return 0.25 * kernel.widths.min() ** 2 / (typical + 1e-300)

    def _response(self, widths: Array, iterations: int) -> float:
        """The fastest rate at which a smooth ripple acts on itself, ψ → W * div(M q grad ψ), by the power method."""
        faces, rate = self._faces, 0.0
        carried = np.append(self._mobility * self.density, np.zeros(4))
        conductance = (carried[faces.low] + carried[faces.high]) / 2 * faces.weight
        for _ in range(iterations):
            rise = faces.rise(self._ripple)
            gain = faces.net(conductance * rise)[: self.mesh.size].reshape(self.mesh.shape)
            ripple = self._induced(smoothed(gain, self.mesh, widths))
            before, after = (float((conductance * each**2).sum()) for each in (rise, faces.rise(ripple)))
            if not (before and after):
                break
            rate, self._ripple = math.sqrt(after / before), ripple / math.sqrt(after)
        return rate

    def _holds(self, bounds: list[tuple[float, float]]) -> bool:
        """Does the mesh cover these bounds, and not far more?"""
        return self._settled and (
            bool(self.mesh.obstacle)
            or all(
                axis.low <= low and high <= axis.high and axis.length < 2 * (high - low)
                for axis, (low, high) in zip(self.mesh.axes, bounds, strict=True)
            )
        )

    def _window(self, bounds: list[tuple[float, float]]) -> Memo:
        """The outline of a mesh round these bounds."""
        grid = self.problem.grid
        return {"cells": self._cells} | {
            axis.name: (max(low - MARGIN * (high - low), axis.low), min(high + MARGIN * (high - low), axis.high))
            for axis, (low, high) in zip(grid.axes, bounds, strict=True)
        }

    def _remesh(self, window: Memo, blow_up: Sequence[float] | None = None) -> None:
        problem, grid = self.problem, self.problem.grid
        closed = {axis.name: "periodic" if axis.periodic else "no-flux" for axis in grid.axes}
        mesh = subdivided(grid, self._cells) if grid.obstacle else grid.changed(**window)
        self.mesh = mesh = mesh.changed(boundary=closed)
        self._faces, self._settled, self._steps = Faces(mesh, mesh.free), True, 0
        self._trend = 0.0
        self._target_cells = {key: _laid_on(mesh, target) for key, target in self._targets.items()}
        self._mobility = np.where(mesh.free, problem.wasserstein, 0.0)
        if problem.mobility:
            with under("mobility"):
                centres = [x[mesh.free] for x in np.broadcast_arrays(*mesh.mesh)]
                self._mobility[mesh.free] *= problem.mobility.at(grid, centres)
        if self.kernel:
            local = [term for term in problem.energy.terms if isinstance(term, Interaction | Power)]
            energy = Energy([*local, Entropy(problem.free_energy.linear)])
            on_mesh = Problem(energy, "uniform", mesh, problem.mass, problem.wasserstein)
            self._energy, self._blow_up = on_mesh.free_energy, BlowUp(on_mesh, blow_up)
            self._ripple = np.random.default_rng(0).standard_normal(mesh.shape)


def _extent(points: Array, grid: Grid) -> list[tuple[float, float]]:
    """The bounds of the particles on each axis, with a cell to spare; the whole of a periodic one."""
    return [
        (axis.low, axis.high)
        if axis.periodic
        else (max(np.nanmin(x) - axis.width, axis.low), min(np.nanmax(x) + axis.width, axis.high))
        for x, axis in zip(points.T, grid.axes, strict=True)
    ]


def _laid_on(mesh: Grid, target: Target) -> Array:
    """The target, with mass 1 in the whole box, at the centres of a mesh."""
    top = target.levels.max()
    mass = target.survey.integrate(np.exp(target.levels - top))
    return np.exp(np.where(mesh.free, target.log(*mesh.mesh) - top, -np.inf)) / mass
