"""Runs with ever more modes, until a second, cheaper run vouches for every snapshot.

The tail of the coefficients tells early, and on which axis, that modes are lacking. It cannot tell the error,
which may have been made long before or lie in a slow rate. So each run has a twin with fewer modes and longer
steps, and their distance does that.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wgf.methods.base import Busy, Event, Remark, ticks_of
from wgf.methods.spectral import modes, series
from wgf.methods.spectral.blind_spots import BlindSpots
from wgf.methods.spectral.flow import Flow, UnresolvedError
from wgf.methods.spectral.implicit import StalledError
from wgf.methods.spectral.modes import Shape
from wgf.methods.spectral.output import Output
from wgf.methods.spectral.run import Run
from wgf.methods.spectral.space import Space
from wgf.problem.arrays import Array
from wgf.problem.relaxation import Relaxation

TWIN_MODES = 0.84
TWIN_TOLERANCE = 5
SCOUT_TOLERANCE = 3e-4
COSTLY = 110**2  # modes, beyond which rough runs first tell whether more would do
NOT_SMOOTH = "the target is not smooth (its potential has a jump, a steep step or a thin wall where mass passes)"
STALLED = "mass moves so slowly, as over a high barrier, that round-off swamps the long steps to the end time"


@dataclass(frozen=True)
class _Plan:
    shape: Shape
    periodic: tuple[bool, ...]
    step_tolerance: float
    failures: int = 0
    stalled: bool = False


class Refinement:
    def __init__(self, problem: Relaxation, times: Array, tolerance: float, fixed: Shape | None) -> None:
        self._problem, self._times, self._tolerance, self._fixed = problem, times, tolerance, fixed
        self._grid, self._output = problem.grid, Output(problem, times, tolerance)
        self._densities = {"start": problem.initial, "target": problem.energy.target}
        self._linear, self._scouted = problem.energy.divergence.linear, False

    def events(self) -> Iterator[Event]:
        periodic = tuple(axis.periodic for axis in self._grid.axes)
        plan: _Plan | None = self._first_plan(
            tuple(wraps or self._far_from_walls(k) for k, wraps in enumerate(periodic))
        )
        while plan:
            try:
                plan = yield from self._attempt(plan)
            except series.WallReachedError:
                plan = self._first_plan(periodic)

    def _far_from_walls(self, axis: int) -> bool:
        densities = self._densities.values()
        return self._linear and all(modes.negligible_at_walls(d, self._grid, axis, self._tolerance) for d in densities)

    def _first_plan(self, periodic: tuple[bool, ...]) -> _Plan:
        # A linear flow soon smooths its start, whereas a nonlinear one makes finer features of its own.
        tail, margin = (min(100 * self._tolerance, 1e-3), 1.0) if self._linear else (self._tolerance, 1.4)
        needs = [modes.needed(density, name, self._grid, periodic, tail) for name, density in self._densities.items()]
        shape = self._fixed or modes.scaled(np.max(needs, 0).tolist(), [margin] * self._grid.ndim)
        return _Plan(shape, periodic, self._tolerance)

    def _flow(self, plan: _Plan, share: float = 1) -> Flow:
        shape = plan.shape if share == 1 else modes.scaled(plan.shape, [share] * self._grid.ndim)
        return Flow(self._problem, Space(self._grid, shape, plan.periodic))

    def _least_level(self, flow: Flow) -> float:
        return flow.least_level(self._tolerance / max(1, self._times[-1] * flow.clock * flow.divergence.curvature))

    def _softened(self, flow: Flow) -> Flow:
        if self._linear:
            flow.soften(self._least_level(flow))
        return flow

    def _attempt(self, plan: _Plan) -> Generator[Event, None, _Plan | None]:
        """Give the snapshots that this plan can vouch for, and return a better plan if that is not all."""
        flow = self._flow(plan)
        spots = BlindSpots(flow, self._least_level(flow), self._tolerance)
        flow = self._softened(flow)
        ticks = ticks_of(self._times, flow.clock, flow.divergence.curvature)[self._output.done or 1 :]
        # Mass could cross a blind spot unseen within one of the series' long steps.
        explicit_steps = len(ticks) if series.affordable(flow, ticks) and not spots.found else None
        if flow.space.ignored_walls.any() and (not explicit_steps or plan.failures > 1):
            raise series.WallReachedError  # or may be: only the series keeps watch, and a seam may be what fails
        if not self._output.done:
            yield from self._output.opening(flow)
        run = Run(flow, plan.step_tolerance, explicit_steps, spots if spots.found else None)
        if self._fixed:
            yield from self._unchecked(plan, run, spots, ticks)
            return None

        twin = Run(self._softened(self._flow(plan, TWIN_MODES)), TWIN_TOLERANCE * plan.step_tolerance, explicit_steps)
        for tick in ticks.tolist():
            try:
                yield from run.advance(tick, min(1e3 * self._tolerance, 0.03))
                yield from twin.advance(tick)
                error = run.error_beside(twin, self._tolerance) + run.harm
            except StalledError:
                if plan.stalled:
                    raise modes.refusal(STALLED) from None
                return replace(self._doubled(plan, STALLED), stalled=True)
            except UnresolvedError:
                error = np.inf
            if not error <= self._tolerance:
                if self._blind(plan, run, spots):
                    return self._doubled(plan, NOT_SMOOTH)
                return (yield from self._better(plan, run, error))
            yield from self._output.record(run, error)
        return None

    def _blind(self, plan: _Plan, run: Run, spots: BlindSpots) -> bool:
        """Has the run met a blind spot that more modes would see? One that none would is refused."""
        if not run.blind(self._tolerance / 2):
            return False
        if spots.remain_in(self._flow(replace(plan, shape=modes.finest(self._grid.ndim)))):
            raise modes.refusal(NOT_SMOOTH)
        return True

    def _doubled(self, plan: _Plan, cause: str) -> _Plan:
        if not modes.allowed(shape := modes.scaled(plan.shape, [2] * self._grid.ndim)):
            raise modes.refusal(cause)
        return replace(plan, shape=shape, failures=plan.failures + 1)

    def _unchecked(self, plan: _Plan, run: Run, spots: BlindSpots, ticks: Array) -> Iterator[Event]:
        too_few = modes.refusal("the given modes are too few", "Leave `modes` out to let it choose")
        for tick in ticks.tolist():
            try:
                yield from run.advance(tick, 1.0)
            except StalledError:
                raise modes.refusal(STALLED) from None
            except UnresolvedError:
                self._blind(plan, run, spots)
                raise too_few from None
            if self._blind(plan, run, spots):
                raise too_few
            yield from self._output.record(run, max(run.worst_tails) + run.harm)
        if max(run.worst_tails) > self._tolerance:
            yield Remark(
                f"With these modes the series is cut off at about {max(run.worst_tails):.0e}, which is above the "
                "tolerance. Give more modes, or leave the choice to the solver."
            )

    def _better(self, plan: _Plan, run: Run, error: float) -> Generator[Busy, None, _Plan]:
        """Shorter steps if the tails cannot be the cause; else more modes on the axes that lack them."""
        worst = max(run.worst_tails)
        if worst < error / 100 < np.inf and plan.step_tolerance > 1e-3 * self._tolerance:
            shape = modes.scaled(plan.shape, [1.1] * self._grid.ndim)
            return replace(plan, shape=shape, step_tolerance=plan.step_tolerance / 5)

        def grown(factor: float) -> Shape:
            return modes.scaled(plan.shape, [1 if tail < worst / 100 else factor for tail in run.worst_tails])

        # Digits come in proportion to the modes.
        digits = -math.log(min(max(error if error < np.inf else worst, self._tolerance), 0.1))
        factor = min(max(-1.1 * math.log(self._tolerance / 3) / digits, 1.25 + 0.2 * plan.failures), 2)
        if error == np.inf and math.prod(grown(factor)) > COSTLY and not self._scouted:
            factor, self._scouted = max(factor, (yield from self._scout(plan))), True
        if not modes.allowed(grown(factor)):
            raise modes.refusal(run.trouble(), "Try a smaller box or a looser tolerance")
        return replace(plan, shape=grown(factor), failures=plan.failures + 1)

    def _scout(self, plan: _Plan) -> Generator[Busy, None, float]:
        """How many times more modes the whole flow needs, by the tails of rough runs on half and on all."""
        tails = []
        for share in (0.5, 1):
            scout = Run(self._softened(self._flow(plan, share)), SCOUT_TOLERANCE, None)
            try:
                yield from scout.advance(float(self._times[-1]) * scout.flow.clock, 0.1 / share**2)
                tails.append(max(scout.worst_tails))
            except UnresolvedError:
                tails.append(1.0)
        if not tails[1] > SCOUT_TOLERANCE:
            return 1.0
        return 1 + 0.5 * math.log(tails[1] / (30 * self._tolerance)) / max(math.log(tails[0] / tails[1]), 0.1)
