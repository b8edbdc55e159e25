"""How the runs of any problem are set up, and when more modes are of no use."""

import math
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from wgf.errors import SolverError
from wgf.methods.base import Busy
from wgf.methods.spectral import modes
from wgf.methods.spectral.errors import refusal
from wgf.methods.spectral.general.collapse import blow_up_time, can_collapse
from wgf.methods.spectral.general.descent import Descent
from wgf.methods.spectral.general.kernel import Factors, separate
from wgf.methods.spectral.general.laws import Law, Stochastic
from wgf.methods.spectral.general.output import GeneralOutput
from wgf.methods.spectral.general.run import GeneralRun
from wgf.methods.spectral.general.steady import LONGEST, SteadyRun, remembers
from wgf.methods.spectral.refinement import SCOUT_TOLERANCE, Plan, Refinement
from wgf.methods.spectral.space import Space
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE
from wgf.problem.terms import Interaction

MOST_IN_ALL = 256**2
MOST_IF_HARD = 600  # on an axis with no diffusion, or with an interaction between walls, whose cost is its cube
FAINTEST_SEED = 3e-9  # of a pattern that an interaction may grow, which looser steps would smooth away
IN_SIGHT = 0.8  # of the time of a blow-up, up to which snapshots are still sought
LOOKOUT = {1: (512,), 2: (128, 128)}  # the modes of the rough run that looks for a blow-up


class GeneralRefinement(Refinement[GeneralRun]):
    rough = (
        "the equation is not smooth (a potential, a target, a drift, a diffusion or a mobility has a jump, a steep "
        "step or a thin wall where mass passes, or does not join up across a periodic axis)"
    )

    def __init__(self, problem: Problem, times: Array, tolerance: float, fixed: modes.Shape | None) -> None:
        super().__init__(GeneralOutput(problem, times, tolerance), fixed)
        self._problem, self._linear, self._densities = problem, False, {"start": problem.initial}
        self._interaction = None if isinstance(problem.law, SDE) else problem.law.term(Interaction)
        self._step_tolerance = min(tolerance / 10, FAINTEST_SEED if self._interaction else 1)
        self._stops = np.empty(0) if problem.steady else problem.stops(float(times[-1]))
        self._doom: float | None = None  # the time of a blow-up, once one has been looked for
        if problem.steady and not remembers(problem):  # the start has no bearing, and may be rough
            self._densities = {}

    @cached_property
    def _kernel(self) -> list[Factors] | None:
        return separate(self._interaction.field, self._grid, self._tolerance) if self._interaction else None

    @cached_property
    def _diffuses(self) -> list[bool]:
        law = self._law(Space(self._grid, [64] * self._grid.ndim, [True] * self._grid.ndim), None)
        return list(map(law.diffuses, range(self._grid.ndim)))

    def _far_from_walls(self, axis: int) -> bool:
        """Where nothing tells, only drift alone is taken to keep clear of them, as it must for a smooth density."""
        if not self._densities:
            return isinstance(self._problem.law, SDE) and not self._diffuses[axis]
        return "absorbing" not in self._grid.axes[axis].walls and super()._far_from_walls(axis)

    def _space(self, plan: Plan, share: float = 1) -> Space:
        """Drift alone cannot move the sawtooth that an even number of Fourier modes has, so such counts are odd."""
        space = super()._space(plan, share)
        axes = zip(space.shape, plan.periodic, self._diffuses, strict=True)
        shape = [size | (wraps and not diffuses) for size, wraps, diffuses in axes]
        return space if self._fixed else Space(self._grid, shape, plan.periodic)

    def _law(self, space: Space, kernel: list[Factors] | None) -> Law:
        law = self._problem.law
        return Stochastic(self._problem, space, law) if isinstance(law, SDE) else Descent(self._problem, space, kernel)

    def _start(self, space: Space, tolerance: float, watch: float | None) -> GeneralRun:
        kind = SteadyRun if self._problem.steady else GeneralRun
        return kind(self._law(space, self._kernel), self._stops, float(self._times[-1]), tolerance, watch)

    def _run(self, plan: Plan) -> GeneralRun:
        return self._start(self._space(plan), plan.step_tolerance, self._tolerance)

    def _companion(self, plan: Plan, share: float, tolerance: float, twin_of: GeneralRun | None) -> GeneralRun:
        run = self._start(self._space(plan, share), tolerance, None)
        if isinstance(run, SteadyRun):
            run.elsewhere = bool(twin_of)
        return run

    def _stays_blind(self, plan: Plan, run: GeneralRun) -> bool:
        return False

    def _allowed(self, plan: Plan) -> bool:
        axes = zip(plan.shape, plan.periodic, self._diffuses, strict=True)
        hard = [size for size, wraps, diffuses in axes if not diffuses or (self._interaction and not wraps)]
        return super()._allowed(plan) and math.prod(plan.shape) <= MOST_IN_ALL and max(hard, default=0) <= MOST_IF_HARD

    def _better(self, plan: Plan, run: GeneralRun, error: float) -> Generator[Busy, None, Plan]:
        if isinstance(run, SteadyRun) and run.resolved and plan.failures:
            raise refusal(run.trouble())
        if (
            self._problem.fisher_rao
            and max(run.worst_tails) < 1e-9
            and min(1e3 * self._tolerance, 0.03) < error < np.inf
        ):
            raise refusal("fisher-rao growth raises a density that was fainter than the error of the series")
        if self._doom is None:
            self._doom = yield from self._look_ahead(plan, run)
        if self._doom == math.inf:
            return (yield from super()._better(plan, run, error))
        if self._times[self._output.done] < IN_SIGHT * self._doom:
            with suppress(SolverError):
                return (yield from super()._better(plan, run, error))
        raise refusal(f"its peak grows ever faster, toward a blow-up at about t = {self._doom:.2g}")

    def _look_ahead(self, plan: Plan, run: GeneralRun) -> Generator[Busy, None, float]:
        if not (isinstance(run.law, Descent) and can_collapse(run.law)):
            return math.inf
        shape = tuple(map(max, plan.shape, LOOKOUT[self._grid.ndim]))
        scout = self._companion(replace(plan, shape=shape), 1, SCOUT_TOLERANCE, None)
        return (yield from blow_up_time(scout, min(float(self._times[-1]), LONGEST / scout.stepper.speed)))
