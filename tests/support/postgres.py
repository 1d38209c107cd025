"""A throwaway Postgres that asks for a password, and a fresh database for each test."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import pytest

_REPOSITORY = Path(__file__).parents[2]
_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
timezone = 'UTC'
fsync = off
autovacuum = off
shared_buffers = 32MB
max_prepared_transactions = 4
"""


def find_programs():
    """The directory that holds initdb and pg_ctl."""
    found = [
        *filter(None, [shutil.which("initdb")]),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True),
        *sorted(_REPOSITORY.glob(".tools/*/bin/initdb")),
    ]
    if not found:
        pytest.fail("these tests need Postgres: install it, or put its initdb on PATH")
    return Path(found[0]).resolve().parent


def _unprivileged():
    """Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    return {"user": user.pw_uid, "group": user.pw_gid}


class PostgresServer:
    def __init__(self):
        self.password = secrets.token_hex(12)
        self._programs = find_programs()
        self._account = _unprivileged()
        self._home = Path(tempfile.mkdtemp(prefix="wakeline-postgres-"))
        if self._account:
            shutil.chown(self._home, **self._account)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def create(self):
        (self._home / "password").write_text(self.password)
        (self._home / "password").chmod(0o644)
        options = "-U app -A scram-sha-256 --pwfile=password -E UTF8 --no-locale --no-sync"
        self._run("initdb", "-D", "data", *options.split())
        with (self._home / "data/postgresql.conf").open("a") as settings:
            settings.write(_SETTINGS)

    def create_replica_of(self, primary):
        self.password = primary.password
        self._run(
            "pg_basebackup", "-D", "data", "-R", "-c", "fast", "--no-sync", "-d", primary.dsn()
        )

    def dsn(self, database="postgres", user="app"):
        return f"postgresql://{user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def connect(self):
        return psycopg.connect(self.dsn())

    def wait_for_replay_of(self, primary):
        with primary.connect() as there, self.connect() as here:
            [written] = there.execute("SELECT pg_current_wal_lsn()").fetchone()
            replayed = "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn"
            while not here.execute(replayed, [written]).fetchone()[0]:
                time.sleep(0.01)

    def start(self):
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", f"-p {self.port}")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", mode)

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self._home / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._home)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._home,
            env={name: value for name, value in os.environ.items() if not name.startswith("PG")},
            capture_output=True,
            text=True,
            **self._account,
        )
        if done.returncode:
            log = self._home / "log"
            raise RuntimeError(f"{program}: {done.stderr}{log.read_text() if log.exists() else ''}")


class Database:
    """`dsn` is its owner, a superuser. `reader_dsn` may only SELECT, from every table."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.password = server.password
        self.dsn = server.dsn(name)
        self.reader_dsn = server.dsn(name, "reader")
        self._connections = []
        self._shared = None

    def connect(self, autocommit=False):
        """A connection that is closed when the test ends."""
        self._connections.append(psycopg.connect(self.dsn, autocommit=autocommit))
        return self._connections[-1]

    def sql(self, statements, parameters=None):
        """Run and commit. Returns the rows of a query."""
        if self._shared is None or not _is_alive(self._shared):
            self._shared = self.connect(autocommit=True)
        cursor = self._shared.execute(statements, parameters)
        return cursor.fetchall() if cursor.description else None

    def close(self):
        for connection in self._connections:
            connection.close()


def _is_alive(connection):
    try:
        connection.execute("")
    except psycopg.OperationalError:
        return False
    return True


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        server.create()
        server.start()
        with psycopg.connect(server.dsn("template1"), autocommit=True) as template:
            template.execute(f"""
                CREATE ROLE reader LOGIN PASSWORD '{server.password}';
                ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
                ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader""")
        yield server


@pytest.fixture
def database(postgres_server):
    database = Database(postgres_server, f"test_{secrets.token_hex(6)}")
    with psycopg.connect(postgres_server.dsn(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {database.name}")
    yield database
    database.close()
    with psycopg.connect(postgres_server.dsn(), autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {database.name} WITH (FORCE)")
