"""A throwaway PostgreSQL server on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg2

from headrace.warehouse.programs import find_programs

PASSWORD = "test-pw-7Qx"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """HEADRACE_TEST_POSTGRES picks the major version, which is installed if the machine lacks it."""

    def __init__(self, settings="fsync = off", standby_of=None):
        major = os.environ.get("HEADRACE_TEST_POSTGRES")
        self.programs = find_programs(int(major) if major else None)
        self.folder = Path(tempfile.mkdtemp(prefix="headrace-test-", dir="/tmp"))
        self.data = self.folder / "data"
        self.port = free_port()
        self._user = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        if standby_of:
            self._run("pg_basebackup", "-d", standby_of.url("postgres"), "-D", self.data, "-R", "-c", "fast", "-N")
        else:
            self._run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "-N", self.data)
        with (self.data / "postgresql.conf").open("a") as configuration:
            configuration.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n{settings}\n"
            )
        self.start()

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(command, cwd="/", env={"PATH": os.defpath}, stdout=subprocess.DEVNULL, check=True, **self._user)

    def start(self):
        self._run("pg_ctl", "-D", self.data, "-l", self.folder / "log", "-w", "start")

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "-D", self.data, "-m", mode, "-w", "stop")

    def restart(self, mode="immediate"):
        self.stop(mode)
        self.start()

    def remove(self):
        if (self.data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def url(self, database, user="postgres"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        name = f"t{uuid.uuid4().hex[:12]}"
        Db(self.url("postgres")).execute(f"CREATE DATABASE {name}")
        return Db(self.url(name), self, name)


class Db:
    """Each call has a connection of its own, so a restart of the server does not matter."""

    def __init__(self, url, server=None, name=None):
        self.url, self.server, self.name = url, server, name

    def connect(self):
        return psycopg2.connect(self.url, options="-c TimeZone=UTC")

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

    def rejects(self):
        return self.rows("SELECT part, line, reason, original FROM headrace.rejects ORDER BY part, line, reason")

    def drop(self):
        Db(self.server.url("postgres")).execute(f"DROP DATABASE {self.name} WITH (FORCE)")
