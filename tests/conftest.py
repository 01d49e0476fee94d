import os
import re

import pytest
from hypothesis import HealthCheck, Phase, settings

from support.clickhouse import clickhouse_server  # noqa: F401
from support.mariadb import mariadb, mariadb_server  # noqa: F401
from support.postgres import Server
from support.project import Folder
from support.s3 import bucket, minio  # noqa: F401
from support.web import WebServer

# Each example is a whole run, so shrinking a failure would take many minutes.
settings.register_profile(
    "seeded",
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SETTINGS = re.compile(r".*_URL|(LOCAL_)?DB_.*|PG.*|AWS_.*|DASK_.*|PRODUCTS_CSV|NEWS_DELAY")
SLOW = re.compile(r"tests/(conformance|examples|project|test_packaging)|test_(clickhouse|cluster|random_|.*_servers)")


def pytest_collection_modifyitems(items):
    """With no paths, `run_tests.sh` leaves these out, so that it stays quick."""
    for item in items:
        if SLOW.search(item.nodeid):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def environment(tmp_path):
    """No test sees the settings of whoever runs it, or leaves any behind."""
    before = dict(os.environ)
    for name in filter(SETTINGS.fullmatch, before):
        if not name.startswith(("PIP_", "UV_")):
            del os.environ[name]
    os.environ["XDG_DATA_HOME"] = str(tmp_path / "user-data")
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="session")
def server():
    server = Server()
    yield server
    server.remove()


@pytest.fixture
def warehouse(server, environment):
    database = server.create_database()
    os.environ["WAREHOUSE_URL"] = database.url
    yield database
    database.drop()


@pytest.fixture
def source(server, environment):
    database = server.create_database()
    os.environ["SOURCE_URL"] = database.url
    yield database
    database.drop()


@pytest.fixture
def project(tmp_path, warehouse):
    return Folder(tmp_path / "project")


@pytest.fixture
def embedded_project(tmp_path):
    """With no WAREHOUSE_URL."""
    folder = Folder(tmp_path / "project")
    yield folder
    folder.cli("db", "stop")


@pytest.fixture
def web():
    server = WebServer()
    yield server
    server.close()
