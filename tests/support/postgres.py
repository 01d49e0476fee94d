"""A throwaway PostgreSQL server on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg2
import pytest

from headrace.warehouse.programs import find_programs
from support.pooler import Pooler

PASSWORD = "test-pw-7Qx"
UNUSUAL = {
    "TimeZone": "Asia/Kathmandu",
    "DateStyle": "SQL,DMY",
    "IntervalStyle": "sql_standard",
    "extra_float_digits": "-3",
    "bytea_output": "escape",
    "standard_conforming_strings": "off",
    "array_nulls": "off",
    "xmloption": "document",
    "quote_all_identifiers": "on",
    "default_transaction_isolation": "serializable",
    "enable_tidscan": "off",
    "statement_timeout": "2min",
}
# For the tests' own connections.
_USUAL = (
    "-c TimeZone=UTC -c DateStyle=ISO,MDY -c IntervalStyle=postgres -c extra_float_digits=1 -c bytea_output=hex"
    " -c standard_conforming_strings=on -c array_nulls=on -c xmloption=content -c quote_all_identifiers=off"
    r" -c default_transaction_isolation=read\ committed -c statement_timeout=0"
)
_SERVER_PORTS = {}
KIND = os.environ.get("HEADRACE_TEST_SERVER", "plain")
assert KIND in ("plain", "pooled", "unusual")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def direct(url):
    """The same database, past any pooler."""
    port = urlsplit(url).port
    return url.replace(f":{port}/", f":{_SERVER_PORTS.get(port, port)}/")


class Server:
    """HEADRACE_TEST_POSTGRES picks the major version, which is installed if the machine lacks it.

    HEADRACE_TEST_SERVER gives every server unusual settings, or a pooler that leaves nothing of a session.
    """

    def __init__(self, settings="fsync = off", standby_of=None, major=None):
        major = major or os.environ.get("HEADRACE_TEST_POSTGRES")
        self.programs = find_programs(int(major) if major else None)
        self.folder = Path(tempfile.mkdtemp(prefix="headrace-test-", dir="/tmp"))
        self.data = self.folder / "data"
        self.port = free_port()
        self.user = {}
        self._poolers = []
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        if standby_of:
            self._run(
                "pg_basebackup", "-d", direct(standby_of.url("postgres")), "-D", self.data, "-R", "-c", "fast", "-N"
            )
        else:
            self._run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "-N", self.data)
        if KIND == "unusual":
            settings = "".join(f"{name} = '{value}'\n" for name, value in UNUSUAL.items()) + settings
        with (self.data / "postgresql.conf").open("a") as configuration:
            configuration.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n{settings}\n"
            )
        self.start()
        self._public_port = self.pooler("server_reset_query_always = 1").port if KIND == "pooled" else self.port

    def pooler(self, settings=""):
        """A new one in front of this server, which ends with it."""
        self._poolers.append(pooler := Pooler(self, free_port(), settings))
        _SERVER_PORTS[pooler.port] = self.port
        return pooler

    def add_locale(self, name):
        """Make a locale such as ja_JP.UTF-8 known to this server."""
        language = name.partition(".")[0]
        if not Path("/usr/share/i18n/locales", language).exists():
            pytest.skip("the sources of locales are not installed")
        if not (self.folder / name).exists():
            subprocess.run(["localedef", "-i", language, "-f", "UTF-8", self.folder / name], check=True)

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        env = {"PATH": os.defpath, "LOCPATH": str(self.folder)}
        subprocess.run(command, cwd="/", env=env, stdout=subprocess.DEVNULL, check=True, **self.user)

    def start(self):
        self._run("pg_ctl", "-D", self.data, "-l", self.folder / "log", "-w", "start")

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "-D", self.data, "-m", mode, "-w", "stop")

    def restart(self, mode="immediate"):
        self.stop(mode)
        self.start()

    def remove(self):
        for pooler in self._poolers:
            pooler.stop()
            del _SERVER_PORTS[pooler.port]
        if (self.data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def url(self, database, user="postgres", pooler=None):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{pooler.port if pooler else self._public_port}/{database}"

    def create_database(self, options=""):
        name = f"t{uuid.uuid4().hex[:12]}"
        Db(self.url("postgres")).execute(f"CREATE DATABASE {name} {options}")
        return Db(self.url(name), self, name)


class Db:
    """Each call has a connection of its own, so a restart of the server does not matter."""

    def __init__(self, url, server=None, name=None):
        self.url, self.server, self.name = url, server, name

    def connect(self):
        return psycopg2.connect(direct(self.url), options=_USUAL)

    def execute(self, statement, parameters=None):
        connection = self.connect()
        try:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None
        finally:
            connection.close()

    rows = execute

    def column(self, query, parameters=None):
        return [row[0] for row in self.rows(query, parameters)]

    def value(self, query, parameters=None):
        return self.rows(query, parameters)[0][0]

    def types(self, table):
        """The data columns' types, in order."""
        return dict(
            self.rows(
                "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::regclass"
                " AND attnum > 0 AND NOT attisdropped AND attname NOT IN ('_part', 'created_at') ORDER BY attnum",
                [table],
            )
        )

    def texts(self, table, columns=None):
        """The data columns' values as PostgreSQL spells them, sorted."""
        values = ", ".join(f'"{name}"::text' for name in columns or self.types(table))
        return sorted(self.rows(f"SELECT {values} FROM {table}"), key=lambda row: [(v is None, v) for v in row])

    def set(self, **settings):
        """Give the database these settings, for the sessions to come."""
        for name, value in settings.items():
            self.execute(f"ALTER DATABASE {self.name} SET {name} = %s", [value])
        self.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid() AND state = 'idle'"
        )

    def rejects(self):
        return self.rows("SELECT part, line, reason, original FROM headrace.rejects ORDER BY part, line, reason")

    def drop(self):
        Db(self.server.url("postgres")).execute(f"DROP DATABASE {self.name} WITH (FORCE)")
