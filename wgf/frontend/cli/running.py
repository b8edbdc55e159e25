"""The command that runs an experiment."""

import time
from pathlib import Path

import click

from wgf.frontend.cli.files import FILE, default_figure, draw_results, overriding


@click.command()
@click.argument("experiment", type=FILE)
@click.option("-o", "--output", type=FILE, help="The result file.  [default: outputs/EXPERIMENT.h5]")
@overriding
@click.option("--force", is_flag=True, help="Replace an existing result, once the new one is complete.")
@click.option("--resume", is_flag=True, help="Go on with the run in the result file, to the same end or a later one.")
@click.option("--plot", "draw", is_flag=True, help="Write a figure too, as a PNG beside the result.")
def run(
    experiment: Path, output: Path | None, overrides: tuple[str, ...], force: bool, resume: bool, draw: bool
) -> None:
    """Run a YAML experiment and write its result as HDF5."""
    from wgf.driver.recorders import output_path
    from wgf.frontend import experiment as experiments
    from wgf.frontend import progress, reports
    from wgf.frontend.interrupts import between_steps

    output = output_path(output or Path("outputs", f"{experiment.stem}.h5"), experiment.stem)
    figure = default_figure([output]) if draw else None
    began, before = time.perf_counter(), _stamp(output)
    with progress.shown() as report, between_steps(report) as watch:
        result = experiments.run(experiment, output, force=force, resume=resume, overrides=overrides, progress=watch)
    click.echo(reports.summary(result))
    if _stamp(output) == before:
        click.echo(f"{output} is already complete, and is left as it is")
    else:
        click.echo(f"Wrote {output} in {time.perf_counter() - began:.1f} s")
    if figure:
        draw_results([result], figure)


def _stamp(path: Path) -> tuple[int, int] | None:
    """What changes when the file is replaced."""
    try:
        return path.stat().st_ino, path.stat().st_mtime_ns
    except OSError:
        return None
