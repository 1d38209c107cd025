"""Each answer to "why was I (not) woken?"."""

import pytest

from tests.support.mock_http import Reply
from tests.support.server import SPIKE, eventually


@pytest.fixture
async def hook(server):
    await server.webhook(event_time_field="at")
    return server


async def why(server, entity="web", **query):
    await server.judged()
    reply = await server.http.get("/api/triggers/spike/why", params={"entity": entity, **query})
    return reply.raise_for_status().json()


async def answers(server, answer, *words, **query):
    async def is_given():
        given = await why(server, **query)
        return given if given["answer"] != "delivering" or answer == "delivering" else None

    given = await eventually(is_given)
    assert given["answer"] == answer, given
    assert [word for word in words if word not in given["text"]] == [], given["text"]
    return given


async def test_each_step_that_an_event_can_fail_at(hook):
    prod = [{"field": "env", "op": "eq", "value": "prod"}]
    await hook.trigger(filters=prod, condition=SPIKE | {"predicate": "> 10", "min_count": 2})
    await hook.spike("another")
    await answers(hook, "no_events", "hook")
    event = {"service": "web", "env": "test"}
    await hook.send(event)
    await answers(hook, "filtered_out", "env eq prod")
    await hook.send(event := event | {"env": "prod", "value": "n/a"})
    await answers(hook, "field_missing", "`value`")
    await hook.send(event | {"value": 99, "at": hook.ago(3600)})
    await answers(hook, "too_late", "1h", "15m")
    await hook.send(event | {"value": 7.5})
    await answers(hook, "too_few_events", "min_count is 2")
    await hook.send(event | {"value": 1})
    assert (await answers(hook, "below_threshold", "7.5", "> 10"))["facts"]["value"] == 7.5


@pytest.mark.parametrize(
    ("reply", "answer", "words"),
    [
        (Reply(200), "delivered", "1 of 1"),
        (Reply(404), "delivery_failed", "HTTP 404"),
        (Reply(503), "delivering", "still being tried"),
        (None, "no_subscribers", "nobody"),
    ],
)
async def test_a_firing_and_what_came_of_it(hook, reply, answer, words):
    await hook.trigger()
    if reply:
        await hook.subscriber(reply)
    await hook.spike("web")
    given = await answers(hook, answer, words)
    assert given["facts"]["dispatch_id"] == (await hook.firings())[0]["dispatch_id"]


async def test_cooling_down_and_the_same_question_about_an_earlier_moment(hook):
    await hook.trigger()
    await hook.spike("web")
    await hook.after("2m")
    await hook.spike("web")
    given = await answers(hook, "cooling_down", hook.ago(-180))
    assert given["last_firing"]["fired_at"] == hook.ago(120)
    await hook.after("1d")
    await answers(hook, "no_events")
    await answers(hook, "no_subscribers", at=given["last_firing"]["fired_at"])
    await answers(hook, "cooling_down", at=given["at"])


async def test_silenced_by_whom_and_why(hook):
    await hook.trigger()
    silence = {"match": {"service": "web"}, "duration": "1h", "author": "ops", "reason": "a drill"}
    await hook.post("/api/silences", silence | {"name": "drill"})
    await hook.spike("web")
    await answers(hook, "silenced", "drill", "ops: a drill", hook.ago(-3600))
    await hook.after("10s")
    await hook.call("DELETE", "/api/silences/drill")
    await answers(hook, "silenced", "ops: a drill", hook.ago(0))


async def test_the_stages_of_an_incident(hook):
    await hook.trigger(storm={"wait": "10s"}, repeat="never", **{"for": "20s"})
    await hook.spike("web")
    await answers(hook, "pending", "20s")
    await hook.after("20s")
    await answers(hook, "gathering", hook.ago(-10))
    await hook.after("15s")
    await hook.spike("web")
    incident = (await answers(hook, "already_woken", "never"))["incident"]["incident_id"]
    await hook.post(f"/api/incidents/{incident}/acknowledge", {"by": "on call"})
    await answers(hook, "acknowledged", "on call")


async def test_a_trigger_that_was_not_looking(hook):
    await hook.spike("web")
    await hook.after("1s")
    await hook.trigger()
    await answers(hook, "not_judged", "not yet there")
    await hook.post("/api/triggers/spike/pause")
    await answers(hook, "paused")


async def test_an_absence(hook):
    await hook.trigger(condition={"absent": "5m"})
    await answers(hook, "no_events", "never reported")
    await hook.spike("web")
    await answers(hook, "reporting", hook.ago(0))
    await hook.after("1h")
    await answers(hook, "no_subscribers")


async def test_an_entity_of_several_labels(hook):
    await hook.trigger(condition=SPIKE | {"group_by": ["env", "service"]})
    await hook.send({"service": "web", "env": "prod", "value": 0})
    await answers(hook, "below_threshold", entity="env=prod,service=web")
    reply = await hook.http.get("/api/triggers/spike/why?entity=web")
    assert "env=…, service=…" in reply.json()["detail"]
