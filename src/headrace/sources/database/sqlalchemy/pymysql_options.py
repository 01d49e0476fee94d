"""PyMySQL's arguments for a URL. Managed servers give out URLs with other clients' TLS options, which are
translated.
"""

import re
import ssl
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from headrace.errors import UsageError, nearest

_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
"""Each is stricter than the one before."""

_YES, _NO = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
_LIBPQ_MODES = dict(zip(("disable", "prefer", "require", "verifyca", "verifyfull"), _MODES, strict=True))


def _switch(on: str | None, off: str | None = None) -> dict[str, str | None]:
    return {**dict.fromkeys(_YES, on), **dict.fromkeys(_NO, off)}


# The mode that each value of each option asks for. Both are in lower case, without - and _.
_DEMANDS: dict[str, dict[str, Any]] = {
    "sslmode": {mode.lower().replace("_", ""): mode for mode in _MODES} | _LIBPQ_MODES,
    "ssl": _switch("REQUIRED", "DISABLED") | {'{"rejectunauthorized":true}': "VERIFY_IDENTITY"},
    "usessl": _switch("REQUIRED", "DISABLED"),
    "requiressl": _switch("REQUIRED"),
    "tls": _switch("VERIFY_IDENTITY", "DISABLED") | {"skipverify": "REQUIRED", "preferred": "PREFERRED"},
    "sslaccept": {"strict": "VERIFY_IDENTITY", "acceptinvalidcerts": "REQUIRED"},
    "ssldisabled": _switch("DISABLED"),
    "sslverifycert": _switch("VERIFY_CA", "REQUIRED"),
    "sslverifyidentity": _switch("VERIFY_IDENTITY", "REQUIRED"),
    "sslcheckhostname": _switch("VERIFY_IDENTITY", "REQUIRED"),
}
_FILES = ("sslca", "sslcapath", "sslcert", "sslkey")
_TLS_OPTIONS = (*_DEMANDS, *_FILES, "sslkeypassword", "sslcipher")


def pymysql_options(url: URL, setting: str, root: Path) -> tuple[URL, dict[str, Any]]:
    """The URL without its TLS options, and the driver's arguments, which include `ssl` if TLS is required."""
    from pymysql.constants import FIELD_TYPE
    from pymysql.converters import conversions

    names = [name for name in url.query if _plain(name) in _TLS_OPTIONS]
    given = [(name, value) for name in names for value in url.normalized_query[name]]
    options = {_plain(name): value for name, value in given}
    mode = _mode(given, setting)
    # Dates stay text, so that a column with 0000-00-00 in it has values of one kind.
    dates = (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME)
    arguments: dict[str, Any] = {"conv": {key: value for key, value in conversions.items() if key not in dates}}
    if url.password:
        arguments["password"] = url.password.encode()  # the driver would encode it as Latin-1
    if mode == "DISABLED":
        arguments["ssl_disabled"] = True
    elif mode != "PREFERRED":
        arguments["ssl"] = _context(mode, options, setting, root)
    return url.difference_update_query(names), arguments


def _plain(word: str) -> str:
    return re.sub(r"[-_ ]", "", word.lower())


def _mode(given: list[tuple[str, str]], setting: str) -> str:
    """The strictest TLS mode that any option asks for. Naming a CA implies verifying the certificate."""
    modes, options = set(), {_plain(name) for name, _ in given}
    for name, value in given:
        if demands := _DEMANDS.get(_plain(name)):
            if _plain(value) not in demands:
                valid = _MODES if _plain(name) == "sslmode" else demands
                raise UsageError(f"{name} in {setting} cannot be {value!r}.", nearest(value, valid))
            modes.add(demands[_plain(value)])
    if options & {"sslca", "sslcapath"} and "DISABLED" not in modes:
        spares_name = options & {"sslmode", "sslcheckhostname", "sslverifyidentity", "sslverifycert"}
        modes.add("VERIFY_CA" if spares_name else "VERIFY_IDENTITY")
    if options - _DEMANDS.keys() and "DISABLED" not in modes:
        modes.add("REQUIRED")
    return max(filter(None, modes), key=_MODES.index, default="PREFERRED")


def _context(mode: str, options: dict[str, str], setting: str, root: Path) -> ssl.SSLContext:
    files = {name: root / Path(options[name]).expanduser() for name in _FILES if name in options}
    for path in files.values():
        if not path.exists():
            raise UsageError(f"There is no file {path}, which {setting} names.", "Fix the path.")
    try:
        context = ssl.create_default_context(cafile=files.get("sslca"), capath=files.get("sslcapath"))
        if "sslcert" in files:
            context.load_cert_chain(files["sslcert"], files.get("sslkey"), options.get("sslkeypassword", ""))
        if "sslcipher" in options:
            context.set_ciphers(options["sslcipher"])
    except OSError as error:
        raise UsageError(
            f"The TLS options in {setting} cannot be used: {error}.", "Give certificates and keys as PEM files."
        ) from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # MySQL's self-generated certificates would fail
    context.check_hostname = mode == "VERIFY_IDENTITY"
    if mode == "REQUIRED":
        context.verify_mode = ssl.CERT_NONE
    return context
