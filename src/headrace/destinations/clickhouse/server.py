"""The server that CLICKHOUSE_URL names."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from headrace.clients.postgres.address import Address
from headrace.errors import UsageError

SETTING = "CLICKHOUSE_URL"

_TLS_SWITCHES = ("secure", "ssl")


@dataclass(frozen=True)
class Server:
    interface: str
    host: str
    port: int
    database: str
    user: str
    password: str = field(repr=False)
    options: dict[str, str] = field(repr=False)
    """The URL's other parameters: the client's options, and ClickHouse's settings."""

    @classmethod
    def configured(cls) -> "Server | None":
        try:
            if (address := Address.of("clickhouse")) is None:
                return None
            url = urlsplit(address.url)
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError
            port = url.port
        except (UsageError, ValueError):
            raise UsageError(
                f"{SETTING} is not the URL of ClickHouse's HTTP interface.",
                "Write it like http://user@host:8123/database, or with https and the port 8443.",
            ) from None
        options = dict(parse_qsl(url.query))
        switches = [options.pop(name, "0").lower() for name in _TLS_SWITCHES]
        is_secure = url.scheme == "https" or any(switch not in ("0", "false") for switch in switches)
        # Sent as a setting, the option would be refused only after the password had gone out unencrypted.
        if not is_secure and (demand := next((name for name in options if name.startswith(("ssl", "tls"))), None)):
            raise UsageError(f"{SETTING} cannot have the option {demand}.", "For TLS, begin the URL with https://.")
        return cls(
            "https" if is_secure else "http",
            url.hostname,
            port or (8443 if is_secure else 8123),
            options.pop("database", unquote(url.path.strip("/"))),
            options.pop("user", unquote(url.username or "")),
            options.pop("password", unquote(url.password or "")),
            options,
        )

    def login(self) -> dict[str, Any]:
        """The connection arguments for the client."""
        place = {"interface": self.interface, "host": self.host, "port": self.port, "database": self.database or None}
        return place | {"username": self.user or None, "password": self.password}

    def __str__(self) -> str:
        return f"ClickHouse at {self.host}:{self.port}"
