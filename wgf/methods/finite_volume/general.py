"""A run of any energy or SDE.

Such a flow may amplify its errors. So the global error is carried along, and if it is beyond the tolerance at a
snapshot, the run starts again with shorter steps.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wgf.errors import SolverError
from wgf.methods.base import Busy, Event, Remark, Snapshot, Step, recall, step_key
from wgf.methods.blow_up import BlowUp
from wgf.methods.diagnostics import general_snapshot
from wgf.methods.finite_volume.follower import Follower
from wgf.methods.finite_volume.rest import is_unique
from wgf.methods.finite_volume.selection import Selection, fills
from wgf.methods.finite_volume.steady import driven_state
from wgf.methods.finite_volume.transport import Transport
from wgf.methods.resolution import Resolution
from wgf.numerics.arrays import Array
from wgf.problem.discrete.equilibrium import equilibrium
from wgf.problem.problem import Problem

FINEST = 1e-12  # tolerance
MOST_RUNS = 6


def follow(problem: Problem, times: Array, tolerance: float, since: Snapshot | None) -> Iterator[Event]:
    resolution = Resolution(problem.grid, recall(since, "coarse"))
    direct = problem.steady and is_unique(problem)
    for event in _direct(problem, tolerance) if direct else _run(problem, times, tolerance, since):
        if isinstance(event, Snapshot):
            if event.t and problem.wasserstein:
                resolution.watch(event.t, event.density)
            event = replace(event, memo={**event.memo, "coarse": resolution.worst})
        yield event
        del event
    yield from map(Remark, resolution.remarks())


def _direct(problem: Problem, tolerance: float) -> Iterator[Event]:
    shares = (yield from driven_state(problem, tolerance)) if "sde" in problem.features else equilibrium(problem)
    density = shares.reshape(problem.grid.shape) * (problem.mass / problem.grid.cell_volume)
    yield general_snapshot(problem, np.inf, density, 1e-12)


def _run(problem: Problem, times: Array, tolerance: float, since: Snapshot | None) -> Iterator[Event]:
    ahead, stops = times[times > 0], np.append(problem.stops(times[-1]), np.inf)
    kind = Transport if problem.wasserstein else Selection
    aim, last, worst = (
        (since.memo["aim"], since.t, tuple(since.memo["worst"])) if since else (0.6 * tolerance, 0, (0, 0))
    )
    stepper: Follower = kind(problem, aim, ahead, 0 if since else 0.5, since)
    if kind is Selection and not fills(problem) and (problem.log_start[problem.grid.free] == -np.inf).any():
        yield Remark("initial: this Fisher-Rao flow never fills the cells that start empty. A wasserstein part would.")
    if not (problem.steady or since):
        yield _snapshot(stepper, problem, tolerance)
    watcher, runs = BlowUp(problem, recall(since, "blow_up")), 1
    held: list[Snapshot] = []  # those that may turn out to lie beyond a blow-up
    for goal in ahead[ahead > last].tolist():
        steps: list[Step] = []
        while stepper.time < goal:
            passed = int(np.searchsorted(stops, stepper.time * (1 + 1e-12), "right"))
            nearest = float(stops[passed]) if stops[passed] < goal * (1 - 1e-12) else goal
            switched = passed > 0 and stops[passed - 1] > stepper.time * (1 - 1e-12)
            try:
                stepper.advance(nearest, switched, stops[passed] < goal * (1 + 1e-12))
                if stepper.time > last:
                    steps.append(_record(stepper, problem))
                watcher.watch(stepper.time, stepper.shares)
            except SolverError:
                yield from steps
                raise
            yield Busy(None if problem.steady else max(stepper.time, last))
            if stepper.time == goal and stepper.error.norm > 0.6 * tolerance and runs < MOST_RUNS and aim > FINEST:
                aim, runs = max(aim * min(0.1 * tolerance / stepper.error.norm, 0.1), FINEST), runs + 1
                stepper, watcher, steps = kind(problem, aim, ahead, 0), BlowUp(problem), []
        yield from steps
        if stepper.rest.remark:
            yield Remark(stepper.rest.remark)
        last, worst = goal, max(worst, (stepper.error.norm, goal))
        memo = {**stepper.memo(), "aim": aim, "worst": worst, "blow_up": watcher.memo}
        held.append(replace(_snapshot(stepper, problem, tolerance), memo=memo))
        while held and (goal == ahead[-1] or held[0].t < watcher.onset):
            yield held.pop(0)
    if worst[0] > tolerance:
        yield Remark(
            f"The flow is so unstable that no time step keeps the tolerance: at t = {worst[1]:g} the error may be "
            f"{min(worst[0], 2):.1g}. If the start is symmetric, disturb it in the way that you mean."
        )


def _record(stepper: Follower, problem: Problem) -> Step:
    record = {"error": stepper.error.norm, "iterations": stepper.iterations}
    if "sde" not in problem.features:
        record["energy"] = stepper.energy
    if ledger := stepper.ledger():
        record |= dict(
            zip(map(step_key, problem.grid.wall_names), np.asarray(ledger["absorbed"]).tolist(), strict=True)
        )
    return Step(stepper.time, record)


def _snapshot(stepper: Follower, problem: Problem, tolerance: float) -> Snapshot:
    density = stepper.shares.reshape(problem.grid.shape) * (problem.mass / problem.grid.cell_volume)
    own = stepper.ledger() | ({} if "sde" in problem.features else {"energy": stepper.energy})
    return general_snapshot(problem, stepper.time, density, 1e-3 * tolerance if stepper.time else 0.0, **own)
