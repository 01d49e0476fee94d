"""A folder that answers requests as a site would, so that a sample takes the same path as the real thing."""

from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from urllib3 import HTTPResponse

from headrace.errors import HeadraceError

SAMPLE_URL = "https://sample.invalid/"


class SampleSite(HTTPAdapter):
    """`/` is `index.html`, and `/a/b` is the file `a/b` or `a/b.html`. Nothing reaches the network."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        if not folder.is_dir():
            raise HeadraceError(f"The sample {folder} is not a folder.", "Restore it, or set the site's address.")
        self._folder = folder.resolve()

    def send(self, request: PreparedRequest, *arguments: Any, **options: Any) -> Response:
        address = urlsplit(request.url or "")
        name = unquote(address.path).strip("/") or "index"
        paths = [(self._folder / each).resolve() for each in (name, f"{name}.html") if not address.query]
        found = next((path for path in paths if path.is_relative_to(self._folder) and path.is_file()), None)
        body = BytesIO(found.read_bytes() if found else b"")
        return self.build_response(request, HTTPResponse(body, status=200 if found else 404, preload_content=False))
