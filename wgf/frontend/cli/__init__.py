"""The `wgf` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import io
import logging
import sys
from typing import Any

import click

from wgf import __version__
from wgf.errors import InputError, WgfError
from wgf.frontend.cli import checking, running, sweeping, viewing, writing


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
    if isinstance(sys.stdout, io.TextIOWrapper):  # equations have Greek letters, and a saved example must be UTF-8
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wgf").setLevel(logging.INFO)


for module in (writing, running, sweeping, viewing, checking):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            main.add_command(command)
