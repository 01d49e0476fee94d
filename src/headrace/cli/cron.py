import click


@click.command()
def cron() -> None:
    """cron."""
