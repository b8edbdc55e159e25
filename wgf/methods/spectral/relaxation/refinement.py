"""How the runs of one divergence in a closed box are set up."""

from dataclasses import replace

from wgf.methods.base import ticks_of
from wgf.methods.spectral import modes
from wgf.methods.spectral.errors import WallReachedError
from wgf.methods.spectral.refinement import Plan, Refinement
from wgf.methods.spectral.relaxation import series
from wgf.methods.spectral.relaxation.flow import Flow
from wgf.methods.spectral.relaxation.output import RelaxationOutput
from wgf.methods.spectral.relaxation.run import RelaxationRun
from wgf.methods.spectral.relaxation.watch import BlindSpots
from wgf.numerics.arrays import Array
from wgf.problem.relaxation import Relaxation


class RelaxationRefinement(Refinement[RelaxationRun]):
    rough = "the target is not smooth (its potential has a jump, a steep step or a thin wall where mass passes)"

    def __init__(self, problem: Relaxation, times: Array, tolerance: float, fixed: modes.Shape | None) -> None:
        super().__init__(RelaxationOutput(problem, times, tolerance), fixed)
        self._problem, self._linear = problem, problem.energy.divergence.linear
        self._densities = {"start": problem.initial, "target": problem.energy.target}

    def _far_from_walls(self, axis: int) -> bool:
        return self._linear and super()._far_from_walls(axis)

    def _run(self, plan: Plan) -> RelaxationRun:
        flow = Flow(self._problem, self._space(plan))
        spots = BlindSpots(flow, self._least_level(flow), self._tolerance)
        flow = self._softened(flow)
        ticks = ticks_of(self._times, flow.clock, flow.divergence.curvature)[self._output.done or 1 :]
        # Mass could cross a blind spot unseen within one of the series' long steps.
        explicit_steps = len(self._times) - 1 if series.affordable(flow, ticks) and not spots.found else None
        if flow.space.ignored_walls.any() and (not explicit_steps or plan.failures > 1):
            raise WallReachedError  # or may be: only the series keeps watch, and a seam may be what fails
        return RelaxationRun(flow, plan.step_tolerance, explicit_steps, spots if spots.found else None)

    def _companion(self, plan: Plan, share: float, tolerance: float, twin_of: RelaxationRun | None) -> RelaxationRun:
        flow = self._softened(Flow(self._problem, self._space(plan, share)))
        return RelaxationRun(flow, tolerance, twin_of.explicit_steps if twin_of else None)

    def _stays_blind(self, plan: Plan, run: RelaxationRun) -> bool:
        finest = self._space(replace(plan, shape=modes.finest(self._grid.ndim)))
        return bool(run.spots and run.spots.remain_in(Flow(self._problem, finest)))

    def _least_level(self, flow: Flow) -> float:
        return flow.least_level(self._tolerance / max(1, self._times[-1] * flow.clock * flow.divergence.curvature))

    def _softened(self, flow: Flow) -> Flow:
        if self._linear:
            flow.soften(self._least_level(flow))
        return flow
