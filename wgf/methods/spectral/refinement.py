"""Runs with ever more modes, until a second, cheaper run vouches for every snapshot.

The tail of the coefficients tells early, and on which axis, that modes are lacking. It cannot tell the error,
which may have been made long before or lie in a slow rate. So each run has a twin with fewer modes and longer
steps, and their distance does that.

A resumed run takes up both where they were. If their modes then fall short, better ones start from t = 0 as ever.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from wgf.methods.base import Busy, Event, Remark, Snapshot
from wgf.methods.spectral import modes
from wgf.methods.spectral.errors import StalledError, UnresolvedError, WallReachedError, refusal
from wgf.methods.spectral.modes import Shape
from wgf.methods.spectral.output import Output
from wgf.methods.spectral.run import AnyRun
from wgf.methods.spectral.space import Space
from wgf.problem.densities import Density

TWIN_MODES = 0.84
TWIN_TOLERANCE = 5
HOPELESS_TAIL = 30  # tolerances, beyond which it takes no twin to tell that a run has failed
SCOUT_TOLERANCE = 3e-4
COSTLY = {1: 1500, 2: 110**2}  # modes, beyond which rough runs first tell whether more would do
STALLED = "mass moves so slowly, as over a high barrier, that round-off swamps the long steps to the end time"


@dataclass(frozen=True)
class Plan:
    shape: Shape
    periodic: tuple[bool, ...]
    step_tolerance: float
    failures: int = 0
    stalled: bool = False
    lost_at: float = 0.0  # the time at which the plan before lost a front


class Refinement(ABC, Generic[AnyRun]):
    rough: str  # what a blind spot means
    _densities: dict[str, Density]  # that the modes must hold, by name
    _linear: bool

    def __init__(self, output: Output[AnyRun], fixed: Shape | None) -> None:
        self._grid, self._times, self._tolerance = output.grid, output.times, output.tolerance
        self._output, self._fixed, self._scouted = output, fixed, False
        self._step_tolerance = self._tolerance  # of the first run

    @abstractmethod
    def _run(self, plan: Plan) -> AnyRun: ...

    @abstractmethod
    def _companion(self, plan: Plan, share: float, tolerance: float, twin_of: AnyRun | None) -> AnyRun:
        """A twin or a scout, on a `share` of the modes."""

    @abstractmethod
    def _stays_blind(self, plan: Plan, run: AnyRun) -> bool:
        """Would no affordable modes see the blind spot that the run has met?"""

    def _allowed(self, plan: Plan) -> bool:
        return modes.allowed(plan.shape)

    def events(self, since: Snapshot | None) -> Iterator[Event]:
        axes = self._grid.axes
        plan: Plan | None
        if since:
            plan, self._output.done = Plan(**since.memo["plan"]), int((self._times <= since.t).sum())
        else:
            plan = self._first_plan(tuple(a.periodic or self._far_from_walls(k) for k, a in enumerate(axes)))
        while plan:
            periodic = plan.periodic
            try:
                plan = yield from self._attempt(plan, since)
            except WallReachedError as error:
                reached = error.args or range(len(axes))
                plan = self._first_plan(tuple(a.periodic if k in reached else periodic[k] for k, a in enumerate(axes)))
            since = None

    def _far_from_walls(self, axis: int) -> bool:
        return all(modes.negligible_at_walls(d, self._grid, axis, self._tolerance) for d in self._densities.values())

    def _first_plan(self, periodic: tuple[bool, ...]) -> Plan:
        # A linear flow soon smooths its start, whereas a nonlinear one makes finer features of its own.
        tail, margin = (min(100 * self._tolerance, 1e-3), 1.0) if self._linear else (self._tolerance, 1.4)
        needs = [modes.needed(density, name, self._grid, periodic, tail) for name, density in self._densities.items()]
        shape = self._fixed or modes.scaled(
            np.max(needs or [(2 * modes.FEWEST,) * self._grid.ndim], 0).tolist(), [margin] * self._grid.ndim
        )
        return Plan(shape, periodic, self._step_tolerance)

    def _space(self, plan: Plan, share: float = 1) -> Space:
        shape = plan.shape if share == 1 else modes.scaled(plan.shape, [share] * self._grid.ndim)
        return Space(self._grid, shape, plan.periodic)

    def _attempt(self, plan: Plan, since: Snapshot | None) -> Generator[Event, None, Plan | None]:
        """Give the snapshots that this plan can vouch for, and return a better plan if that is not all."""
        run = self._run(plan)
        if since:
            run.resume(since.memo["run"])
        elif not self._output.done:
            yield from self._output.opening(run)
        ticks = (self._times[self._output.done :] * run.clock).tolist()
        if self._fixed:
            yield from self._unchecked(plan, run, ticks)
            return None

        twin = self._companion(plan, TWIN_MODES, TWIN_TOLERANCE * plan.step_tolerance, run)
        if since:
            twin.resume(since.memo["twin"])
        for tick in ticks:
            try:
                yield from run.advance(tick, min(1e3 * self._tolerance, 0.03))
                if (error := max(run.tails)) < HOPELESS_TAIL * self._tolerance:
                    yield from twin.advance(tick, min(1e5 * self._tolerance, 0.3))
                    error = run.error_beside(twin, self._tolerance) + run.harm
            except StalledError:
                if plan.stalled:
                    raise refusal(STALLED) from None
                return replace(self._doubled(plan, STALLED), stalled=True)
            except UnresolvedError:
                error = np.inf
            if not error <= self._tolerance:
                if self._blind(plan, run):
                    return self._doubled(plan, self.rough)
                return (yield from self._better(plan, run, error))
            yield from self._output.record(run, error, {"plan": vars(plan), "twin": twin.memo()})
        return None

    def _blind(self, plan: Plan, run: AnyRun) -> bool:
        """Has the run met a blind spot that more modes would see? One that none would is refused."""
        if not run.blind(self._tolerance / 2):
            return False
        if self._stays_blind(plan, run):
            raise refusal(self.rough)
        return True

    def _doubled(self, plan: Plan, cause: str) -> Plan:
        if not self._allowed(plan := replace(plan, shape=modes.scaled(plan.shape, [2] * self._grid.ndim))):
            raise refusal(cause)
        return replace(plan, failures=plan.failures + 1)

    def _unchecked(self, plan: Plan, run: AnyRun, ticks: list[float]) -> Iterator[Event]:
        too_few = refusal("the given modes are too few", "Leave `modes` out to let it choose")
        for tick in ticks:
            try:
                yield from run.advance(tick, 1.0)
            except StalledError:
                raise refusal(STALLED) from None
            except UnresolvedError:
                self._blind(plan, run)
                raise too_few from None
            if self._blind(plan, run):
                raise too_few
            yield from self._output.record(run, max(run.worst_tails) + run.harm, {"plan": vars(plan)})
        if max(run.worst_tails) > self._tolerance:
            yield Remark(
                f"With these modes the series is cut off at about {max(run.worst_tails):.0e}, which is above the "
                "tolerance. Give more modes, or leave the choice to the solver."
            )

    def _better(self, plan: Plan, run: AnyRun, error: float) -> Generator[Busy, None, Plan]:
        """Shorter steps if the tails cannot be the cause; else more modes on the axes that lack them."""
        worst = max(run.worst_tails)
        if worst < error / 100 < np.inf and plan.step_tolerance > 1e-3 * self._tolerance:
            shape = modes.scaled(plan.shape, [1.1] * self._grid.ndim)
            return replace(plan, shape=shape, step_tolerance=plan.step_tolerance / 5)

        def grown(factor: float) -> Shape:
            return modes.scaled(plan.shape, [1 if tail < worst / 100 else factor for tail in run.worst_tails])

        # Digits come in proportion to the modes.
        digits = -math.log(min(max(error if error < np.inf else worst, self._tolerance), 0.1))
        margin = 1.0 if error == max(run.tails) else 1.1  # a tail overstates the error
        factor = min(max(-margin * math.log(self._tolerance / 3) / digits, 1.25 + 0.2 * plan.failures), 2)
        lost_at = run.time if error == np.inf and run.has_front else 0.0
        better = replace(plan, shape=grown(factor), failures=plan.failures + 1, lost_at=lost_at)
        hopeless = bool(lost_at and plan.lost_at) and self._falls_short(plan, better, run)
        if error == np.inf and math.prod(better.shape) > COSTLY[self._grid.ndim] and not (self._scouted or hopeless):
            better, self._scouted = replace(better, shape=grown((yield from self._scout(plan, factor)))), True
        if hopeless or not self._allowed(better):
            raise refusal(run.trouble(), "Try a smaller box or a looser tolerance")
        return better

    def _falls_short(self, plan: Plan, better: Plan, run: AnyRun) -> bool:
        """Is the `better` plan the last, and would it lose the front too soon, by what the plan before gained?"""
        last = not self._allowed(replace(better, shape=modes.scaled(better.shape, [1.5] * self._grid.ndim)))
        return last and run.time * (run.time / plan.lost_at) ** 1.5 < self._times[self._output.done] * run.clock

    def _scout(self, plan: Plan, guess: float) -> Generator[Busy, None, float]:
        """How many times more modes the whole flow needs, by the tails of rough runs on half and on all."""
        tails = []
        for share in (0.5, 1):
            scout = self._companion(plan, share, SCOUT_TOLERANCE, None)
            try:
                for t in np.unique(self._times[[self._output.done, -1]]).tolist():
                    yield from scout.advance(t * scout.clock, 0.1 / share**2)
                tails.append(max(*scout.worst_tails, self._tolerance))
            except UnresolvedError:
                tails.append(1.0)
        # In doublings. Each gains twice the digits of the last, but at a front only as many.
        gain, lacking = max(math.log(tails[0] / tails[1]), 0.1), math.log(tails[1] / (30 * self._tolerance))
        factor = 2 ** min(lacking / gain, 10) if scout.has_front else 1 + 0.5 * lacking / gain
        return max(factor, guess) if scout.has_front or tails[1] > SCOUT_TOLERANCE else min(max(factor, 1.25), guess)
