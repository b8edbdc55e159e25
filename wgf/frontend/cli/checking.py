"""The commands that check a result."""

import json
from pathlib import Path

import click

from wgf.frontend.cli.files import FILE, load_all, save_figure

VERDICT_STATUS = {"agree": 0, "disagree": 1, "no verdict": 3}


@click.command()
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print the lists t, l1 and w2 as JSON.")
def compare(a: Path, b: Path, as_json: bool) -> None:
    """Show the L1 and W2 distances between two results.

    There is a row for each time that A and B share. Their grids may differ.
    """
    from wgf.frontend import comparison, reports

    columns = vars(comparison.compare(*load_all(a, b)))
    click.echo(json.dumps(columns, default=list) if as_json else reports.table(columns))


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
