import gzip
import socket
import zlib

import pytest

from headrace import Files, Table
from headrace.clients import retries
from support.web import Response

CSV = b"id\n1\n2\n"
ROWS = [("1",), ("2",)]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES_SECONDS", (0, 0))


def downloads(project):
    return list((project.root / "data/downloads").glob("*/*"))


@pytest.mark.parametrize(
    ("validator", "condition", "value"),
    [("ETag", "If-None-Match", 'W/"a, b"'), ("Last-Modified", "If-Modified-Since", "Mon, 01 Jan 2024 00:00:00 GMT")],
)
def test_an_unchanged_file_is_not_downloaded_again(project, warehouse, web, validator, condition, value):
    web.routes["/f.csv"] = lambda request: (
        Response(status=304) if request.headers.get(condition) == value else Response(CSV, headers={validator: value})
    )
    source = Files(web.url + "/f.csv")
    project.load(source)
    assert project.load(source).state == "unchanged"
    assert [request.headers.get(condition) for request in web.requests] == [None, value]
    assert project.load(source, force=True).read == 2
    web.routes["/f.csv"] = "id\n3\n"
    project.load(source)
    assert (warehouse.texts("t"), downloads(project)) == ([("3",)], [])


def test_without_validators_the_content_decides(project, web):
    stamps = iter(range(9))
    web.routes["/f"] = lambda _: Response(gzip.compress(CSV, mtime=next(stamps)), headers={"Content-Encoding": "gzip"})
    assert [project.load(Files(web.url + "/f")).read for _ in range(2)] == [2, 0]


def test_a_redirect_is_followed_and_deflate_is_undone(project, warehouse, web):
    web.routes["/a"] = Response(status=302, headers={"Location": "/b"})
    web.routes["/b"] = Response(zlib.compress(CSV), headers={"Content-Encoding": "deflate"})
    project.load(Files(web.url + "/a"))
    assert warehouse.texts("t") == ROWS


def test_a_fault_that_passes_is_retried(project, warehouse, web):
    answers = iter([Response(status=503), Response(CSV[:4], headers={"Content-Length": 99}), CSV])
    web.routes["/f"] = lambda _: next(answers)
    project.load(Files(web.url + "/f"))
    assert warehouse.texts("t") == ROWS


@pytest.mark.parametrize(
    ("answer", "message", "requests"),
    [
        (Response(status=503), "the server answered 503 Service Unavailable.", 3),
        (Response(status=429, headers={"Retry-After": 3600}), "the server answered 429", 1),
        (Response(status=404), "the server answered 404 Not Found.", 1),
        (Response(CSV, status=206), "the server answered 206", 1),
        (Response(CSV, headers={"Content-Length": 99}), "the download was cut short.", 3),
        (Response(b"5\r\nid\n1\n\r\n", headers={"Transfer-Encoding": "chunked"}), "the download was cut short.", 3),
        (Response(gzip.compress(CSV)[:-8], headers={"Content-Encoding": "gzip"}), "it is cut short", 1),
        (Response(status=302, headers={"Location": "/f"}), "redirects without end", 31),
        (Response("<html><title>Sign in</title>"), "a web page ('Sign in')", 1),
    ],
)
def test_a_failed_download_loads_nothing_and_says_why(project, web, answer, message, requests):
    web.routes["/f"] = answer
    outcome = project.run(Files(web.url + "/f"))
    assert outcome.error.startswith(f"{web.url}/f: ")
    assert message in outcome.error
    assert (outcome.changed, len(web.requests), downloads(project)) == (False, requests, [])


def test_a_silent_server_is_given_up(project, monkeypatch):
    monkeypatch.setattr(retries, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "silent for too long" in project.run(Files(f"http://127.0.0.1:{silent.getsockname()[1]}/f")).error


def test_no_secret_is_kept_and_each_query_is_another_file(project, warehouse, web):
    url = web.url.replace("//", "//ann:hunter22@") + "/f?day={}&code=s3cr3t"
    for day in (1, 2):
        web.routes[f"/f?day={day}&code=s3cr3t"] = f"id,n\n{day},a\nragged\n"
        outcome = project.load(Files(url.format(day)), Table("t", mode="append"))
    assert warehouse.texts("t") == [("1", "a"), ("2", "a")]
    assert web.requests[0].headers["Authorization"].startswith("Basic ")
    failed = project.run(Files(url.format(3)), Table("t", mode="append"))
    tables = warehouse.column("SELECT tablename FROM pg_tables WHERE schemaname = 'headrace'")
    kept = str([outcome, failed, *(warehouse.rows(f"SELECT * FROM headrace.{table}") for table in tables)])
    kept += "".join(str(path.read_bytes()) for path in project.root.rglob("*") if path.is_file())
    assert "404" in failed.error
    assert "hunter22" not in kept
    assert "s3cr3t" not in kept


def test_a_question_mark_is_no_wildcard():
    assert Files("https://files.example/f?x=*").default_mode() == "mirror"


def test_what_a_killed_run_left_is_removed(project, web):
    project.write("data/downloads/t/left", "x")
    web.routes["/f"] = CSV
    project.load(Files(web.url + "/f"))
    assert downloads(project) == []


def dated(body, day, *, tells_time=False):
    """Answers as servers do that have only a time: 304 unless the file is newer."""
    headers = {"Last-Modified": f"Mon, {day:02} Jan 2024 00:00:00 GMT"}
    return lambda request: (
        Response(status=304, headers=headers if tells_time else {})
        if request.headers.get("If-Modified-Since", "") >= headers["Last-Modified"]
        else Response(body, headers=headers)
    )


def test_a_redirect_to_an_older_file_gives_that_file(project, warehouse, web):
    web.routes |= {"/new": dated(CSV, 8), "/old": dated("id\n3\n", 1)}
    source = Files(web.url + "/latest")
    for target, rows in (("/new", ROWS), ("/old", [("3",)])):
        web.routes["/latest"] = Response(status=302, headers={"Location": target})
        project.load(source)
        assert warehouse.texts("t") == rows
    assert project.load(source).state == "unchanged"
    assert ["If-Modified-Since" in request.headers for request in web.requests] == [False] * 5 + [True]


@pytest.mark.parametrize("tells_time", [True, False])
def test_an_older_file_at_the_same_address_loads_if_its_time_shows_or_by_force(project, warehouse, web, tells_time):
    web.routes["/f"] = dated(CSV, 8)
    project.load(Files(web.url + "/f"))
    web.routes["/f"] = dated("id\n3\n", 1, tells_time=tells_time)
    project.load(Files(web.url + "/f"), force=not tells_time)
    assert warehouse.texts("t") == [("3",)]


def test_a_redirect_that_is_signed_anew_is_still_conditional(project, web):
    for signature in "ab":
        target = f"/f?X-Amz-Signature={signature}"
        web.routes["/latest"] = Response(status=302, headers={"Location": target})
        web.routes[target] = Response(CSV, headers={"ETag": '"1"'})
        project.load(Files(web.url + "/latest"))
    assert [request.headers.get("If-None-Match") for request in web.requests] == [None, None, None, '"1"']
