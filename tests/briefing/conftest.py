import pytest

from tests.briefing.stage import Stage


@pytest.fixture
def stage(new_event_store):
    return Stage(new_event_store())
