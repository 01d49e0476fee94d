"""The real ClickHouse engine behind a small HTTP front on loopback, in a process of its own.

It stands in for a server, which neither Debian nor conda-forge has in a version that the client speaks to.
"""

import base64
import os
import re
import subprocess
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

PASSWORD = "click@pw-8Vn"
# Every table with rows in it is as large as one that a real server refuses to drop.
_CONFIGURATION = """<clickhouse>
    <max_table_size_to_drop>1</max_table_size_to_drop><max_partition_size_to_drop>1</max_partition_size_to_drop>
</clickhouse>"""


class Front(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            status, headers, answer = 200, {}, self._answer(self._body())
        except Exception as error:  # noqa: BLE001 - it is the client's to see
            code = re.search(r"Code: (\d+)", str(error))
            status, headers, answer = (
                500,
                {"X-ClickHouse-Exception-Code": code[1] if code else "0"},
                str(error).encode(),
            )
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(answer)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        return b"".join(chunks) + self.rfile.readline().strip()

    def _answer(self, body):
        import chdb
        from clickhouse_connect.driver._backend.chdb_backend import CHDB_TRANSPORT_SETTINGS

        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"etl:{PASSWORD}".encode()).decode():
            raise PermissionError("Code: 516. DB::Exception: etl: Authentication failed. (AUTHENTICATION_FAILED)")
        options = dict(parse_qsl(urlsplit(self.path).query))
        query = f"{options.pop('query', '')}\n".encode() + body
        with chdb.connect(self.server.folder) as engine, tempfile.NamedTemporaryFile() as file:
            engine.query(f"USE `{options.get('database', 'default')}`")
            for name in options.keys() - CHDB_TRANSPORT_SETTINGS:
                engine.query(f"SET {name} = '{options[name]}'")
            if insert := re.match(rb"(?s)\s*(INSERT INTO [^\n]*) FORMAT (\w+)\n(.*)", query):
                Path(file.name).write_bytes(insert[3])
                query = insert[1] + f" FROM INFILE '{file.name}' FORMAT ".encode() + insert[2]
            format_ = re.search(rb"FORMAT (\w+)\s*$", query)
            return engine.query(query.decode(), format_[1].decode() if format_ else "TabSeparated").bytes()

    def log_message(self, *arguments):
        pass


class ClickHouse:
    """What a test sees of a ClickHouse, be it a project's own or the one that CLICKHOUSE_URL names."""

    def __init__(self, project):
        self._root = project.root

    def rows(self, statements):
        """Gives the rows of the last one."""
        from headrace.destinations.clickhouse.session import open_session
        from headrace.system.project import Project

        *first, last = statements.split("; ")
        with open_session(Project(self._root)) as session:
            for statement in first:
                session.run(statement)
            return [tuple(row) for row in session.rows(last)] if last.startswith("SELECT") else session.run(last)

    execute = rows

    def column(self, query):
        return [row[0] for row in self.rows(query)]

    def types(self, table="t"):
        """The data columns' types, in order."""
        own = "('_headrace_part', 'created_at')"
        return dict(self.rows(f"SELECT name, type FROM system.columns WHERE table = '{table}' AND name NOT IN {own}"))

    def texts(self, table="t"):
        """The data columns' values as ClickHouse spells them, sorted."""
        values = ", ".join(f"toString(`{name}`)" for name in self.types(table))
        return self.rows(f"SELECT {values} FROM {table} ORDER BY ALL")


@pytest.fixture
def clickhouse_server(tmp_path, environment):
    """Sets CLICKHOUSE_URL."""
    process = subprocess.Popen([sys.executable, __file__, tmp_path / "server"], stdout=subprocess.PIPE)
    os.environ["CLICKHOUSE_URL"] = f"http://etl:{PASSWORD}@127.0.0.1:{int(process.stdout.readline())}"
    yield
    process.kill()
    process.communicate()


def serve(folder):
    import chdb

    server = HTTPServer(("127.0.0.1", 0), Front)
    configuration = Path(f"{folder}.xml")
    configuration.write_text(_CONFIGURATION)
    server.folder = f"{folder}?config-file={configuration}"
    with chdb.connect(server.folder):  # keeps the engine up between requests
        print(server.server_port, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    serve(sys.argv[1])
