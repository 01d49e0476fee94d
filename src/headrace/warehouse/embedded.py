"""The embedded warehouse: real PostgreSQL in `data/warehouse/`, on a private Unix socket, started on demand."""

import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from headrace.clients.postgres.address import Address, url_of
from headrace.errors import HeadraceError, TransientError
from headrace.system.locks import is_locked, locked
from headrace.system.project import Project
from headrace.warehouse.programs import find_programs

_TIMEOUT_SECONDS = 120
_SETTINGS = """
listen_addresses = ''
max_connections = 200
wal_level = minimal
max_wal_senders = 0
max_wal_size = 2GB
log_checkpoints = off
log_min_messages = log  # without failed statements, which quote data and would fill the log
"""


class Embedded:
    """The embedded server. Its processes inherit the lock `running.lock`, which is held while any of them lives."""

    def __init__(self, project: Project) -> None:
        self._home = project.folder("warehouse")
        self._cluster = self._home / "server" / "cluster"
        self._running = self._home / "running.lock"
        self._log = self._home / "server.log"
        identity = self._home.stat()
        self._uid, self._gid = _server_user(identity)
        # A socket's path is limited to about 100 bytes, so it cannot be in the project. This name survives a move.
        self._sockets = Path(f"/tmp/headrace-{self._uid}-{identity.st_dev}-{identity.st_ino}")

    def start(self) -> Address:
        """Start the server unless it is up."""
        if not self._is_ready():
            with locked(self._home / "starting.lock"):
                self._wait(self._has_settled, "is neither up nor down")
                if not self._is_ready():
                    self._stop()
                    self._launch()
        return Address(
            "its log, data/warehouse/server.log",
            url_of("postgres", host=str(self._sockets), user="postgres", port="5432"),
        )

    def stop(self) -> bool:
        """Stop the server. Returns whether it was running."""
        with locked(self._home / "starting.lock"):
            was_running = is_locked(self._running)
            self._stop()
        shutil.rmtree(self._sockets, ignore_errors=True)
        return was_running

    def _stop(self) -> None:
        if is_locked(self._running):
            if pid := self._postmaster()[0]:
                os.kill(pid, signal.SIGINT)
            self._wait(lambda: not is_locked(self._running), "does not stop")

    def _postmaster(self) -> tuple[int | None, str]:
        """The id of the server's main process if it lives, and the state that it last reported."""
        with suppress(OSError, ValueError, IndexError):
            lines = (self._cluster / "postmaster.pid").read_bytes().splitlines()
            os.kill(int(lines[0]), 0)
            return int(lines[0]), lines[7].decode().strip()
        return None, ""

    def _has_settled(self) -> bool:
        return not is_locked(self._running) or self._postmaster()[1] == "ready"

    def _is_ready(self) -> bool:
        if not is_locked(self._running) or self._postmaster()[1] != "ready":
            return False
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self._sockets / ".s.PGSQL.5432")) == 0

    def _wait(self, condition: Callable[[], bool], complaint: str) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise TransientError(f"The embedded warehouse {complaint}.", f"See {self._log}.")
            time.sleep(0.02)

    def _launch(self) -> None:
        made_by = self._cluster / "PG_VERSION"
        programs = find_programs(int(made_by.read_text()) if made_by.exists() else None)
        self._own(self._cluster.parent)
        self._own(self._sockets)
        if self._log.exists():
            self._log.replace(self._log.with_name("previous.log"))  # it may show why the server stopped
        with self._log.open("wb") as log, locked(self._running) as running:
            if not made_by.exists():
                self._create(programs, log, running)
            # No process holds the lock, so these are left from a kill or were copied along with the project.
            (self._cluster / "postmaster.pid").unlink(missing_ok=True)
            (self._sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
            options = ["--wait", f"--timeout={_TIMEOUT_SECONDS}", "-o", f"-p 5432 -k {self._sockets}"]
            self._run([programs / "pg_ctl", "start", *options], self._cluster.name, log, running)

    def _create(self, programs: Path, log: IO[bytes], running: IO[bytes]) -> None:
        try:
            pwd.getpwuid(self._uid)
        except KeyError:
            raise HeadraceError(
                f"PostgreSQL cannot create the embedded warehouse for user {self._uid}, who is not in /etc/passwd.",
                "Add that user, or set WAREHOUSE_URL.",
            ) from None
        unfinished = self._cluster.with_name("unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        locale = "C.UTF-8" if os.uname().sysname == "Linux" else "en_US.UTF-8"
        options = [
            "--auth-local=trust",
            "--auth-host=scram-sha-256",
            "--username=postgres",
            "--encoding=UTF8",
            f"--locale={locale}",
        ]
        self._run([programs / "initdb", *options], unfinished.name, log, running)
        with (unfinished / "postgresql.conf").open("a") as configuration:
            configuration.write(_SETTINGS)
        unfinished.rename(self._cluster)

    def _own(self, folder: Path) -> None:
        """Make a folder that only the server's user can enter."""
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        in_project = folder != self._sockets
        if not stat.S_ISDIR(found.st_mode) or not (in_project or found.st_uid in (os.geteuid(), self._uid)):
            raise HeadraceError(f"{folder} belongs to someone else.", "Remove it.")
        if found.st_uid != self._uid:
            for path in (folder, *folder.rglob("*")):
                os.chown(path, self._uid, self._gid, follow_symlinks=False)
        folder.chmod(0o700)

    def _run(self, command: list[Any], data: str, log: IO[bytes], running: IO[bytes]) -> None:
        """Run a PostgreSQL program on the data folder named `data`."""
        folder = os.open(self._cluster.parent, os.O_RDONLY)
        path, as_user = str(self._cluster.parent), dict[str, Any]()
        if Path("/proc/self/fd").is_dir():
            # Pass the folder by descriptor: the project may move, and the server's user may lack access to its parents.
            path = f"/proc/self/fd/{folder}"
        if os.geteuid() == 0:
            as_user = {"user": self._uid, "group": self._gid, "extra_groups": []}
        try:
            result = subprocess.run(
                command,
                env={"PGDATA": f"{path}/{data}", "PATH": os.defpath, "LC_ALL": "C"},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[folder, running.fileno()],
                start_new_session=True,
                check=False,
                **as_user,
            )
        finally:
            os.close(folder)
        if result.returncode:
            lines = self._log.read_text(errors="replace").splitlines()
            cause = next((line for line in lines if "FATAL" in line or "error" in line), "")
            raise HeadraceError(f"The embedded warehouse did not start. {cause}", f"See {self._log}.")


def _server_user(home: os.stat_result) -> tuple[int, int]:
    """The server's uid and gid. PostgreSQL does not run as root, and root must not take over a user's warehouse."""
    if os.geteuid():
        return os.geteuid(), os.getegid()
    if home.st_uid:
        return home.st_uid, home.st_gid
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return user.pw_uid, user.pw_gid
