"""Finite volumes: the default method, for every divergence, start and target."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from wgf.errors import InputError
from wgf.methods.base import Event, Method, Remark, Step
from wgf.methods.diagnostics import snapshot
from wgf.methods.finite_volume.cells import Cells
from wgf.methods.finite_volume.exponential import follow_linear
from wgf.methods.finite_volume.implicit import follow_nonlinear
from wgf.methods.finite_volume.resolution import Resolution
from wgf.problem.checks import positive
from wgf.problem.grid import Array, Grid
from wgf.problem.problem import Problem

TOLERANCES = (1e-10, 0.1)


@dataclass(frozen=True)
class FiniteVolume(Method):
    """dq/dt = A (p P(q/p)), with A the Scharfetter-Gummel form of div(grad s - s grad log p).

    Second order in space. Mass holds to round-off, no value is negative, the energy never rises and the
    target stays at rest. `tolerance` is the L1 error that time stepping may leave in any snapshot.
    """

    name: ClassVar[str] = "finite-volume"
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        low, high = TOLERANCES
        if not low <= positive(self.tolerance, "tolerance") <= high:
            raise InputError(f"expected an L1 error from {low:g} to {high:g}, got {self.tolerance:g}", "tolerance")

    def memory(self, grid: Grid) -> int:
        return 8 * 56 * grid.size

    def evolve(self, problem: Problem, times: Array) -> Iterator[Event]:
        energy, start = problem.grid_energy, problem.start
        cells, resolution = Cells(energy, start), Resolution(energy, start)
        ticks = cells.ticks(times)
        yield snapshot(0.0, start, energy, cells.initial.divergence)

        follow = follow_linear if energy.divergence.linear else follow_nonlinear
        taken = 1
        for state, record in follow(cells, ticks[1:], self.tolerance):
            arrived = state.time >= ticks[taken]
            t = float(times[taken]) if arrived else state.time / cells.clock
            yield Step(t, {"energy": energy.scale * (state.divergence + energy.divergence.offset), **record})
            if arrived:
                density = cells.density(state)
                resolution.watch(t, density)
                yield snapshot(t, density, energy, state.divergence)
                taken += 1
        yield from map(Remark, resolution.remarks())
