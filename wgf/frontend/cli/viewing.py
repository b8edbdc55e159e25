"""The commands that show a result."""

from pathlib import Path

import click

from wgf.frontend.cli.files import FILE, default_figure, draw_results, load_all


@click.command()
@click.argument("result", type=FILE)
def info(result: Path) -> None:
    """Show what was run, and a table of its diagnostics."""
    from wgf.frontend import reports
    from wgf.storage import load

    click.echo(reports.details(load(result)))


@click.command()
@click.argument("results", nargs=-1, required=True, type=FILE)
@click.option("-o", "--output", type=FILE, help="The figure: .png, .pdf, .svg, ...  [default: a PNG beside RESULT]")
@click.option("--what", default="overview", show_default=True, help="overview, density, or a diagnostic: energy, ...")
@click.option("--snapshot", "snapshots", type=int, multiple=True, help="Draw this one (-1: the last); may be repeated.")
@click.option("--label", "labels", multiple=True, help="A name for the legend; give one for each result.")
def plot(
    results: tuple[Path, ...], output: Path | None, what: str, snapshots: tuple[int, ...], labels: tuple[str, ...]
) -> None:
    """Draw a result's snapshots and energy, or overlay several."""
    loaded = load_all(*results)
    output = output or default_figure(list(results))
    draw_results(loaded, output, what=what, snapshots=snapshots or None, labels=labels or None)
