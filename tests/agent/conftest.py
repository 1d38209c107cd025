import pytest


@pytest.fixture
async def server(server):
    """With the source `hook` and the trigger `spike`."""
    await server.webhook(text_template="{note}")
    await server.trigger(cooldown="0s")
    return server
