"""`headrace.session`: Headrace's own HTTP client, for the user's functions."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import requests


def session(*, headers: Mapping[str, str] | None = None) -> "requests.Session":
    """A `requests.Session` that has a timeout, tries a failed request again, and raises on a bad status.

    page = headrace.session(headers={"Authorization": f"Bearer {token}"}).get(url).json()
    """
    from headrace.clients.http import RetryingSession

    made = RetryingSession()
    made.headers.update(headers or {})
    return made
