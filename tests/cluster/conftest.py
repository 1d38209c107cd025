import asyncio

import pytest

from tests.cli.conftest import run  # noqa: F401


@pytest.fixture
def start_nodes(start_server, new_cluster):
    """Two nodes, started together on empty databases."""

    async def start(**settings):
        settings |= new_cluster()
        return await asyncio.gather(start_server(**settings), start_server(**settings))

    return start
