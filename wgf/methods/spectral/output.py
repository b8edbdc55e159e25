"""From the nodes of a run to the user's grid and units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Generic

import numpy as np

from wgf.methods.base import Event, Memo, Snapshot, Step, Target
from wgf.methods.diagnostics import moments
from wgf.methods.spectral import dissipation
from wgf.methods.spectral.flow import Flow
from wgf.methods.spectral.relaxation_run import RelaxationRun
from wgf.methods.spectral.run import AnyRun
from wgf.problem.arrays import Array
from wgf.problem.divergences import NAMED
from wgf.problem.grid import Grid
from wgf.problem.grid_energy import GridEnergy
from wgf.problem.relaxation import Relaxation


class Output(ABC, Generic[AnyRun]):
    def __init__(self, grid: Grid, times: Array, tolerance: float) -> None:
        self.grid, self.times, self.tolerance = grid, times, tolerance
        self._volume = math.prod(axis.length for axis in grid.axes)
        self.done = 0  # snapshots

    @abstractmethod
    def opening(self, run: AnyRun) -> Iterator[Event]:
        """What comes before the first step."""

    @abstractmethod
    def _snapshot(self, t: float, density: Array, run: AnyRun) -> Snapshot:
        """`density` is that of a start of mass 1."""

    def record(self, run: AnyRun, error: float, memo: Memo) -> Iterator[Event]:
        """The next snapshot and the steps to it, but not those that repeat the way to earlier ones."""
        last, t = float(self.times[self.done - 1]), float(self.times[self.done])
        counts = {f"modes_{axis.name}": size for axis, size in zip(self.grid.axes, run.space.shape, strict=True)}
        for time, record in run.take_steps():
            if (end := t if time == run.time else time / run.clock) > last * (1 + 1e-14) or end == t:
                yield Step(end, {"error": error, **record, **counts})
        density = np.maximum(run.space.on_grid(run.q), 0) / self._volume
        yield replace(self._snapshot(t, density, run), memo={**memo, "run": run.memo()})
        self.done += 1


class RelaxationOutput(Output[RelaxationRun]):
    def __init__(self, problem: Relaxation, times: Array, tolerance: float) -> None:
        super().__init__(problem.grid, times, tolerance)
        _ = problem.grid_energy, problem.start  # so that bad input is named as such, before any refusal
        self._energy = problem.energy

    def opening(self, run: RelaxationRun) -> Iterator[Event]:
        """The target and the start, exact at the cell centres and scaled by the quadrature of the series."""
        flow = run.flow
        centres = [axis.centres for axis in self.grid.axes]
        log_target, log_start = (
            flow.space.evaluate(function, centres) - math.log(self._volume)
            for function in (flow.target_function, flow.start_function)
        )
        yield Target(GridEnergy(self.grid, self._energy.divergence, log_target, self._energy.scale))
        yield Snapshot(0.0, np.exp(log_start), self._diagnostics(flow, flow.start, dissipation.of_start(flow)))
        self.done = 1

    def _snapshot(self, t: float, density: Array, run: RelaxationRun) -> Snapshot:
        dissipated = dissipation.of_series(run.flow, run.q, self.tolerance)
        return Snapshot(t, density, self._diagnostics(run.flow, run.q, dissipated))

    def _diagnostics(self, flow: Flow, q: Array, dissipated: float) -> dict[str, float | Array]:
        """By the quadrature of the series."""
        space, f, scale = flow.space, flow.divergence, self._energy.scale
        distance, kl = (space.divergence(g, q, flow.log_target) for g in (f, NAMED["reverse-kl"]))
        mass, mean, covariance = moments(space.weights * q, space.positions)
        return {
            "mass": mass,
            "mean": mean,
            "covariance": covariance,
            "energy": scale * (distance + f.offset),
            "dissipation": scale * flow.clock * dissipated,
            "l1_to_target": space.l1(q - flow.target),
            "kl_to_target": kl,
        }
