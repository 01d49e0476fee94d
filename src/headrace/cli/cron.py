"""`headrace cron`."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click

from headrace.cli.workspace import Workspace
from headrace.errors import HeadraceError, UsageError
from headrace.system.project import ENTRY_POINT

_SCRIPT = "run_pipeline.sh"


@click.command()
@click.option("--install", is_flag=True, help="Add the line, unless it is there.")
@click.option("--remove", is_flag=True, help="Take the line out.")
@click.pass_obj
def cron(workspace: Workspace, install: bool, remove: bool) -> None:
    """Show, install or remove the cron line that runs this project every minute.

    The other lines of your crontab are left alone.

    \b
    Example:
      headrace cron
      headrace cron --install
    """
    if install and remove:
        raise UsageError("--install and --remove exclude each other.", "Choose one.")
    root = workspace.require_project().root
    lines = _read_crontab()
    ours = [line for line in lines if _runs_project(line, root)]
    if remove:
        if ours:
            _write_crontab([line for line in lines if line not in ours])
        click.echo("\n".join([*ours, "Removed."]) if ours else "It was not installed.")
        return
    new = cron_line(*_command(root))
    click.echo("\n".join(ours or [new]))
    if install and not ours:
        _write_crontab([*lines, new])
    installed = install or ours
    click.echo("Installed." if installed else "Not installed. Add it with `headrace cron --install`.", err=True)


def cron_line(*command: Path) -> str:
    return f"* * * * * {' '.join(map(_quoted, command))} >/dev/null 2>&1"


def _command(root: Path) -> list[Path]:
    """The command for cron. Without run_pipeline.sh it calls this Python, and so keeps no log."""
    script = root / _SCRIPT
    if not script.exists():
        return [Path(sys.executable), root / ENTRY_POINT]
    return [script] if os.access(script, os.X_OK) else [Path("bash"), script]


def _quoted(path: Path) -> str:
    """Quote a path for cron, which cuts a line at a %. Some crons keep the escaping backslash, so it is
    left unquoted.
    """
    if re.search(r"[\n\r]", str(path)):
        raise UsageError("Cron cannot take a path with a line break in it.", "Move the project.")
    return "\\%".join(shlex.quote(piece) for piece in str(path).split("%"))


def _runs_project(line: str, root: Path) -> bool:
    """Whether a crontab line runs this project, even if its times or arguments were edited."""
    paths = "|".join(re.escape(_quoted(root / name)) for name in (_SCRIPT, ENTRY_POINT))
    return not line.lstrip().startswith("#") and re.search(rf"\s({paths})(\s|$)", line) is not None


def _read_crontab() -> list[str]:
    text = _crontab("-l")
    return text.removesuffix("\n").split("\n") if text else []


def _write_crontab(lines: list[str]) -> None:
    _crontab("-", "".join(f"{line}\n" for line in lines))


def _crontab(argument: str, text: str = "") -> str:
    command, environment = ["crontab", argument], os.environ | {"LC_ALL": "C"}
    try:
        result = subprocess.run(command, input=os.fsencode(text), capture_output=True, env=environment, check=False)
    except FileNotFoundError:
        raise HeadraceError("This machine has no `crontab` program.", "Install cron.") from None
    # Any other failure to read must stop the command, or the user's lines would be written over.
    if result.returncode and not (argument == "-l" and b"no crontab for" in result.stderr):
        raise HeadraceError(f"crontab failed: {os.fsdecode(result.stderr).strip()}", "Your crontab was not changed.")
    return os.fsdecode(result.stdout)
