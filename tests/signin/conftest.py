import time

import pytest

from tests.console.conftest import browser, open_tab  # noqa: F401
from tests.signin.team import GRANTS
from tests.support.clock import ManualClock
from tests.support.server import TOKEN


@pytest.fixture
def clock():
    """It starts at the time that the real provider goes by."""
    return ManualClock(time.time_ns() // 1000)


@pytest.fixture
async def server(start_server, glewlwyd):
    running = await start_server(root_token=TOKEN, oidc=glewlwyd.settings(GRANTS))
    glewlwyd.register(running.url)
    return running
