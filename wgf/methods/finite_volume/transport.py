"""Steps of any flow that moves mass between cells, with an account of what leaves by the walls."""

import math

import numpy as np

from wgf.methods.base import Memo, Snapshot
from wgf.methods.finite_volume import cell_update
from wgf.methods.finite_volume.coupled import CoupledNewton
from wgf.methods.finite_volume.debts import pay_off
from wgf.methods.finite_volume.follower import Follower, shares_at
from wgf.numerics.arrays import Array
from wgf.numerics.bdf import History
from wgf.numerics.vectors import distance
from wgf.problem.problem import Problem


class Transport(Follower):
    _newton: CoupledNewton
    _mended: Array  # what a step has added for the sake of sign, mass and energy

    def __init__(
        self, problem: Problem, tolerance: float, times: Array, lenience: float, since: Snapshot | None = None
    ) -> None:
        start = shares_at(problem, since)
        super().__init__(problem, start, tolerance, float(times[0]) / 4, lenience, since)
        self._newton = newton = CoupledNewton(problem, float(times[-1]), tolerance)
        self._end = float(times[-1])
        # The shares gone by each wall, and ∫ Σ shares dt.
        self._account = History(since.memo["account"] if since else np.zeros(len(newton.exits) + 1))
        loss = np.maximum(-newton.rate(q := start.copy(), self.time), 0)
        loss = loss if newton.growth else np.minimum(loss, q * newton.outflow)
        first = cell_update.time_to_lose(q, loss, 0.2 * math.sqrt(tolerance))
        # The first step's error is judged by its end alone, and a start nearly at rest may be unstable.
        self._size = self._first_step(min(first, 1e-3 * times[0], 1 / self.speed))
        self._bearable = 1e-2 * float(loss.sum()) * self._size.length if "time" not in problem.features else math.inf

    @property
    def speed(self) -> float:
        outflow = self._newton.outflow
        typical = outflow.mean() if "no diffusion" in self._problem.features else (outflow * self.shares).sum()
        return float(typical) + 1e-250

    @property
    def noise(self) -> float:
        return self._newton.noise

    def memo(self) -> Memo:
        return {**super().memo(), "account": self._account.latest.copy()}

    def ledger(self) -> dict[str, float | Array]:
        if not self._problem.grid.absorbing:
            return {}
        return {"absorbed": self._problem.mass * self._account.latest[:-1], "time_inside": self._account.latest[-1]}

    def _solve(self, step: float, time: float, tau: float, tolerance: float, leak: float) -> float | None:
        history, newton, fluxes = self._history, self._newton, self._problem.fluxes
        history.predict(step, min(self._size.order, len(history) - 1))
        if len(history) > 1:
            newton.temper(history.trial, history.latest)
        for term in fluxes.terms if len(history) == 1 else ():
            cell_update.soften(history.trial, term.divergence, term.log_target, step * term.scale * fluxes.weight.max())
            history.trial[~fluxes.faces.free.reshape(-1)] = 0
        self._mended = -self._past
        if self._past.min() < 0:
            pay_off(self._past, history.latest, fluxes.faces.low, fluxes.faces.high)
        self._mended += self._past
        converged = newton.solve(history.trial, self._past, tau, time, tolerance, leak)
        self.iterations += newton.iterations
        # To the formulas an undamped ripple is a rotation. The estimate is carried by rates that do damp it.
        self.error.lasting = newton.adrift(history.trial)
        self.rotating = self._problem.rotates or self.error.lasting
        if not converged:
            return step / (2 if newton.iterations < 10 else 4)
        self._account.formula(step, self._size.order, self._account.trial)
        self._account.trial[:] += tau * np.append(newton.exits, history.trial.sum())
        return None

    def _settle(self, time: float) -> float:
        """Each room gets back its mass, counting what has left it."""
        q, faces, account = self._history.trial, self._problem.fluxes.faces, self._account
        gone = np.maximum(account.trial[:-1] - account.latest[:-1], 0)
        shares, factor = faces.scaled(q, gone.sum(), self.shares, not self._newton.growth)
        account.trial[:-1] = account.latest[:-1] + gone * factor
        # The mean in the Fisher-Rao term is there to restore the mass, so with it that is no error.
        cost = self._descend(shares, time) or (0.0 if self._newton.growth else distance(shares, q))
        self._mended += self._trial - q
        q[:] = self._trial
        return cost

    def _local_errors(self, step: float) -> dict[int, float]:
        """What was mended is an error too, and one that the flow may never forget."""
        errors = super()._local_errors(step)
        self.error.local[:] += step / self._newton.tau * self._mended
        return errors

    def _bearable_after(self, step: float, local: float) -> float:
        """However little is left inside, it sets the mean exit time if it may stay for long enough."""
        bearable = super()._bearable_after(step, local)
        if not self._problem.features >= {"time", "absorbing"}:
            return bearable
        return 0.1 * self._tolerance * max(self._trial.sum(), self._account.trial[-1] / self._end) + 30 * self.noise

    def _weighed(self, error: Array, l1: float) -> float:
        return self._newton.growth.weighed(error) if self._newton.growth else l1

    def _accept(self, step: float) -> None:
        super()._accept(step)
        self._account.accept(step)
