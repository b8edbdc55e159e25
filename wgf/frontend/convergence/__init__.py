"""Convergence studies: the observed order of a method on an experiment, and the error of that experiment."""

from numbers import Integral

from wgf.driver.journal import Progress
from wgf.errors import InputError
from wgf.frontend.convergence.climbing import Climb
from wgf.frontend.convergence.exact import Exact
from wgf.frontend.convergence.judgement import judge
from wgf.frontend.convergence.ladders import Steps, ladders_for
from wgf.frontend.convergence.outcome import Convergence
from wgf.frontend.convergence.runs import GridMethod, Runs
from wgf.frontend.experiment import Experiment, Overrides, Source, read
from wgf.problem.checks import choice
from wgf.problem.field import FieldLike

MOST_LEVELS = 12


def converge(
    source: Source,
    refine: str | None = None,
    exact: FieldLike | None = None,
    *,
    levels: int | None = None,
    overrides: Overrides = (),
    progress: Progress | None = None,
) -> Convergence:
    """Run an experiment at several resolutions, and measure its L1 error at its end. No file is written.

    `refine` is "cells" or "step". By default it is the cells of finite volumes, and the step of JKO. For a method
    that fits its steps to a `tolerance`, the step stands for that, and the cells of the spectral one for its modes.

    `exact` is a formula in x, y, t and the experiment's parameters, or a function of the coordinates and perhaps `t`.
    Without it, errors are taken against the limit that the levels extrapolate to.

    `levels` fixes their number: the experiment's own, up to two coarser, and the rest finer. By default finer ones
    are added while they are cheap or the order has not settled. The rest is as for `wgf.run`.
    """
    refine = None if refine is None else choice(refine, ("cells", "step"), "refine")
    fewest = 3 if exact is None else 2
    if levels is not None and not (isinstance(levels, Integral) and fewest <= levels <= MOST_LEVELS):
        raise InputError(
            f"expected a whole number from 3 to {MOST_LEVELS}, or 2 with an exact solution, got {levels!r}", "levels"
        )
    experiment = read(source, overrides)
    try:
        return _study(experiment, refine, exact, levels, progress)
    except InputError as error:
        if error.key and error.key[0] in experiment.config:
            error.place = experiment.document.place(error.key)
        raise


def _study(
    experiment: Experiment, refine: str | None, given: FieldLike | None, count: int | None, progress: Progress | None
) -> Convergence:
    method = experiment.method
    if not isinstance(method, GridMethod):
        raise InputError(
            f"{method.name} cannot be refined, as the sampling noise of a histogram grows with its cells and hides the "
            "error of the step; study finite-volume, and check its result against particles with `wgf validate`",
            "solver",
            "method",
        )
    runs = Runs(experiment, method, progress)
    runs.check_memory(runs.own)
    ladder, towards_truth = ladders_for(runs, refine)
    exact = None if given is None else Exact(given, experiment)
    climbs = [Climb(ladder, count)]
    if towards_truth is not ladder and not exact:
        climbs.append(Climb(towards_truth, None))
    for climb in climbs:
        climb.check_memory()

    mass = runs.written.mass  # this run comes first, so that a fault of the experiment is reported as `run` would
    remarks = exact.scale_to(mass) if exact else []
    found = [climb.run() for climb in climbs]
    shown, sources = found[0], found[-1:]
    if not (exact or towards_truth.complete):
        # The step's error is taken on the finest cells, where theirs least disturbs it.
        climbs.append(Climb(Steps(runs, sources[0].solutions[-1].setting.cells), None))
        sources.append(climbs[-1].run())
    remarks += [
        f"The part of the error that is due to the {levels.ladder.option} is a rough estimate."
        for levels in sources
        if levels.ladder.option != ladder.option and levels.ladder.order and not (levels.settled or levels.drowned[-1])
    ]
    return judge(shown, sources, exact, remarks + [remark for climb in climbs for remark in climb.remarks])
