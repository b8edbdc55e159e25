"""Snapshots of any law, with diagnostics by the quadrature of the series."""

from collections.abc import Iterator

import numpy as np

from wgf.methods.base import Event, Snapshot
from wgf.methods.diagnostics import moments
from wgf.methods.spectral.general.descent import Descent
from wgf.methods.spectral.general.run import GeneralRun
from wgf.methods.spectral.output import Output
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem


class GeneralOutput(Output[GeneralRun]):
    def __init__(self, problem: Problem, times: Array, tolerance: float) -> None:
        super().__init__(problem.grid, times, tolerance)
        _ = problem.start, problem.fluxes  # so that bad input is named as such, before any refusal
        self._problem = problem

    def opening(self, run: GeneralRun) -> Iterator[Event]:
        if not self._problem.steady:
            log_start = run.space.at_centres(run.start_function)
            yield self._snapshot(0.0, np.exp(log_start) / self._volume, run)
            self.done = 1

    def _snapshot(self, t: float, density: Array, run: GeneralRun) -> Snapshot:
        space, law, q, mass, now = run.space, run.law, run.q, self._problem.mass, t if t < np.inf else 0.0
        run.transport.set_time(now)
        conductances = [law.conductance(k, space.positions, now) for k in range(q.ndim)]
        currents = [
            -a * basis.slope(pressure.swapaxes(k, -1)).swapaxes(k, -1) / axis.length - carried
            for k, (a, basis, axis, (pressure, carried)) in enumerate(
                zip(conductances, space.bases, self.grid.axes, law.state(q).pushes, strict=True)
            )
        ]
        masses = space.weights * q  # of which only noise may be left
        left, mean, covariance = moments(masses if masses.sum() > 0 else np.abs(masses) + 1e-300, space.positions)
        diagnostics: dict[str, float | Array] = {"mass": mass * left, "mean": mean, "covariance": covariance}
        diagnostics["current"] = np.stack(list(map(space.on_grid, currents)), -1) * (mass / self._volume)
        if self.grid.absorbing:
            diagnostics |= {"absorbed": run.absorbed, "time_inside": float(run.ledger[-1])}
        if isinstance(law, Descent):
            # Where q is below its own error it is not divided by.
            noise = max(self.tolerance * left / 100, -10 * q.min(), *space.tail(q), 1e-200)
            spent = sum(j * j for j in currents) / (conductances[0] * np.maximum(q, noise) + 1e-300)
            if self._problem.fisher_rao:
                spent = spent + self._problem.fisher_rao * np.maximum(q, 0) * law.excess(q) ** 2
            diagnostics |= {
                "energy": law.energy(q, self._volume),
                "dissipation": mass * float((space.weights * spent).sum()),
            }
            if self._problem.divergence:
                diagnostics["l1_to_target"] = mass * space.l1(q - np.exp(law.terms[0].log_target))
                diagnostics["kl_to_target"] = mass * law.distance(q)
        return Snapshot(t, mass * density, diagnostics)
