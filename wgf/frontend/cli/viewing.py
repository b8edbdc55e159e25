"""The commands that show a result."""

from pathlib import Path

import click

from wgf.frontend.cli.files import FILE, default_figure, draw_results, load_all

labelling = click.option("--label", "labels", multiple=True, help="A name for the legend; give one for each result.")


@click.command()
@click.argument("result", type=FILE)
def info(result: Path) -> None:
    """Show what was run, and a table of its diagnostics."""
    from wgf.frontend import reports
    from wgf.results.storage import load

    click.echo(reports.details(load(result)))


@click.command()
@click.argument("results", nargs=-1, required=True, type=FILE)
@click.option("-o", "--output", type=FILE, help="The figure: .png, .pdf, .svg, ...  [default: a PNG beside RESULT]")
@click.option("--what", default="overview", show_default=True, help="overview, density, or a diagnostic: energy, ...")
@click.option("--snapshot", "snapshots", type=int, multiple=True, help="Draw this one (-1: the last); may be repeated.")
@labelling
def plot(
    results: tuple[Path, ...], output: Path | None, what: str, snapshots: tuple[int, ...], labels: tuple[str, ...]
) -> None:
    """Draw a result's snapshots and energy, or overlay several."""
    loaded = load_all(*results)
    output = output or default_figure(list(results))
    draw_results(loaded, output, what=what, snapshots=snapshots or None, labels=labels or None)


@click.command()
@click.argument("results", nargs=-1, required=True, type=FILE)
@click.option("-o", "--output", type=FILE, help="A .gif, or with ffmpeg an .mp4.  [default: a GIF beside RESULT]")
@click.option("--fps", type=float, help="Snapshots a second.  [default: from 2 to 25, for about 6 seconds]")
@labelling
def animate(results: tuple[Path, ...], output: Path | None, fps: float | None, labels: tuple[str, ...]) -> None:
    """Make a movie of a result's snapshots, or overlay several."""
    from wgf.frontend.plots import movies

    loaded = load_all(*results)
    output = output or default_figure(list(results), ".gif")
    click.echo(f"Wrote {movies.animate(loaded, output, fps=fps, labels=labels or None)}")
