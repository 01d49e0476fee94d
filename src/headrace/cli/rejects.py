import click


@click.command()
def rejects() -> None:
    """rejects."""
