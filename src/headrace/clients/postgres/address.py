"""Where a database is, from a URL setting or from five separate ones."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlencode

from psycopg2 import ProgrammingError
from psycopg2.extensions import parse_dsn

from headrace.errors import UsageError

_SEPARATE_PREFIX = {"warehouse": "LOCAL_DB", "source": "DB"}
_SEPARATE = {"NAME": "dbname", "USER": "user", "PASSWORD": "password", "HOST": "host", "PORT": "port"}
# The password runs to the last "@", since people paste it unescaped. One in the query ends no login.
_URL = re.compile(
    r"(?P<scheme>[\w+]+)://"
    r"(?:(?![^/@:]*(?::\d+)?/[^@?]*\?\w+=)(?P<user>[^:/?]*)(?::(?P<password>.*))?@)?(?P<rest>.*)",
    re.DOTALL,
)
# Managed services print URLs with these, for ORMs and their pools. They say nothing of where or how to connect.
_FOR_OTHER_CLIENTS = re.compile(
    r"(?<=[?&])(?:pgbouncer|supa|connection_limit|pool_timeout|(?:prepared_)?statement_cache_size)=[^&]*(?:&|\Z)"
)


@dataclass(frozen=True)
class Address:
    setting: str
    """The setting that gave it, for messages."""
    url: str = field(repr=False)

    @classmethod
    def of(cls, connection: str) -> "Address | None":
        """The address of the connection "warehouse", "source" or any other name, if it is set."""
        setting = setting_name(connection)
        if url := os.environ.get(setting, "").strip():
            return cls(setting, _escaped(setting, url))
        prefix = _SEPARATE_PREFIX.get(connection)
        given = {key: value for end, key in _SEPARATE.items() if (value := os.environ.get(f"{prefix}_{end}"))}
        if not prefix or not given:
            return None
        if "dbname" not in given:
            raise UsageError(f"{prefix}_NAME is not set, but other {prefix}_ settings are.", "Set it, or unset them.")
        return cls(f"{prefix}_HOST and the other {prefix}_ settings", url_of(**given))

    @property
    def is_postgres(self) -> bool:
        return self.url.startswith("postgresql://")

    def parameters(self) -> dict[str, str]:
        """For libpq."""
        if not self.is_postgres:
            raise _malformed(self.setting)
        try:
            return parse_dsn(_FOR_OTHER_CLIENTS.sub("", self.url).rstrip("?&"))
        except ProgrammingError as error:  # its message may quote the password
            unknown = re.search(r'invalid URI query parameter: "([\w.-]+)"', str(error))
            raise (_unknown_parameter(self.setting, unknown[1]) if unknown else _malformed(self.setting)) from None

    def public_url(self) -> str:
        return url_of(
            **{"dbname": ""} | {key: value for key, value in self.parameters().items() if "password" not in key}
        )


def setting_name(connection: str) -> str:
    return f"{connection.upper()}_URL"


def url_of(dbname: str, **others: str) -> str:
    return f"postgresql:///{quote(dbname, safe='')}?{urlencode(others, quote_via=quote, safe='/')}".rstrip("?")


def _escaped(setting: str, url: str) -> str:
    found = _URL.fullmatch(url)
    if not found:
        raise _malformed(setting)
    scheme = "postgresql" if found["scheme"].partition("+")[0] in ("postgres", "postgresql") else found["scheme"]
    login = ":".join(quote(unquote(part), safe="") for part in found.group("user", "password") if part is not None)
    return f"{scheme}://{login}{'@' if login else ''}{found['rest']}"


def _malformed(setting: str) -> UsageError:
    return UsageError(f"{setting} is not a PostgreSQL URL.", "Write it like postgresql://user@host:5432/name.")


def _unknown_parameter(setting: str, name: str) -> UsageError:
    way_on = "For TLS, write sslmode=require or sslmode=verify-full." if "ssl" in name.lower() else "Take it out."
    return UsageError(f"{setting} has the parameter {name}, which PostgreSQL does not know.", way_on)
