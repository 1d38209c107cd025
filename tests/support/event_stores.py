"""An empty event store on either engine."""

import os
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.support.clickhouse import fresh_database
from wakeline.store.events.clickhouse.store import ClickHouseStore
from wakeline.store.events.store import EventStore

ENGINES = ("duckdb", "clickhouse")
ENGINE = "clickhouse" if os.environ.get("WAKELINE_TEST_BACKEND") == "cluster" else "duckdb"
EVERYTHING = 2**62


@contextmanager
def empty_store(request, engine):
    """Every event in it is visible."""
    if engine == "duckdb":
        home = request.getfixturevalue("tmp_path_factory").mktemp("store")
        with closing(EventStore(home / "events.duckdb")) as store:
            yield store
    else:
        with (
            fresh_database(request.getfixturevalue("clickhouse_server")) as url,
            closing(ClickHouseStore(url, lambda: EVERYTHING)) as store,
        ):
            yield store


@pytest.fixture
def new_event_store(request):
    """Opens an empty store, which is closed after the test."""
    with ExitStack() as stack:
        yield lambda engine=ENGINE: stack.enter_context(empty_store(request, engine))
