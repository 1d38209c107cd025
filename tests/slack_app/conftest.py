import pytest

from tests.support.server import SPIKE, eventually
from tests.support.slack import CHANNEL, running_slack, text_of


@pytest.fixture
async def slack():
    async with running_slack() as slack:
        yield slack


@pytest.fixture
async def server(slack, start_server):
    """With the source `hook`, the trigger `spike`, and a channel that hears of incidents."""
    server = await start_server(**slack.settings)
    await set_up(server)
    return server


@pytest.fixture
async def incident(server, slack):
    """The path of an open one, which has its thread."""
    return await open_incident(server, slack, "web")


async def set_up(server):
    await server.webhook(text_template="{note}")
    await server.trigger(condition=SPIKE | {"window": "10m"})
    await server.post("/subscribe", {"url": f"slack://channel/{CHANNEL}"})


async def open_incident(server, slack, service, note="disk on fire"):
    before = len(slack.heads)
    await server.send({"service": service, "value": 1, "note": note})
    await eventually(lambda: len(slack.heads) > before)
    found = await server.get("/api/incidents")
    await eventually(lambda: len(server.deps.control.slack_threads.watched()) > before)
    return f"/api/incidents/{next(one for one in found if one['key'] == service)['incident_id']}"


async def in_time(server, probe):
    """As `eventually`, while the clock moves."""

    def later():
        return probe() or server.clock.advance("1s")

    return await eventually(later)


async def shown(server, slack, text, place=0):
    """A thread's first message, once it has this text."""
    return await in_time(server, lambda: text in text_of(head := slack.heads[place]) and head)


async def answered(server):
    await in_time(server, lambda: not server.deps.control.slack_requests.pending())


async def history(server, incident, what):
    return [one["detail"] for one in (await server.get(incident))["history"] if one["what"] == what]
