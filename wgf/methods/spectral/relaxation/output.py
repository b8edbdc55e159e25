"""Snapshots of a relaxation, with diagnostics by the quadrature of the series."""

import math
from collections.abc import Iterator

import numpy as np

from wgf.methods.base import Event, Snapshot, Target
from wgf.methods.diagnostics import moments
from wgf.methods.spectral.output import Output
from wgf.methods.spectral.relaxation import dissipation
from wgf.methods.spectral.relaxation.flow import Flow
from wgf.methods.spectral.relaxation.run import RelaxationRun
from wgf.numerics.arrays import Array
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.divergences import NAMED
from wgf.problem.relaxation import Relaxation


class RelaxationOutput(Output[RelaxationRun]):
    def __init__(self, problem: Relaxation, times: Array, tolerance: float) -> None:
        super().__init__(problem.grid, times, tolerance)
        _ = problem.grid_energy, problem.start  # so that bad input is named as such, before any refusal
        self._energy = problem.energy

    def opening(self, run: RelaxationRun) -> Iterator[Event]:
        """The target and the start, exact at the cell centres and scaled by the quadrature of the series."""
        flow = run.flow
        log_target, log_start = (
            flow.space.at_centres(function) - math.log(self._volume)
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
