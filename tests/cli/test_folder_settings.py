"""Outside any project, which `.env` counts."""

import os

import pytest

from headrace.cli.workspace import Workspace
from headrace.clients.postgres.address import Address
from headrace.errors import UsageError
from support.postgres import PASSWORD


def test_the_commands_use_the_warehouse_of_the_folder_s_env_and_say_so(project, warehouse):
    project.write(".env", f"WAREHOUSE_URL={os.environ.pop('WAREHOUSE_URL')}\n")
    project.write("f.csv", "id\n1\n")
    told = f"Warehouse: {warehouse.name} on 127.0.0.1:{warehouse.server.port}\n"
    for command in ("load f.csv --into t", "status", "rejects t", "report"):
        result = project.cli(*command.split())
        assert (result.returncode, result.stderr.startswith(told)) == (0, True)
        assert PASSWORD not in result.stdout + result.stderr
    assert warehouse.texts("t") == [("1",)]
    assert project.cli("sql", "SELECT id FROM t").stdout == "id\n1\n"
    assert warehouse.name in project.cli("db", "url").stdout


@pytest.fixture
def folder(tmp_path, monkeypatch):
    own = tmp_path / "user-data/headrace"
    own.mkdir(parents=True)
    (own / ".env").write_text("WAREHOUSE_URL=postgresql://me@home/own\nLOCAL_DB_PASSWORD=mine\nAWS_PROFILE=mine\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("content", "parameters"),
    [
        (b"\xef\xbb\xbfexport WAREHOUSE_URL = 'postgresql://here/shop'", {"host": "here", "dbname": "shop"}),
        (b"LOCAL_DB_HOST=here\nLOCAL_DB_NAME=shop\n", {"host": "here", "dbname": "shop"}),
        (b"AWS_PROFILE=app\nnot a setting \xe9\nDATA_WAREHOUSE_URL=x\nLOCAL_DB_HOST=app\n", None),
        (b"AWS_PROFILE=app\n# WAREHOUSE_URL=postgresql://here/shop\nWAREHOUSE_URL=''\n", None),
    ],
)
def test_it_goes_before_the_users_own_env_only_if_it_names_a_warehouse(folder, content, parameters):
    (folder / ".env").write_bytes(content)
    _ = Workspace().project
    assert Address.of("warehouse").parameters() == (parameters or {"user": "me", "host": "home", "dbname": "own"})
    assert os.environ["AWS_PROFILE"] == "mine"


def test_one_that_names_a_warehouse_must_be_well_formed(folder):
    (folder / ".env").write_text("WAREHOUSE_URL: postgresql://here/shop\n")
    with pytest.raises(UsageError, match="Line 1 of"):
        _ = Workspace().project


def test_the_embedded_warehouse_is_named_by_its_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Workspace().print_warehouse()
    assert capsys.readouterr().err == f"Warehouse: your own, embedded in {tmp_path}/user-data/headrace\n"
