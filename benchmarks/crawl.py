"""A first crawl of a slow loopback site: Headrace with the delay lifted, against a plain requests loop.

    WAREHOUSE_URL=postgresql://... python benchmarks/crawl.py

Headrace's time is that of a whole process, with its start and the load. The loop only fetches and parses.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg2
import requests
from bs4 import BeautifulSoup

PAGES, ARTICLES_A_PAGE, LATENCY_SECONDS = 9, 20, 0.2
ARTICLES = PAGES * ARTICLES_A_PAGE

PIPELINE = """
from headrace import Pipeline, Table, Website, main

def parse(page):
    return dict(title=page.h1.get_text(), body="\\n\\n".join(p.get_text() for p in page.select("article p")))

class Crawl(Pipeline):
    name = {name!r}
    source = Website({index!r}, pages={pages}, links="h2 a", expect="h1", parse=parse, delay=0)
    into = Table({name!r})

main()
"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(LATENCY_SECONDS)
        kind, _, number = self.path[1:].partition("/")
        if kind == "index":
            html = "".join(f'<h2><a href="/article/{number}-{n}">Read</a></h2>' for n in range(ARTICLES_A_PAGE))
        elif kind == "article":
            html = f"<article><h1>Article {number}</h1>{('<p>' + 'Some words of text. ' * 20 + '</p>') * 20}</article>"
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(html)))
        self.end_headers()
        self.wfile.write(html.encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def slow_site() -> Iterator[str]:
    """Gives its address."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def time_headrace(site: str) -> float:
    """Seconds. It loads a new table in the warehouse at WAREHOUSE_URL, and drops it afterwards."""
    name = f"crawl_{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "etl_pipeline.py")
        script.write_text(PIPELINE.format(name=name, index=site + "/index/{page}", pages=PAGES))
        started = time.perf_counter()
        subprocess.run([sys.executable, script], check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
    with (
        closing(psycopg2.connect(os.environ["WAREHOUSE_URL"])) as connection,
        connection,
        connection.cursor() as cursor,
    ):
        cursor.execute(f"SELECT count(DISTINCT title) FROM {name}")
        assert cursor.fetchone() == (ARTICLES,)
        cursor.execute(f"DROP TABLE {name}")
    return seconds


def time_plain_loop(site: str) -> float:
    """Seconds."""
    started, rows = time.perf_counter(), []
    with requests.Session() as session:
        for number in range(1, PAGES + 1):
            for link in BeautifulSoup(session.get(f"{site}/index/{number}").text, "lxml").select("h2 a"):
                page = BeautifulSoup(session.get(f"{site}{link['href']}").text, "lxml")
                rows.append([element.get_text() for element in page.select("h1, article p")])
    assert len(rows) == ARTICLES
    return time.perf_counter() - started


if __name__ == "__main__":
    if "WAREHOUSE_URL" not in os.environ:
        sys.exit("Set WAREHOUSE_URL to a PostgreSQL database that the benchmark may load.")
    with slow_site() as address:
        ours, plain = time_headrace(address), time_plain_loop(address)
    print(f"{ARTICLES} articles: Headrace {ours:.1f} s, a plain loop {plain:.1f} s ({ours / plain:.0%})")
