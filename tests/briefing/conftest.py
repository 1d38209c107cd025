from contextlib import closing

import pytest

from tests.briefing.stage import Stage
from wakeline.store.events.store import EventStore


@pytest.fixture
def stage(tmp_path):
    with closing(EventStore(tmp_path / "events.duckdb")) as store:
        yield Stage(store)
