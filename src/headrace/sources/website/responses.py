"""What asking for an address can come to: a document, a refusal, or a TransientError."""

from typing import Literal, NamedTuple

Verdict = Literal["rejected", "denied", "skipped", "disallowed"]
"""`denied` is a 401 or 403, which may be aimed at the crawler. `skipped` and `disallowed` follow from rules."""


class Document(NamedTuple):
    url: str
    """After redirects."""
    content_type: str
    etag: str
    last_modified: str
    body: bytes


class Refusal(Exception):
    """Asking again now would not help. `reason` completes a sentence that starts with "it"."""

    def __init__(self, reason: str, verdict: Verdict = "rejected", status: int = 0) -> None:
        super().__init__(reason)
        self.reason = reason
        self.verdict = verdict
        self.status = status


def too_large(limit: int) -> Refusal:
    return Refusal(f"is larger than max_bytes ({limit:,})")
