"""A store's failure reaches any sender, in a 503."""

import socket
from contextlib import closing

import pytest

from wakeline.model.errors import CannotStart, Unavailable
from wakeline.store.control.postgres import PostgresDatabase
from wakeline.store.events.embedded.database import EmbeddedDatabase


def test_the_event_store_names_no_directory(tmp_path):
    with closing(EmbeddedDatabase(tmp_path / "events.duckdb")) as database:
        with pytest.raises(Unavailable, match="gone/file") as failure:
            database.rows(f"COPY (SELECT 1) TO '{tmp_path}/gone/file'")
        assert str(tmp_path) not in str(failure.value)


def test_postgres_is_named_only_to_whoever_starts_the_server(new_cluster):
    with closing(PostgresDatabase(new_cluster()["control_url"], "test")) as database:
        with socket.socket() as refusing:
            refusing.bind(("127.0.0.1", 0))
            port = refusing.getsockname()[1]
            database._options |= {"host": "127.0.0.1", "port": port}
            database.close()
            with pytest.raises(Unavailable, match="refused") as failure, database.read():
                pass
            with pytest.raises(CannotStart, match=f"127.0.0.1.*{port}"):
                PostgresDatabase(f"postgresql://127.0.0.1:{port}/control", "test")
        assert "127.0.0.1" not in str(failure.value) and str(port) not in str(failure.value)
