"""The commands that help to write an experiment."""

import click


@click.command()
@click.argument("name", required=False)
def examples(name: str | None) -> None:
    """List the shipped experiments, or print the one called NAME."""
    from wgf.frontend import examples as shipped

    click.echo(shipped.listing() if name is None else shipped.text(name), nl=False)
