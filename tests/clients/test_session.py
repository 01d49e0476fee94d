"""`headrace.session`, which shares its policy with files and websites."""

import io
import socket
import time
from email.utils import formatdate

import pytest
import requests

import headrace
from headrace import HeadraceError, TransientError
from headrace.clients import retries
from support.web import Response


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES_SECONDS", (0, 0))


def answering(web, *responses):
    waiting = list(responses)
    web.routes["/s3cret?token=s3cret"] = lambda request: waiting.pop(0)
    return web.url + "/s3cret?token=s3cret"


@pytest.mark.parametrize("failure", [Response(status=503), Response("cut", headers={"Content-Length": 9})])
def test_one_failed_request_is_repeated(web, failure):
    session = headrace.session(headers={"X-Key": "k"})
    assert session.get(answering(web, failure, failure, "[1]")).json() == [1]
    assert [request.headers["X-Key"] for request in web.requests] == ["k"] * 3


@pytest.mark.parametrize(
    ("method", "response", "kind", "tries"),
    [
        ("GET", Response(status=401), HeadraceError, 1),
        ("GET", Response(status=500), TransientError, 3),
        ("GET", Response(status=429, headers={"Retry-After": 3600}), TransientError, 1),
        ("POST", Response(status=500), TransientError, 1),
        ("POST", Response(status=429), TransientError, 3),
    ],
)
def test_a_bad_status_raises_with_no_secret(web, method, response, kind, tries):
    with pytest.raises(HeadraceError, match=f"^127.0.0.1: the server answered {response.status}") as raised:
        headrace.session().request(method, answering(web, *[response] * 3))
    assert isinstance(raised.value, TransientError) == (kind is TransientError)
    assert ("s3cret" in str(raised.value), len(web.requests)) == (False, tries)


def test_a_silent_server_is_given_up(monkeypatch):
    monkeypatch.setattr(retries, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TransientError, match="silent"):
        headrace.session().get(f"http://127.0.0.1:{silent.getsockname()[1]}/")


def test_the_pause_is_at_least_what_the_server_asks_for():
    failure, pauses = retries.RequestFailed("Busy."), []
    failure.retry_after = retries.retry_after({"Retry-After": "7"})

    def request():
        if len(pauses) < 2:
            raise failure
        return "answer"

    assert (retries.with_retries(request, pauses.append), pauses) == ("answer", [7, 7])
    assert retries.retry_after({"Retry-After": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(100, abs=5)
    assert retries.retry_after({"Retry-After": "soon"}) == 0


@pytest.mark.parametrize("body", [{"files": {"file": io.BytesIO(b"rows")}}, {"data": iter([b"rows"])}])
def test_a_body_that_was_used_up_is_not_sent_again(monkeypatch, body):
    sent, busy = [], requests.Response()
    busy.status_code, busy.raw = 429, io.BytesIO()
    session = headrace.session()
    monkeypatch.setattr(session, "send", lambda request, **_: sent.append(request) or busy)
    with pytest.raises(TransientError, match="429"):
        session.post("http://127.0.0.1/", **body)
    assert len(sent) == 1


def test_the_callers_token_wins_over_netrc(web, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ann password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    headrace.session(headers={"Authorization": "Bearer t"}).get(answering(web, "[]"))
    assert web.requests[0].headers["Authorization"] == "Bearer t"
