"""Libraries that only some jobs need."""

import sys
from importlib import import_module
from types import ModuleType

from headrace.basics.errors import HeadraceError

_PACKAGES = {"alerts": "apprise", "clickhouse": "clickhouse-connect[chdb]", "dask": "distributed", "s3": "boto3"}


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an extra, or fail with the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise HeadraceError(
            f"This needs the extra {extra!r}, and {error.name} is not installed.",
            f"Install it with: {sys.executable} -m pip install '{_PACKAGES[extra]}'",
        ) from None
