import time

import pytest

from headrace import Website
from headrace.clients import retries
from support.web import WebServer


def parse(page):
    author = page.select_one(".by")
    return {
        "title": page.select_one("h1").get_text(),
        "author": author.get_text() if author else None,
        "body": " ".join(paragraph.get_text() for paragraph in page.select("p")),
    }


class Site:
    """A loopback site whose index `/news/N` shows three articles a page, newest first."""

    def __init__(self, web):
        self.web, self.routes, self.url = web, web.routes, web.url
        self.links = []
        for number in range(1, 10):
            self.routes[f"/news/{number}"] = self.index_page

    def index_page(self, request):
        end = 3 * int(request.path.rpartition("/")[2])
        return "".join(f'<h2><a href="{link}">read</a></h2>' for link in self.links[end - 3 : end])

    def publish(self, *names, page=None):
        for name in names:
            self.links.insert(0, f"/{name}")
            self.routes[f"/{name}"] = self.article(name) if page is None else page

    @staticmethod
    def article(title, text="text"):
        return f"<h1>{title}</h1><i class=by>desk</i><p>{text}</p>"

    def source(self, index=None, **options):
        defaults = {"links": "h2 a", "expect": "h1", "parse": parse, "delay": 0}
        return Website(index or self.url + "/news/{page}", **defaults | options)

    def asked(self):
        """The paths that were asked for since the last call."""
        paths = self.web.paths
        self.web.requests.clear()
        return paths

    def asked_articles(self):
        return sorted(path for path in self.asked() if path != "/robots.txt" and not path.startswith("/news/"))


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES_SECONDS", (0.01, 0.02))


@pytest.fixture
def site(web):
    return Site(web)


@pytest.fixture
def other():
    """A second loopback server, as a host that was not declared."""
    server = WebServer()
    yield server
    server.close()


@pytest.fixture
def titles(warehouse):
    return lambda: sorted(warehouse.column("SELECT title FROM t"))


@pytest.fixture
def rejects(warehouse):
    """The reason for each rejected link, by the last part of its address."""
    return lambda: {part.rpartition("/")[2]: reason for part, _, reason, _ in warehouse.rejects()}


@pytest.fixture
def later(monkeypatch):
    """Moves the wall clock on by some seconds."""

    def move(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return move
