"""Headrace's own schema, and the settings that lead to it."""

import os

import pytest

from headrace import Files
from headrace.clients.postgres.address import Address
from headrace.warehouse import migrations, runs

FILE = Files("t.csv")


def test_a_later_format_is_reached_by_migration_and_an_older_engine_refuses_it(project, warehouse, monkeypatch):
    project.write("t.csv", "id\n1\n")
    project.load(FILE)
    with monkeypatch.context() as later:
        later.setattr(migrations, "STEPS", [*migrations.STEPS, "ALTER TABLE headrace.parts ADD extra int"])
        assert project.load(FILE).state == "unchanged"
    assert "extra" in warehouse.types("headrace.parts")
    assert project.run(FILE).way_on == "Upgrade Headrace."


def test_history_is_bounded_and_idle_runs_leave_none(project, warehouse, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_LOADS", 2)
    monkeypatch.setattr(runs, "KEPT_FAILURES", 1)
    for number in range(4):
        project.run(Files("absent.csv"))
        project.write("t.csv", f"id\n{number}\n")
        project.load(FILE)
        project.load(FILE)
    assert warehouse.rows("SELECT changed, count(*) FROM headrace.runs GROUP BY 1 ORDER BY 1") == [
        (False, 1),
        (True, 2),
    ]


def test_an_owner_who_is_no_superuser_is_enough_and_others_may_edit_the_table(project, warehouse):
    owner, editor = warehouse.name, warehouse.name + "_editor"
    warehouse.execute(f"CREATE ROLE {owner} LOGIN; CREATE ROLE {editor}")
    os.environ["WAREHOUSE_URL"] = warehouse.server.url(warehouse.name, user=owner)
    project.write("t.csv", "id\n1\n")
    assert "Grant this user CREATE" in project.run(FILE).way_on
    warehouse.execute(f"ALTER DATABASE {warehouse.name} OWNER TO {owner}")
    project.load(FILE)
    warehouse.execute(f"GRANT DELETE ON t TO {editor}; SET ROLE {editor}; DELETE FROM t")
    assert project.load(FILE).added == 1


@pytest.mark.parametrize(
    ("settings", "password"),
    [
        ({"SOURCE_URL": "postgres://ann:p@ss:w/rd#?@db:6543/shop"}, "p@ss:w/rd#?"),
        ({"SOURCE_URL": "postgresql+psycopg2://ann:p%40ss@db:6543/shop"}, "p@ss"),
        ({"SOURCE_URL": "postgresql://db:6543/shop?user=ann&password=a@b"}, "a@b"),
        (
            {"DB_NAME": "shop", "DB_USER": "ann", "DB_PASSWORD": "a%40 &b", "DB_HOST": "db", "DB_PORT": "6543"},
            "a%40 &b",
        ),
    ],
)
def test_addresses(settings, password):
    os.environ.update(settings)
    address = Address.of("source")
    assert address.parameters() == {"user": "ann", "password": password, "host": "db", "port": "6543", "dbname": "shop"}
    assert password not in address.public_url() + repr(address)


def test_the_environment_wins_over_the_projects_env_file(project, warehouse):
    project.declare("class T(Pipeline):\n    source, into = Files(Setting('INPUT')), Table('t')\n")
    project.write(".env", "INPUT=t.csv\nWAREHOUSE_URL=postgresql://127.0.0.1:1/none\n")
    folder = project.write("deep/er/x", "").parent
    project.write("t.csv", "id\n1\n")
    assert project.cli("run", cwd=folder).returncode == 0
    assert project.cli("run", env={"WAREHOUSE_URL": "mysql://x"}).returncode == 2
