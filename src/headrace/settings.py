"""Settings come from the environment, then from the project's `.env`. Their secrets are kept out of all output."""

import inspect
import os
import re
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, replace
from hashlib import sha256
from io import StringIO
from pathlib import Path
from urllib.parse import unquote

from headrace.declarations import Declaration
from headrace.errors import HeadraceError, UsageError

_URL_PASSWORD = re.compile(r"(\w://[^\s:/@]*:)(\S+)(@)")
_NAMED_SECRET = re.compile(r"(?i)((?:password|passwd|secret|token|signature|api_?key|[?&]key|[?&]sig)=)([^\s&'\")]+)")
_SECRET_SETTING = re.compile(r"(?i)PASSWORD|SECRET|TOKEN|_KEY$|^ALERT_URL$|^HEARTBEAT_URL$")

_noted: ContextVar[set[str] | None] = ContextVar("noted", default=None)
sent_settings: ContextVar[Mapping[str, str | None] | None] = ContextVar("sent_settings", default=None)
"""On a cluster's worker, the values that the run has sent. It sends only those that a function asks for."""
read_on_import: defaultdict[str, set[str]] = defaultdict(set)
"""By module, the names of the settings that it read while it was being imported."""


@dataclass(frozen=True)
class Setting(Declaration):
    """A value that is looked up when the pipeline runs.

    While it is unset, `default` is used. A source's `sample` is used only with the embedded warehouse.

        source = Files(Setting("PRODUCTS_CSV", sample="data/sample/products.csv"))
    """

    name: str
    _: KW_ONLY
    default: str | None = None
    sample: str | None = None
    below: str = ""

    @property
    def is_set(self) -> bool:
        return bool(_read(self.name)) or self.default is not None

    def get(self) -> str:
        """The value. Fails, naming the setting, when it has none."""
        value = _read(self.name) or self.default
        if value is None:
            raise not_set(self.name)
        return f"{value.rstrip('/')}/{self.below}" if self.below else value

    def __truediv__(self, path: str) -> "Setting":
        """A path inside the folder, or under the URL, that this setting names."""
        sample = self.sample and f"{self.sample.rstrip('/')}/{path}"
        return replace(self, sample=sample, below=f"{self.below}/{path}".lstrip("/"))


class SettingWanted(BaseException):
    """A function on a worker needs a setting that was not sent. Not an Exception, so that it cannot swallow this."""


def _read(name: str) -> str | None:
    sent = sent_settings.get()
    if sent is not None and name not in sent:
        raise SettingWanted(name)
    if (noted := _noted.get()) is not None:
        noted.add(name)
    else:
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            module = frame.f_globals.get("__name__", "")
            if module.startswith("headrace.") and module != __name__:
                break
            if frame.f_code.co_name == "<module>":
                read_on_import[module].add(name)
                break
    return (sent or {}).get(name) or os.environ.get(name)


@contextmanager
def noting_settings(names: set[str]) -> Iterator[None]:
    """Add to `names` the settings that are read in the block."""
    token = _noted.set(names)
    try:
        yield
    finally:
        _noted.reset(token)


def setting_digests(names: Iterable[str]) -> dict[str, str]:
    """What is stored in place of each setting's value."""
    return {name: sha256(os.fsencode(f"{name}={os.environ.get(name, '')}")).hexdigest() for name in sorted(names)}


def not_set(name: str, why: str = "") -> HeadraceError:
    return HeadraceError(f"{name} is not set{why}.", "Set it in .env or in the environment.")


def load_env(folder: Path) -> None:
    """Add the settings in the folder's `.env` that the environment does not have."""
    path = folder / ".env"
    if not path.is_file():
        return
    from dotenv import load_dotenv
    from dotenv.parser import parse_stream

    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8.", "Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Let this user read it.") from None
    # dotenv would skip such a line, and without its WAREHOUSE_URL the rows would go to the embedded warehouse.
    for binding in parse_stream(StringIO(text)):
        written, line = binding.original
        if binding.error or "\0" in written or (binding.key and (binding.value is None or ":" in binding.key)):
            line += written[: -len(written.lstrip())].count("\n")  # it starts at the blank lines before it
            raise UsageError(f"Line {line} of {path} is not a setting.", "Write NAME=value, and close any quotes.")
    load_dotenv(stream=StringIO(text), interpolate=False)  # a password may hold "${"


@contextmanager
def project_settings(folder: Path) -> Iterator[None]:
    """As `load_env`, but only for the block."""
    before = set(os.environ)
    load_env(folder)
    added = os.environ.keys() - before
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def redact(text: str) -> str:
    """`text` without passwords: those in URLs, and the values of settings that look secret."""
    secrets = set()
    for name, value in os.environ.items():
        if _SECRET_SETTING.search(name):
            secrets.add(value)
        elif found := _URL_PASSWORD.search(value):
            secrets |= {found[2], unquote(found[2])}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= 4 and secret in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return _NAMED_SECRET.sub(r"\1***", _URL_PASSWORD.sub(r"\1***\3", text))
