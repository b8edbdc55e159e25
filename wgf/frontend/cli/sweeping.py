"""The command that runs many variants of an experiment."""

import signal
import time
from pathlib import Path
from typing import Any

import click

from wgf.frontend.cli.files import FILE, overriding


@click.command()
@click.argument("experiment", type=FILE)
@click.option(
    "--over", multiple=True, required=True, metavar="KEY.PATH=V1,V2,...", help="A key and its values; may be repeated."
)
@click.option(
    "-o", "--output", type=FILE, metavar="DIR", help="The folder for the results.  [default: outputs/EXPERIMENT]"
)
@overriding
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, and not on local processes.")
@click.option("--workers", type=click.IntRange(1), help="The most runs at once.  [default: one for each core]")
@click.option("--wait", default=20.0, show_default=True, metavar="SECONDS", help="How long a cluster may lack workers.")
@click.option("--force", is_flag=True, help="Replace results of a different experiment that have the same names.")
def sweep(experiment: Path, over: tuple[str, ...], output: Path | None, **options: Any) -> None:
    """Run an experiment for every combination of some values.

    Writes a result for each, summary.csv and overlay.png. A second call does only what is missing. A sweep may have
    1,000 runs.

    \b
      wgf sweep bimodal.yaml --over energy.divergence=hellinger,pearson --over domain.cells=200,400
    """
    from wgf.frontend import sweeps

    began = time.perf_counter()
    context = click.get_current_context()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    context.call_on_close(lambda: signal.signal(signal.SIGTERM, before))
    outcome = sweeps.sweep(experiment, over, output, **options)
    click.echo(outcome)
    click.echo(f"Wrote {outcome.folder} in {time.perf_counter() - began:.1f} s")
    context.exit(0 if outcome.complete else 1)
