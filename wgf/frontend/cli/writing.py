"""The commands that help to write an experiment."""

import json

import click


@click.command()
@click.argument("name", required=False)
def examples(name: str | None) -> None:
    """List the shipped experiments, or print the one called NAME."""
    from wgf.frontend import examples as shipped

    click.echo(shipped.listing() if name is None else shipped.text(name), nl=False)


@click.command()
def schema() -> None:
    """Print the experiment file's JSON Schema, for an editor.

    \b
    Save it with `wgf schema > wgf.schema.json`, and begin an experiment with
      # yaml-language-server: $schema=wgf.schema.json
    """
    from wgf.frontend.experiment import json_schema

    click.echo(json.dumps(json_schema.schema(), indent=2))
