"""Running a command with a terminal as its output."""

import os
import pty
import re
from contextlib import suppress


def on_terminal(project, *arguments, typed=""):
    """What the `headrace` command shows, without colours."""
    ours, theirs = pty.openpty()
    process = project.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env={"COLUMNS": "100"})
    os.close(theirs)
    os.write(ours, typed.encode())
    shown = b""
    with suppress(OSError):  # how Linux tells that the other end is closed
        while piece := os.read(ours, 65536):
            shown += piece
    os.close(ours)
    process.wait()
    return re.sub(r"\x1b\[[\d;]*m|\r", "", shown.decode())
