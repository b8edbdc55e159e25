"""From the levels that were run to errors, orders and remarks."""

from collections.abc import Iterator

import numpy as np

from wgf.frontend.convergence import orders
from wgf.frontend.convergence.exact import Exact
from wgf.frontend.convergence.ladders import Steps
from wgf.frontend.convergence.levels import Levels
from wgf.frontend.convergence.outcome import Convergence
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid

LEVELLED = 0.25  # errors level off once their limit is this share of the last of them


def judge(shown: Levels, sources: list[Levels], exact: Exact | None, remarks: list[str]) -> Convergence:
    """Without an exact solution, the `sources` lead to the true one: the first, with the corrections of any others."""
    ladder, written = shown.ladder, shown.ladder.runs.written
    reference = exact.on if exact else shown.limit
    errors = np.array([solution.distance(reference(solution.grid)) for solution in shown.solutions])
    error = written.distance(exact.on(written.grid) if exact else _truth(sources, written.grid))
    if not exact and not shown.extrapolates:
        errors[-1] = np.nan  # it is the reference
        if shown.own == len(errors) - 1 and ladder.complete:
            error = max(error, shown.changes[-1])
            remarks.append("There is no finer level than the experiment's own, so the error is only a bound.")

    offset = _offset(shown, exact, errors[-1]) if exact else 0.0
    if offset:
        remarks.append(_elsewhere(shown, offset))
    if (ladder.order and not exact) or (offset and not ladder.complete):
        values, observed, drowned = shown.clear_changes, shown.orders, bool(shown.drowned[-1])
    else:
        values, drowned = np.where(errors > shown.noise, errors, np.nan), bool((errors <= shown.noise).any())
        observed = orders.of_errors(shown.sizes, values)
    steady = bool(ladder.order and orders.settled(observed, ladder.order))
    order = orders.overall(shown.sizes, values, observed, ladder.order)
    # Where the loosest tolerance already meets the tightest, the errors owe nothing to it.
    needless = ladder.holds_tolerance and np.nanmax(errors) < written.mass * shown.sizes[-1]
    if needless or (drowned and ladder.order and not steady):
        order, drowned = np.nan, True
    # Adaptive steps and spectral series follow no power law: it is enough that their errors fall.
    asymptotic = steady if ladder.order else order > 0.5
    remarks = [*_findings(shown, order, asymptotic, drowned, exact is not None), *remarks]
    if not exact and error > max(2 * errors[shown.own], 2 * shown.noise[shown.own]):
        remarks.append(f"Most of the experiment's error is not due to its {ladder.option}; {_rest(shown)}.")
    elif error < errors[shown.own] / 2 - shown.noise[shown.own]:
        remarks.append("The experiment's errors in space and in time partly cancel, so it errs less than its level.")
    return Convergence(
        order=order,
        error=float(error),
        asymptotic=asymptotic,
        exact=exact is not None,
        t=ladder.runs.end,
        refined=ladder.option,
        against=ladder.against,
        own=shown.own,
        levels=[level.value for level in shown.levels],
        sizes=shown.sizes,
        steps=[solution.steps for solution in shown.solutions],
        changes=shown.changes,
        errors=errors,
        orders=observed,
        remarks=remarks,
    )


def _truth(sources: list[Levels], grid: Grid) -> Array:
    """Errors of different kinds are added as fields, since they may cancel."""
    truth = sources[0].limit(grid)
    for levels in sources[1:]:
        truth += levels.limit(grid) - levels.solutions[levels.own].on(grid)
    return truth


def _offset(shown: Levels, exact: Exact, last_error: float) -> float:
    """How far the limit of the levels lies from the exact solution, if that is sure and shows in their errors."""
    if len(shown.levels) < 3 or (shown.ladder.order and not (shown.settled or shown.drowned[-1])):
        return 0.0
    grid = shown.solutions[-1].grid
    offset = grid.integrate(np.abs(shown.limit(grid) - exact.on(grid)))
    # Extrapolation errs itself, most of all at a front, but by less than the last change.
    doubt = shown.changes[-1] * (1 if shown.ladder.complete else LEVELLED) + shown.noise[-1]
    return offset if offset > max(LEVELLED * last_error, doubt) else 0.0


def _elsewhere(shown: Levels, offset: float) -> str:
    found = f"The levels approach a limit that lies {offset:.1e} from the exact solution"
    if shown.ladder.complete:
        return f"{found}; check that it solves this experiment, with its walls and its start."
    return (
        f"{found}, so the orders are those of the changes. "
        f"If that solution is right, this is the error of the {'step' if shown.ladder.option == 'cells' else 'cells'}."
    )


def _findings(shown: Levels, order: float, asymptotic: bool, drowned: bool, exact: bool) -> Iterator[str]:
    formal = shown.ladder.order
    if drowned:
        rest = "" if asymptotic else " If the flow is at rest by then, study an earlier `end`."
        yield f"The finest levels differ only by round-off or by the solver's tolerance, and show no order.{rest}"
    elif isinstance(shown.ladder, Steps) and formal == 2 and order < formal - 2 * orders.AGREE:
        yield (
            "The order is below the method's own, 2. Either the start is not smooth, or the error of "
            "the cells, which depends on the step at first order, outweighs the step's own; then use more cells."
        )
    elif formal and order > formal + 1:
        yield (
            f"The errors fall faster than the method's order, {formal}. Either it holds this state almost exactly, as "
            "it does a target, or the coarser levels are not yet in the asymptotic range."
        )
    elif not asymptotic:
        doubt = "the order is rough" if exact else "the order and the error are rough"
        scatter = " Orders keep scattering at a point mass, a front, or a jump or an obstacle that is not on faces."
        yield (
            f"The levels are not yet in the asymptotic range, so {doubt}; more --levels may reach it."
            + scatter * (shown.ladder.option == "cells")
        )
    elif formal and order < formal - 2 * orders.AGREE:
        yield f"The order is below the method's own, {formal}, as it is at a front, a jump or an obstacle."


def _rest(shown: Levels) -> str:
    if shown.ladder.complete:
        return "tighten solver.tolerance"
    return f"see --refine {'step' if shown.ladder.option == 'cells' else 'cells'}"
