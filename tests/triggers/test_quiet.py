"""Triggers that are far from firing, or whose sources have long been still."""

import pytest

from tests.support.server import SERVICE, SPIKE, VALUE
from wakeline.triggers import watch
from wakeline.triggers.pace import Pace
from wakeline.triggers.screen import Screen


@pytest.fixture
async def quiet(server, monkeypatch):
    """The trigger has slack, so it leaves new events to the screen."""
    monkeypatch.setattr(Pace, "rest_after", lambda *_: 0)
    await server.webhook()
    await server.trigger()
    await server.send({"service": "web", "value": 0})
    await server.after("1m")
    assert server.parts.evaluator.duties["spike"].question()
    return server


async def test_a_trigger_that_loses_its_slack_in_the_queue_looks_for_itself(quiet, monkeypatch):
    held, queue = [], Screen.queue
    with monkeypatch.context() as patch:
        patch.setattr(Screen, "queue", lambda *call: held.append(call))
        await quiet.spike("web")
        await quiet.webhook("other")
        await quiet.parts.evaluator.clear_cooldowns("spike", [])
    queue(*held[0])
    assert await quiet.fired() == ["web"]


async def test_the_screen_is_not_asked_with_labels_that_have_changed(quiet):
    """It reads the events for all triggers as the first of them does."""
    duty = quiet.parts.evaluator.duties["spike"]
    config = {"labels": [SERVICE, VALUE | {"field": "latency"}]}
    source = {"name": "hook", "connector": "webhook", "config": config}
    await quiet.call("PUT", "/api/sources/hook", source)
    assert duty.question() is None
    await quiet.send({"service": "web", "latency": 1})
    assert await quiet.fired() == ["web"]


async def test_while_one_entity_holds_only_its_events_have_a_window_read(quiet, monkeypatch):
    await quiet.spike("batch")
    assert await quiet.fired() == ["batch"]
    windows, looks = quiet.parts.events.windows, []
    monkeypatch.setattr(
        windows, "judge", lambda *a, real=windows.judge: looks.append(a) or real(*a)
    )
    for service, expected in (("web", 0), ("search", 0), ("batch", 1)):
        await quiet.send({"service": service, "value": 0})
        await quiet.judged()
        assert len(looks) == expected


async def test_an_entity_that_still_holds_opens_again_after_a_user_resolved_it(quiet):
    await quiet.spike("batch")
    await quiet.judged()
    [incident] = await quiet.get("/api/incidents")
    await quiet.post(f"/api/incidents/{incident['incident_id']}/resolve")
    for service in ("web", "batch"):
        await quiet.send({"service": service, "value": 0})
        await quiet.judged()
    assert len(await quiet.get("/api/incidents")) == 2


async def test_the_past_of_a_source_that_is_added_wakes_nobody(quiet):
    await quiet.webhook("other")
    await quiet.spike("long over", "other")
    await quiet.after("2d")
    edit = {"name": "spike", "sources": ["hook", "other"], "condition": SPIKE}
    await quiet.call("PUT", "/api/triggers/spike", edit)
    await quiet.spike("new", "other")
    assert await quiet.fired() == ["new"]


async def test_the_events_of_other_sources_are_passed_in_one_step(server, monkeypatch):
    monkeypatch.setattr(watch, "_EVENTS_A_TICK", 10)
    await server.webhook()
    await server.webhook("logs")
    await server.trigger()
    judge, looks = server.parts.events.windows.judge, []
    monkeypatch.setattr(
        server.parts.events.windows, "judge", lambda *a: looks.append(a) or judge(*a)
    )
    await server.send([{}] * 300, "logs")
    await server.spike("web")
    assert (await server.fired(), len(looks)) == (["web"], 1)
