import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import duckdb
import pytest

from wakeline.model.errors import CannotStart, QueryTooCostly, Unavailable
from wakeline.model.events import Event
from wakeline.store.control.store import ControlStore
from wakeline.store.events.embedded.database import EmbeddedDatabase
from wakeline.store.events.embedded.log import EmbeddedLog
from wakeline.store.events.store import EventStore


def from_a_newer_release(store, path):
    store(path).close()
    if store is EventStore:
        with duckdb.connect(path) as database:
            database.execute("UPDATE format SET version = version + 1")
    else:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE alembic_version SET version_num = '9999'")


@pytest.mark.parametrize("store", [EventStore, ControlStore])
def test_a_newer_format_is_refused_untouched(tmp_path, store):
    path = tmp_path / "it's a store"
    from_a_newer_release(store, path)
    before = path.read_bytes()
    with pytest.raises(CannotStart, match="upgrade Wakeline"):
        store(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("store", [EventStore, ControlStore])
def test_a_file_that_is_no_store_is_refused_untouched(tmp_path, store):
    path = tmp_path / "store"
    path.write_bytes(b"something else" * 1000)
    with pytest.raises(CannotStart, match="cannot open"):
        store(path)
    assert path.read_bytes() == b"something else" * 1000


def test_a_crash_while_the_event_store_is_first_made_leaves_nothing_in_the_way(tmp_path):
    (tmp_path / "events.new").write_bytes(b"half a header")
    with closing(EventStore(tmp_path / "events.duckdb")) as store:
        assert store.log.last_position() == 0
    assert [file.name for file in tmp_path.iterdir()] == ["events.duckdb"]


def test_a_query_past_its_deadline_is_stopped(tmp_path):
    with closing(EmbeddedDatabase(tmp_path / "events")) as database:
        with pytest.raises(QueryTooCostly):
            database.rows("SELECT count(*) FROM range(1e15::BIGINT)", seconds=0.05)
        assert database.rows("SELECT 1") == [(1,)]


def test_the_event_store_reopens_after_a_fatal_error(tmp_path):
    with closing(EmbeddedDatabase(tmp_path / "events")) as database:
        log = EmbeddedLog(database)
        log.append([Event("s", None, "t", "k", "", {}, {}, "{}")], 1, 0)
        with pytest.raises(Unavailable, match="invalidated"):
            database.rows("SET debug_checkpoint_abort = 'before_header'; CHECKPOINT")
        log.append([Event("s", None, "t", "k", "", {}, {}, "{}")], 2, 0)
        assert log.totals()["s"].events == 2


def test_reopening_waits_for_a_query_in_another_thread(tmp_path):
    inside, may_leave = threading.Event(), threading.Event()

    def query():
        with database.connection() as connection:
            inside.set()
            may_leave.wait()
            return connection.execute("SELECT 1").fetchall()

    with (
        closing(EmbeddedDatabase(tmp_path / "events")) as database,
        ThreadPoolExecutor() as threads,
    ):
        log = EmbeddedLog(database)
        log.append([Event("s", None, "t", "k", "", {}, {}, "{}")], 1, 0)
        running = threads.submit(query)
        inside.wait()
        with pytest.raises(Unavailable, match="invalidated"):
            database.rows("SET debug_checkpoint_abort = 'before_header'; CHECKPOINT")
        after_reopening = threads.submit(log.last_position)
        may_leave.set()
        assert (running.result(), after_reopening.result()) == ([(1,)], 1)


def test_reclaiming_waits_for_whatever_else_holds_the_checkpoint_lock(tmp_path):
    """A read of the store's size holds it for a moment; an open write, until it ends."""
    with (
        closing(EmbeddedDatabase(tmp_path / "events")) as database,
        ThreadPoolExecutor() as threads,
    ):
        with database.connection() as connection:
            connection.execute("BEGIN; UPDATE format SET last_deleted_position = 1")
            reclaiming = threads.submit(EmbeddedLog(database).reclaim)
            assert not wait([reclaiming], timeout=0.2).done
            connection.execute("COMMIT")
        reclaiming.result()


def test_closing_waits_for_a_query_in_another_thread(tmp_path):
    database = EmbeddedDatabase(tmp_path / "events")
    with ThreadPoolExecutor() as threads:
        with database.connection() as connection:
            closed = threads.submit(database.close)
            assert not wait([closed], timeout=0.2).done
            assert connection.execute("SELECT 1").fetchall() == [(1,)]
        closed.result()
