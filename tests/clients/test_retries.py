"""Which faults of the user's own requests are tried again."""

import ssl
from urllib.error import URLError
from urllib.request import urlopen

import pytest
import requests
import urllib3

from headrace.contracts.functions import user_code
from headrace.errors import HeadraceError, TransientError
from support.web import Response


def is_retried(function):
    with pytest.raises(HeadraceError) as caught, user_code("fetch"):
        function()
    return isinstance(caught.value, TransientError)


def by_urllib(url):
    with urlopen(url) as response:
        return response.read()


def by_requests(url):
    requests.get(url, timeout=10).raise_for_status()


@pytest.mark.parametrize("fetch", [by_urllib, by_requests])
@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Response("[1,", headers={"Content-Length": 99}), True),
        (Response("3\r\n[1,\r\n", headers={"Transfer-Encoding": "chunked"}), True),
        *((Response(status=status), True) for status in (408, 429, 503)),
        *((Response(status=status), False) for status in (401, 403, 404)),
    ],
)
def test_a_cut_body_or_a_busy_server_is_retried_and_a_refusal_is_not(web, fetch, answer, expected):
    web.routes["/"] = answer
    assert is_retried(lambda: fetch(web.url)) is expected


def test_a_body_that_urllib3_finds_cut_is_retried(web):
    web.routes["/"] = Response("[1,", headers={"Content-Length": 99})
    assert is_retried(lambda: urllib3.request("GET", web.url, retries=False))


@pytest.mark.parametrize("fetch", [by_urllib, by_requests])
def test_a_server_that_is_down_is_retried_and_a_wrong_url_is_not(web, fetch):
    web.close()
    assert (is_retried(lambda: fetch(web.url)), is_retried(lambda: fetch("htp://127.0.0.1"))) == (True, False)


@pytest.mark.parametrize("wrapper", [URLError, requests.exceptions.SSLError])
def test_a_bad_certificate_is_not_retried(wrapper):
    def fetch():
        cause = ssl.SSLCertVerificationError("self-signed certificate")
        raise wrapper(cause) from cause

    assert not is_retried(fetch)
