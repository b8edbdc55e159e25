"""The commands that check a result or an experiment."""

import json
from pathlib import Path
from typing import Any

import click

from wgf.frontend.cli.files import FILE, load_all, overriding, save_figure

VERDICT_STATUS = {"agree": 0, "disagree": 1, "no verdict": 3}


@click.command()
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print the lists t, l1 and w2 as JSON.")
@click.option("--no-w2", is_flag=True, help="Leave out W2, which takes nearly all the time on large grids.")
def compare(a: Path, b: Path, as_json: bool, no_w2: bool) -> None:
    """Show the L1 and W2 distances between two results.

    There is a row for each time that A and B share. Their grids may differ.
    """
    from wgf.frontend import comparison, progress, reports
    from wgf.frontend.interrupts import between_steps

    results = load_all(a, b)
    with progress.shown() as report, between_steps(report) as watch:
        found = comparison.compare(*results, w2=not no_w2, progress=watch)
    columns = {"t": found.t, "l1": found.l1} if no_w2 else vars(found)
    click.echo(_strict_json(columns) if as_json else reports.table(columns))


@click.command()
@click.argument("result", type=FILE)
@click.option("--count", type=int, help="The number of particles.  [default: 100000]")
@click.option("--seed", type=int, help="Fixes the outcome.  [default: drawn, and printed]")
@click.option("-o", "--output", "--figure", type=FILE, help="Draw the comparison in this .png, .pdf, .svg, ...")
def validate(result: Path, count: int | None, seed: int | None, output: Path | None) -> None:
    """Check a result against particles that never see it.

    Exit status: 0 they agree, 1 they do not, 2 bad input, 3 the check is not accurate enough to give a verdict.
    """
    from wgf.frontend import progress, validation
    from wgf.frontend.interrupts import between_steps

    (loaded,) = load_all(result)
    if output:
        from wgf.frontend.plots.files import check_format

        check_format(output)
    with progress.shown() as report, between_steps(report) as watch:
        outcome = validation.validate(loaded, count=count, seed=seed, progress=watch)
    click.echo(outcome)
    if output:
        save_figure(outcome.plot, output)
    click.get_current_context().exit(VERDICT_STATUS[outcome.verdict])


@click.command()
@click.argument("experiment", type=FILE)
@click.option("--refine", metavar="cells|step", help="What to refine.  [default: cells; step for jko and spectral]")
@click.option(
    "--exact", metavar="FORMULA", help="The solution, in x, y, t and the parameters.  [default: extrapolated]"
)
@click.option("--levels", type=int, help="How many to run.  [default: until the order settles, if that is cheap]")
@overriding
@click.option("--json", "as_json", is_flag=True, help="Print the table, order and error as JSON.")
def converge(
    experiment: Path,
    refine: str | None,
    exact: str | None,
    levels: int | None,
    overrides: tuple[str, ...],
    as_json: bool,
) -> None:
    """Estimate an experiment's error, and its method's order.

    EXPERIMENT is run at several resolutions, and errors are taken in L1 at its end. No file is written.
    """
    from wgf.frontend import convergence, progress
    from wgf.frontend.interrupts import between_steps

    with progress.shown() as report, between_steps(report) as watch:
        study = convergence.converge(experiment, refine, exact, levels=levels, overrides=overrides, progress=watch)
    click.echo(_strict_json(vars(study)) if as_json else study)


def _strict_json(fields: dict[str, Any]) -> str:
    """JSON has no NaN or infinity, so they become null."""
    return json.dumps(json.loads(json.dumps(fields, default=list), parse_constant=lambda _: None))
