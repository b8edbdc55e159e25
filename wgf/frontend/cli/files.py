"""The files that commands read and the figures that they write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from wgf.errors import InputError

FILE = click.Path(path_type=Path, readable=False)
# The option by which a command changes an experiment before it runs it.
overriding = click.option(
    "--set", "overrides", multiple=True, metavar="KEY.PATH=VALUE", help="Change a key; may be repeated."
)


def load_all(*paths: Path) -> list[Any]:
    """The results, with a warning for each that is unfinished."""
    from wgf.results.storage import load

    loaded = [load(path) for path in paths]
    for result in loaded:
        if not result.complete:
            click.echo(f"{result.path} ends at t = {result.t[-1]:g} ({result.status})", err=True)
    return loaded


def default_figure(results: list[Path], suffix: str = ".png") -> Path:
    """Where a figure or a movie goes when the user has not said. Only an earlier one may be replaced unasked."""
    from wgf.frontend.plots.files import is_own

    path = results[0].parent / f"{results[0].stem if len(results) == 1 else 'overlay'}{suffix}"
    if path.exists() and not is_own(path):
        raise InputError(f"{path} exists, and wgf did not draw it; move it, or choose another name with -o")
    return path


def draw_results(results: list[Any], path: Path, **options: Any) -> None:
    from wgf.frontend import plots

    save_figure(lambda: plots.plot(*results, **options), path)


def save_figure(draw: Callable[[], Any], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from wgf.frontend.plots.files import save

    save(draw(), path)
    click.echo(f"Wrote {path}")
