"""The page store: every link that was found, what became of it, and its pages, compressed."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from headrace.errors import HeadraceError
from headrace.sources.website.responses import Document, Verdict

_PAGES = """pages (link TEXT, number INTEGER, url TEXT, content_type TEXT, etag TEXT, last_modified TEXT, body BLOB,
    PRIMARY KEY (link, number))"""
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS links (
        url TEXT UNIQUE, found REAL, state TEXT, detail TEXT, target TEXT, asked REAL, due INTEGER, failures INTEGER,
        position INTEGER PRIMARY KEY
    );
    CREATE INDEX IF NOT EXISTS redirected ON links (target) WHERE target != '';
    CREATE TABLE IF NOT EXISTS {_PAGES};
    CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value TEXT);
"""


class Link(NamedTuple):
    url: str
    found: float
    """When the link was first seen on an index. 0 for a link that was restored from the ledger."""
    state: Literal["new", "kept"] | Verdict = "new"
    detail: str = ""
    """A hash of the kept pages, or else the reason why there are none."""
    target: str = ""
    """Where a kept link redirects to."""
    asked: float = 0
    due: bool = False
    """Whether to request it again, though it is not new."""
    failures: int = 0
    """The number of consecutive runs in which the request failed."""


class Store:
    """The SQLite store. `links` is ordered oldest first. Without `keeps_pages`, pages last for this run only."""

    def __init__(self, path: Path, *, keeps_pages: bool) -> None:
        self._db = sqlite3.connect(path)
        self._db.executescript(_SCHEMA)
        if not keeps_pages:
            with self._db:
                self._db.execute("UPDATE links SET state = 'new' WHERE state = 'kept'")
                had_pages = self._db.execute("DELETE FROM pages").rowcount
            if had_pages:
                self._db.execute("VACUUM")
            self._db.execute(f"CREATE TEMPORARY TABLE {_PAGES}")  # it shadows the persistent table
        rows = self._db.execute(f"SELECT {', '.join(Link._fields)} FROM links ORDER BY position")
        self.links = {row[0]: Link._make(row) for row in rows}

    def save(self, links: Iterable[Link], marks: Mapping[str, str] | None = None) -> None:
        """Upsert these links and the indexes' `marks`, in one transaction."""
        with self._db:
            self._write(list(links))
            self._db.executemany("INSERT OR REPLACE INTO marks VALUES (?, ?)", (marks or {}).items())

    def keep(self, link: Link, documents: Sequence[Document]) -> None:
        """Save a link with these pages, in place of those that it had."""
        rows = [(link.url, number, *each[:-1], zlib.compress(each.body)) for number, each in enumerate(documents)]
        with self._db:
            self._db.execute("DELETE FROM pages WHERE link = ?", [link.url])
            self._db.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            self._write([link])

    def documents(self, url: str) -> list[Document]:
        query = f"SELECT {', '.join(Document._fields)} FROM pages WHERE link = ? ORDER BY number"
        return [Document._make([*row[:-1], zlib.decompress(row[-1])]) for row in self._db.execute(query, [url])]

    def redirecting_to(self, url: str) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT url FROM links WHERE target = ? AND target != ''", [url])]

    def mark(self, name: str) -> str:
        row = self._db.execute("SELECT value FROM marks WHERE name = ?", [name]).fetchone()
        return row[0] if row else ""

    def close(self) -> None:
        self._db.close()

    def _write(self, links: Sequence[Link]) -> None:
        names, places = ", ".join(Link._fields), ", ".join(f"?{n}" for n, _ in enumerate(Link._fields, 1))
        self._db.executemany(
            f"INSERT INTO links ({names}) VALUES ({places}) ON CONFLICT (url) DO UPDATE SET ({names}) = ({places})",
            links,
        )
        self.links.update((link.url, link) for link in links)


@contextmanager
def store_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, zlib.error) as error:
        is_full = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
        raise HeadraceError(
            f"The page store {path} cannot be used: {error}.",
            "Free some disk space." if is_full else "If it is damaged, delete its folder. The table keeps its rows.",
        ) from None
