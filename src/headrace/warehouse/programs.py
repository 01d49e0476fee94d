"""Finding PostgreSQL's programs on this machine, or else installing conda-forge's."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from headrace.clients.postgres.connection import OLDEST_VERSION
from headrace.errors import HeadraceError
from headrace.system.locks import locked

INSTALLED_VERSION = 18
_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/local/pgsql/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def find_programs(major: int | None = None) -> Path:
    """The folder with `initdb`, `pg_ctl` and `postgres`. A data folder opens only with the `major` that made it."""
    for folder in _candidates():
        version = _major_version(folder)
        if version == major or (major is None and version >= OLDEST_VERSION):
            return folder
    return install_programs(major or INSTALLED_VERSION)


def _candidates() -> Iterator[Path]:
    if on_path := shutil.which("initdb"):
        yield Path(on_path).resolve().parent
    for pattern in _USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    yield from (mark.parent / "bin" for mark in sorted(_cache().glob("postgresql-*/installed"), reverse=True))


def _major_version(folder: Path) -> int:
    """The major version of the server in `folder`, or 0 if the server's user, who is never root, cannot run it."""
    if os.geteuid() == 0 and not all(
        path.exists() and path.stat().st_mode & 0o001 for path in (folder, *folder.parents)
    ):
        return 0
    try:
        answer = subprocess.run(
            [folder / "postgres", "--version"], capture_output=True, text=True, cwd="/", check=False
        )
    except OSError:
        return 0
    found = re.search(r"\) (\d+)", answer.stdout)
    return int(found[1]) if found else 0


def _cache() -> Path:
    if os.geteuid() == 0:
        return Path("/var/cache/headrace")  # the server's user cannot read root's home
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrace"


def install_programs(major: int) -> Path:
    """Install this major version from conda-forge, unless it is there."""
    way_on = f"Check the network, install PostgreSQL {major} yourself, or set WAREHOUSE_URL."
    return install_package(f"postgresql {major}.*", f"postgresql-{major}", f"PostgreSQL {major}", way_on)


def install_package(spec: str, folder: str, title: str, way_on: str) -> Path:
    """Install a conda-forge package into this `folder` of the cache, unless it is there. Returns its `bin`."""
    prefix = _cache() / folder
    prefix.mkdir(parents=True, exist_ok=True)
    with locked(prefix.parent / "install.lock"):
        if not (prefix / "installed").exists():
            print(f"Installing {title} into {prefix}, once.", file=sys.stderr, flush=True)
            # In a process of its own, since rattler's threads do not survive the fork of a worker.
            command = [sys.executable, "-m", __name__, spec, str(prefix)]
            result = subprocess.run(command, capture_output=True, text=True, umask=0o022, check=False)
            if result.returncode:
                raise HeadraceError(
                    f"{title} could not be installed: {result.stderr.strip().rpartition(chr(10))[2]}", way_on
                )
            for made in (prefix.parent, prefix):
                made.chmod(0o755)
            (prefix / "installed").touch()
    return prefix / "bin"


async def _download(spec: str, prefix: str) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    cache = Path(prefix).parent / "packages"
    records = await solve(
        ["conda-forge"],
        [spec],
        gateway=Gateway(cache_dir=cache),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    import asyncio

    asyncio.run(_download(*sys.argv[1:]))
    os._exit(0)  # rattler's threads may still run, and can crash an interpreter that is shutting down
