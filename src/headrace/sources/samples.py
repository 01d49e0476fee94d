"""A sample stands in for a source while its setting is unset."""

from headrace.settings import Setting, not_set
from headrace.warehouse.access import is_embedded


def resolve(value: str | Setting) -> tuple[str, str]:
    """A source's location and, if that is its sample, the name of the unset setting."""
    if not isinstance(value, Setting):
        return value, ""
    if value.is_set or value.sample is None:
        return value.get(), ""
    allow_sample(value.name)
    return value.sample, value.name


def allow_sample(setting: str) -> None:
    if not is_embedded():
        raise not_set(setting, ", and samples never reach a configured warehouse")
