"""A ClickHouse that asks for a password, and a fresh database for each test.

That is the server at WAKELINE_TEST_CLICKHOUSE_URL if it is set, and otherwise chdb in a process of
its own. Tests that kill the server always use chdb.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import clickhouse_connect
import pytest

_FRONT = Path(__file__).with_name("clickhouse_front.py")


class ClickHouseServer:
    def __init__(self):
        self.password = secrets.token_hex(12)
        self.process = None
        self._home = tempfile.mkdtemp(prefix="wakeline-clickhouse-")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def url(self, database="wakeline"):
        return f"clickhouse://app:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        """On the same port and data as before."""
        self.process = subprocess.Popen(
            [sys.executable, "-P", _FRONT, self._home, str(self.port), self.password],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout.readline() == b"ready\n", "chdb did not start"

    def kill(self):
        if self.process:
            with self.process:
                self.process.kill()
            self.process = None

    def restart(self):
        self.kill()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._home)


def connect(url):
    """A client of the URL's database, for looking behind the store."""
    secure = url.startswith("clickhouses:")
    return closing(
        clickhouse_connect.get_client(dsn=url, secure=secure, autogenerate_session_id=False)
    )


@contextmanager
def fresh_database(server_url):
    """The URL of a database that does not exist yet, and is dropped afterwards."""
    name, parts = f"test_{secrets.token_hex(6)}", urlsplit(server_url)
    yield parts._replace(path=name).geturl()
    with connect(parts._replace(path="system").geturl()) as client:
        client.command(f"DROP DATABASE IF EXISTS {name}")


@pytest.fixture(scope="session")
def clickhouse_server():
    """The URL of the server that tests share."""
    if url := os.environ.get("WAKELINE_TEST_CLICKHOUSE_URL"):
        yield url
        return
    with ClickHouseServer() as server:
        server.start()
        yield server.url()


@pytest.fixture
def clickhouse_url(clickhouse_server):
    with fresh_database(clickhouse_server) as url:
        yield url
