"""Finite volumes: the default method, for every divergence, start and target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from wgf.methods.base import Busy, Event, Method, Remark, Snapshot, Step, recall, ticks_of, times_since
from wgf.methods.diagnostics import snapshot
from wgf.methods.finite_volume.cells import Cells
from wgf.methods.finite_volume.exponential import follow_linear
from wgf.methods.finite_volume.frame import Frame
from wgf.methods.finite_volume.nonlinear import follow_nonlinear
from wgf.methods.resolution import Resolution
from wgf.numerics.arrays import Array
from wgf.problem.checks import between
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.relaxation import Relaxation

LEAST_SHARE = 0.1  # of the tolerance, that a resumed run has to itself


@dataclass(frozen=True)
class FiniteVolume(Method):
    """dq/dt = A (p P(q/p)), with A the Scharfetter-Gummel form of div(grad s - s grad log p).

    Second order in space. Mass holds to round-off, no value is negative, the energy never rises and the
    target stays at rest. `tolerance` is the L1 error that time stepping may leave in any snapshot.
    """

    name: ClassVar[str] = "finite-volume"
    lacks: ClassVar[frozenset[str]] = frozenset()
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        object.__setattr__(self, "tolerance", between(self.tolerance, 1e-10, 0.1, "tolerance"))

    def memory(self, grid: Grid) -> int:
        return 8 * 56 * grid.size

    def follow(self, problem: Problem, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        from wgf.methods.finite_volume.general import follow

        return follow(problem, times, self.tolerance, since)

    def relax(self, problem: Relaxation, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        energy, grid, times = problem.grid_energy, problem.grid, times_since(times, since)
        clock, origin = energy.scale / energy.unit**2, float(times[0])
        ticks = ticks_of(times - origin, clock, energy.divergence.curvature)
        cells, resolution = Cells(energy, Frame.of_all(energy.hops)), Resolution(grid, recall(since, "coarse"))
        start, spent = cells.measure(0.0, (since.density if since else problem.start).ravel() * grid.cell_volume), 0.0
        if since:  # the flow never amplifies an error, so what is left of the tolerance will do
            start, spent = replace(start, divergence=since.memo["divergence"]), since.memo["error"]
        else:
            resolution.watch_start(problem.start, energy.log_target)
            yield snapshot(0.0, problem.start, energy, start.divergence)

        follow = follow_linear if energy.divergence.linear else follow_nonlinear
        wanted = iter(times[1:].tolist())
        for progress in follow(cells, start, ticks[1:], max(self.tolerance - spent, LEAST_SHARE * self.tolerance)):
            if progress is None:
                yield Busy()
                continue
            time, divergence, error, iterations, density = progress
            t = origin + time / clock if density is None else next(wanted)
            yield Step(t, {"energy": energy.weighted(divergence), "error": spent + error, "iterations": iterations})
            if density is not None:
                resolution.watch(t, density)
                noise = 1e-3 * self.tolerance * min(math.sqrt(divergence / energy.divergence.curvature), 1)
                memo = {"divergence": divergence, "error": spent + error, "coarse": resolution.worst}
                yield replace(snapshot(t, density, energy, divergence, noise), memo=memo)
        yield from map(Remark, resolution.remarks())
