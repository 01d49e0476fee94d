"""This Headrace as a wheel, for a new project to install.

The name is not on PyPI, and the file or repository that it was installed from may be gone by the time of the first run.
"""

import csv
import io
from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib.metadata import distribution
from zipfile import ZIP_DEFLATED, ZipFile

from headrace.cli.template import IN_WHEEL, PACKAGE, files_in, project_files


def own_wheel() -> tuple[str, bytes]:
    """The wheel's file name and content."""
    installed = distribution("headrace")
    stem = f"headrace-{installed.version}"
    paths = {f"headrace/{path.relative_to(PACKAGE)}": path for path in files_in(PACKAGE)}
    paths |= {f"headrace/{IN_WHEEL.name}/{name}": path for name, path in project_files().items()}
    files = {name: path.read_bytes() for name, path in paths.items()}
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    record = f"{stem}.dist-info/RECORD"
    files[record] = _record(files, record)
    wheel = io.BytesIO()
    with ZipFile(wheel, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return f"{stem}-py3-none-any.whl", wheel.getvalue()


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for name, content in files.items():
        digest = urlsafe_b64encode(sha256(content).digest()).rstrip(b"=").decode()
        writer.writerow([name, f"sha256={digest}", len(content)])
    writer.writerow([own_name, "", ""])
    return text.getvalue().encode()
