"""`headrace init`."""

import os
import re
import shlex
from pathlib import Path

import click

from headrace.errors import UsageError


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Start a project in DIR, with three pipelines that run on samples, and a test.

    The project gets its own copy of this Headrace, in vendor/. No file is overwritten.

    \b
    Example:
      headrace init warehouse
      warehouse/run_pipeline.sh
    """
    from headrace.cli.cron import cron_line
    from headrace.cli.template import project_files
    from headrace.cli.vendor import own_wheel

    files = {name: path.read_bytes() for name, path in project_files().items()}
    wheel, content = own_wheel()
    files[f"vendor/{wheel}"] = content
    files["requirements.txt"] = files["requirements.txt"].replace(b"-e .\n", f"./vendor/{wheel}\n".encode())
    line = os.fsencode(cron_line(folder.resolve() / "run_pipeline.sh"))
    files["crontab.txt"] = re.sub(rb"(?m)^\* .*", lambda _: line, files["crontab.txt"])
    if taken := [name for name in files if (folder / name).exists()]:
        raise UsageError(f"{folder / taken[0]} exists already, so nothing was written.", "Choose a new folder.")
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o777 if path.suffix == ".sh" else 0o666)
        path.write_bytes(content)
    click.echo(f"Made a project in {folder}. Run it with:\n  cd {shlex.quote(str(folder))} && ./run_pipeline.sh")
