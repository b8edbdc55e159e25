"""From the nodes of a run to the user's grid and units."""

import math
from collections.abc import Iterator

import numpy as np

from wgf.methods.base import Event, Snapshot, Step, Target
from wgf.methods.diagnostics import moments
from wgf.methods.spectral import dissipation
from wgf.methods.spectral.flow import Flow
from wgf.methods.spectral.run import Run
from wgf.problem.arrays import Array
from wgf.problem.divergences import NAMED
from wgf.problem.grid_energy import GridEnergy
from wgf.problem.relaxation import Relaxation


class Output:
    def __init__(self, problem: Relaxation, times: Array, tolerance: float) -> None:
        _ = problem.grid_energy, problem.start  # so that bad input is named as such, before any refusal
        self._grid, self._energy, self._times, self._tolerance = problem.grid, problem.energy, times, tolerance
        self._volume = math.prod(axis.length for axis in problem.grid.axes)
        self.done = 0  # snapshots

    def opening(self, flow: Flow) -> Iterator[Event]:
        """The target and the start, exact at the cell centres and scaled by the quadrature of the series."""
        centres = [axis.centres for axis in self._grid.axes]
        log_target, log_start = (
            flow.space.evaluate(function, centres) - math.log(self._volume)
            for function in (flow.target_function, flow.start_function)
        )
        yield Target(GridEnergy(self._grid, self._energy.divergence, log_target, self._energy.scale))
        yield Snapshot(0.0, np.exp(log_start), self._diagnostics(flow, flow.start, dissipation.of_start(flow)))
        self.done = 1

    def record(self, run: Run, error: float) -> Iterator[Event]:
        """The next snapshot and the steps to it, but not those that repeat the way to earlier ones."""
        flow, (last, t) = run.flow, self._times[self.done - 1 : self.done + 1].tolist()
        counts = {f"modes_{axis.name}": size for axis, size in zip(self._grid.axes, flow.space.shape, strict=True)}
        for time, products in run.take_steps():
            if (end := t if time == run.time else time / flow.clock) > last * (1 + 1e-14) or end == t:
                yield Step(end, {"error": error, "iterations": products, **counts})
        density = np.maximum(flow.space.on_grid(run.q), 0) / self._volume
        yield Snapshot(t, density, self._diagnostics(flow, run.q, dissipation.of_series(flow, run.q, self._tolerance)))
        self.done += 1

    def _diagnostics(self, flow: Flow, q: Array, dissipated: float) -> dict[str, float | Array]:
        """By the quadrature of the series."""
        space, f, scale = flow.space, flow.divergence, self._energy.scale
        weights = space.weights
        masses = (weights * np.maximum(q, 0), weights * flow.target, flow.log_target + np.log(weights))
        distance, kl = (g.between(*map(np.ravel, masses)) for g in (f, NAMED["reverse-kl"]))
        # |q - p| has corners, which spoil the quadrature, so it is summed on many more points.
        counts = [min(8 * size, max(size, 4096 if q.ndim == 1 else 256)) for size in q.shape]
        gaps = space.sample(q - flow.target, [(np.arange(count) + 0.5) / count for count in counts])
        mass, mean, covariance = moments(weights * q, space.positions)
        return {
            "mass": mass,
            "mean": mean,
            "covariance": covariance,
            "energy": scale * (distance + f.offset),
            "dissipation": scale * flow.clock * dissipated,
            "l1_to_target": float(np.abs(gaps).mean()),
            "kl_to_target": kl,
        }
