"""Libraries that only some jobs need."""

import sys
from importlib import import_module
from types import ModuleType

from headrace.errors import HeadraceError

_PACKAGES = {"alerts": "apprise", "clickhouse": "clickhouse-connect[chdb]", "dask": "distributed", "s3": "boto3"}


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an extra, or fail with the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise not_installed(f"The extra {extra!r} needs {error.name}", _PACKAGES[extra]) from None


def not_installed(need: str, package: str) -> HeadraceError:
    command = f"{sys.executable} -m pip install '{package}'"
    return HeadraceError(f"{need}, which is not installed.", f"Install it with: {command}")
