"""Outside any project, the `.env` in the working folder counts if it names a warehouse."""

import os
import re
from pathlib import Path

from headrace.settings import load_env

_NAMES_A_WAREHOUSE = re.compile(rb"(?m)^[^\w#]*(?:export\s+)?(?:WAREHOUSE_URL|LOCAL_DB_NAME)\b[ \t=:'\"]*[^\s=:'\"#]")
_WAREHOUSE_SETTINGS = ("WAREHOUSE_URL", *(f"LOCAL_DB_{end}" for end in ("NAME", "USER", "PASSWORD", "HOST", "PORT")))


def load_folder_env(folder: Path) -> None:
    """Load the folder's `.env` if it names a warehouse. Any other is another program's, and may be malformed."""
    path = folder / ".env"
    if not path.is_file() or not os.access(path, os.R_OK) or not _NAMES_A_WAREHOUSE.search(path.read_bytes()):
        return
    load_env(folder)
    for name in _WAREHOUSE_SETTINGS:
        os.environ.setdefault(name, "")  # so that the user's own `.env` cannot fill in part of the address


def warehouse_in_words(own_folder: Path) -> str:
    """A description of the warehouse, without its password."""
    from headrace.clients.postgres.address import Address

    if not (address := Address.of("warehouse")):
        return f"your own, embedded in {own_folder}"
    parameters = address.parameters()
    server = ":".join(filter(None, (parameters.get("host", "this machine"), parameters.get("port"))))
    return f"{parameters.get('dbname') or 'the default database'} on {server}"
