"""The `wgf` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from wgf import __version__
from wgf.errors import InputError, WgfError

FILE = click.Path(path_type=Path, readable=False)
VERDICT_STATUS = {"agree": 0, "disagree": 1, "no verdict": 3}


class Commands(click.Group):
    """Turns every way in which a command can fail into a message and an exit status."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            if context.params["traceback"]:
                raise
            click.echo("\n".join([f"Error: {_explain(error)}", *getattr(error, "__notes__", ())]), err=True)
            context.exit(2 if isinstance(error, InputError) else 1)


def _explain(error: BaseException) -> str:
    match error:
        case WgfError():
            return str(error)
        case KeyboardInterrupt():
            return "interrupted"
        case MemoryError():
            return "out of memory; use fewer cells, or close other programs"
    return f"unexpected {error!r}; `wgf --traceback ...` shows where"


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wgf")
@click.option("--traceback", is_flag=True, help="Show Python's traceback of an error.")
def main(traceback: bool) -> None:
    """Solve Wasserstein gradient flows in one and two dimensions.

    \b
    To begin:
      wgf examples double_well > double_well.yaml
      wgf run double_well.yaml --plot

    Exit status: 0 done, 1 the run or check failed, 2 bad input, 3 no verdict.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wgf").setLevel(logging.INFO)


@main.command()
@click.argument("experiment", type=FILE)
@click.option("-o", "--output", type=FILE, help="The result file.  [default: outputs/EXPERIMENT.h5]")
@click.option("--set", "overrides", multiple=True, metavar="KEY.PATH=VALUE", help="Change a key; may be repeated.")
@click.option("--force", is_flag=True, help="Replace an existing result, once the new one is complete.")
@click.option("--plot", "draw", is_flag=True, help="Write a figure too, as a PNG beside the result.")
def run(experiment: Path, output: Path | None, overrides: tuple[str, ...], force: bool, draw: bool) -> None:
    """Run a YAML experiment and write its result as HDF5."""
    from wgf.frontend import experiment as experiments
    from wgf.frontend import progress, reports
    from wgf.frontend.interrupts import between_steps
    from wgf.problem.files import RUNS

    output = output or Path("outputs", f"{experiment.stem}.h5")
    if experiment.suffix.lower() in RUNS:
        raise InputError(f"{experiment} is a result, not an experiment; see it with `wgf info` or `wgf plot`")
    if output.suffix.lower() not in (*RUNS, ".nc"):
        raise InputError(f"the output is an HDF5 file, not {output}; name it {output.with_suffix('.h5')}")
    figure = _default_figure([output]) if draw else None
    began = time.perf_counter()
    with progress.shown() as report, between_steps(report) as watch:
        result = experiments.run(experiment, output, force=force, overrides=overrides, progress=watch)
    click.echo(reports.summary(result))
    click.echo(f"Wrote {output} in {time.perf_counter() - began:.1f} s")
    if figure:
        _draw([result], figure)


@main.command()
@click.argument("name", required=False)
def examples(name: str | None) -> None:
    """List the shipped experiments, or print the one called NAME."""
    from wgf.frontend import examples as shipped

    click.echo(shipped.listing() if name is None else shipped.text(name), nl=False)


@main.command()
@click.argument("result", type=FILE)
def info(result: Path) -> None:
    """Show what was run, and a table of its diagnostics."""
    from wgf.frontend import reports
    from wgf.storage import load

    click.echo(reports.details(load(result)))


@main.command()
@click.argument("results", nargs=-1, required=True, type=FILE)
@click.option("-o", "--output", type=FILE, help="The figure: .png, .pdf, .svg, ...  [default: a PNG beside RESULT]")
@click.option("--what", default="overview", show_default=True, help="overview, density, or a diagnostic: energy, ...")
@click.option("--snapshot", "snapshots", type=int, multiple=True, help="Draw this one (-1: the last); may be repeated.")
@click.option("--label", "labels", multiple=True, help="A name for the legend; give one for each result.")
def plot(
    results: tuple[Path, ...], output: Path | None, what: str, snapshots: tuple[int, ...], labels: tuple[str, ...]
) -> None:
    """Draw a result's snapshots and energy, or overlay several."""
    loaded = _load(*results)
    output = output or _default_figure(list(results))
    _draw(loaded, output, what=what, snapshots=snapshots or None, labels=labels or None)


@main.command()
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print the lists t, l1 and w2 as JSON.")
def compare(a: Path, b: Path, as_json: bool) -> None:
    """Show the L1 and W2 distances between two results.

    There is a row for each time that A and B share. Their grids may differ.
    """
    from wgf.frontend import comparison, reports

    columns = vars(comparison.compare(*_load(a, b)))
    click.echo(json.dumps(columns, default=list) if as_json else reports.table(columns))


@main.command()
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

    (loaded,) = _load(result)
    if output:
        from wgf.frontend.plots.files import check_format

        check_format(output)
    with progress.shown() as report, between_steps(report) as watch:
        outcome = validation.validate(loaded, count=count, seed=seed, progress=watch)
    click.echo(outcome)
    if output:
        _save(outcome.plot, output)
    click.get_current_context().exit(VERDICT_STATUS[outcome.verdict])


def _load(*paths: Path) -> list[Any]:
    """The results, with a warning for each that is unfinished."""
    from wgf.storage import load

    loaded = [load(path) for path in paths]
    for result in loaded:
        if not result.complete:
            click.echo(f"{result.path} ends at t = {result.t[-1]:g} ({result.status})", err=True)
    return loaded


def _default_figure(results: list[Path]) -> Path:
    """Where a figure goes when the user has not said. Only an earlier figure may be replaced unasked."""
    from wgf.frontend.plots.files import is_own

    path = results[0].parent / f"{results[0].stem if len(results) == 1 else 'overlay'}.png"
    if path.exists() and not is_own(path):
        raise InputError(f"{path} exists, and wgf did not draw it; move it, or choose another name with -o")
    return path


def _draw(results: list[Any], path: Path, **options: Any) -> None:
    from wgf.frontend import plots

    _save(lambda: plots.plot(*results, **options), path)


def _save(draw: Callable[[], Any], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from wgf.frontend.plots.files import save

    save(draw(), path)
    click.echo(f"Wrote {path}")
