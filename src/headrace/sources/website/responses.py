"""The results of a request: a Document or a Refusal. Other failures raise TransientError."""

from typing import Literal, NamedTuple

Verdict = Literal["rejected", "denied", "skipped", "disallowed"]
"""`denied` is a 401 or 403, which may be aimed at the crawler. `skipped` and `disallowed` follow from rules."""


class Document(NamedTuple):
    url: str
    """The final URL, after redirects."""
    content_type: str
    etag: str
    last_modified: str
    body: bytes


class Refusal(Exception):
    """A failure that a retry would not fix. `reason` completes a sentence that starts with "it"."""

    def __init__(self, reason: str, verdict: Verdict = "rejected", status: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        self.verdict = verdict
        self.status = status


def too_large(limit: int) -> Refusal:
    return Refusal(f"is larger than max_bytes ({limit:,})")
