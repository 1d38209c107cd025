"""An empty event store on either engine."""

import os
from contextlib import ExitStack, closing

import pytest

from tests.support.clickhouse import fresh_database
from wakeline.store.events.clickhouse.store import ClickHouseStore
from wakeline.store.events.store import EventStore

ENGINES = ("duckdb", "clickhouse")
ENGINE = "clickhouse" if os.environ.get("WAKELINE_TEST_BACKEND") == "cluster" else "duckdb"
EVERYTHING = 2**62


@pytest.fixture
def new_event_store(request, tmp_path_factory):
    """Opens an empty store, in which every event is visible. It is closed after the test."""

    def open_store(engine=ENGINE):
        if engine == "duckdb":
            store = EventStore(tmp_path_factory.mktemp("store") / "events.duckdb")
        else:
            url = stack.enter_context(fresh_database(request.getfixturevalue("clickhouse_server")))
            store = ClickHouseStore(url, lambda: EVERYTHING)
        return stack.enter_context(closing(store))

    with ExitStack() as stack:
        yield open_store
