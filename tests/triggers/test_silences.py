import pytest

from tests.support.server import SERVICE, SPIKE, VALUE
from wakeline.model.silences import Recurring
from wakeline.model.times import iso, parse_time

ENV = {"name": "env", "field": "env"}


@pytest.fixture
async def hook(server):
    await server.webhook(labels=[SERVICE, VALUE, ENV])
    await server.trigger(condition=SPIKE | {"window": "30m"})
    return server


async def silence(server, **spec):
    return await server.post("/api/silences", {"reason": "a migration", "duration": "10m", **spec})


async def test_a_silence_holds_back_only_what_it_matches_and_only_until_it_ends(hook):
    made = await silence(hook, match={"service": "db"}, author="the database team")
    assert (made["state"], made["until"], made["warnings"]) == ("active", hook.ago(-600), [])
    await hook.spike("db")
    await hook.spike("web")
    await hook.restart()
    await hook.after("599s")
    assert await hook.fired() == ["web"]
    await hook.after("1s")
    assert await hook.fired() == ["web", "db"]
    [listed] = await hook.get("/api/silences")
    assert (listed["state"], listed["author"]) == ("over", "the database team")


async def test_an_entity_with_an_event_that_the_silence_does_not_match_still_wakes(hook):
    await silence(hook, match={"env": "test"})
    events = [("only test", "test"), ("mixed", "prod"), ("mixed", "test"), ("unlabelled", None)]
    await hook.send([{"service": name, "value": 1, "env": env} for name, env in events])
    assert await hook.fired() == ["mixed", "unlabelled"]
    await hook.after("1s")
    await hook.send({"service": "only test", "value": 1, "env": "prod"})
    await hook.after("30s")
    assert (await hook.fired())[2:] == ["only test"]


async def test_removing_a_silence_wakes_for_what_still_holds(hook):
    made = await silence(hook, trigger="spike")
    await hook.spike("web")
    await hook.judged()
    await hook.call("DELETE", f"/api/silences/{made['name']}")
    await hook.after("30s")
    assert await hook.fired() == ["web"]


async def test_the_resolved_notice_is_sent_through_a_silence(hook):
    subscriber = await hook.subscriber(resolved=True)
    await hook.spike("web")
    await hook.judged()
    await silence(hook, trigger="spike", duration="2h")
    await hook.spike("never woken")
    await hook.after("1h")
    sent = [
        (request.json.get("event", "firing"), request.json["key"])
        for request in await subscriber.received(2)
    ]
    assert sent == [("firing", "web"), ("resolved", "web")]


async def test_a_silenced_entity_is_left_out_of_its_storm(server):
    await server.webhook()
    await server.trigger(storm={})
    subscriber = await server.subscriber()
    await silence(server, match={"key_value": "db"})
    await server.send([{"service": name, "value": 1} for name in ("db", "web")])
    await server.after("10s")
    assert (await subscriber.received(1))[0].json["entities"] == ["web"]


@pytest.mark.parametrize("comes_first", [True, False])
async def test_a_silenced_entity_does_not_keep_a_storm_open(server, comes_first):
    await server.webhook()
    await server.trigger(storm={}, repeat="never", cooldown="0s", resolve_after="1m")
    subscriber = await server.subscriber()
    await silence(server, match={"key_value": "db"}, duration="6m")
    for name in ("db", "web") if comes_first else ("web", "db"):
        await server.spike(name)
        await server.after("10s")
    answers = [await server.get(f"/api/triggers/spike/why?entity={key}") for key in ("db", "web")]
    assert [one["answer"] == "silenced" for one in answers] == [True, False]
    await server.restart()
    for step in range(12):
        await server.spike("db")
        if step == 5:
            await server.spike("cart")
        await server.after("30s")
    woken = sorted(
        (one.json["fired_at"], one.json["entities"]) for one in await subscriber.received(3)
    )
    assert [entities for _, entities in woken] == [["web"], ["cart"], ["db"]]


async def test_silences_round_trip_through_the_catalog(hook):
    catalog = """
        silences:
          - {match: {service: db}, duration: 1h, reason: once}
          - name: nightly
            trigger: spike
            recurring: {days: [Saturday], start: "22:00", end: "6:00", timezone: Europe/Berlin}
            reason: batch jobs"""
    await hook.apply(catalog)
    hook.clock.advance("2h")
    assert (await hook.apply(catalog))["changes"] == []
    exported = (await hook.http.get("/api/catalog/export")).text
    assert (await hook.apply(exported, mode="replace"))["changes"] == []
    assert [one["state"] for one in await hook.get("/api/silences")] == ["scheduled", "over"]


async def test_a_silence_that_could_swallow_more_than_meant_is_refused(hook):
    cases = [
        ({}, "match"),
        ({"match": {"service": ["db", "web"]}}, "match"),
        ({"trigger": "spike", "starts": "2020-01-01"}, "starts"),
        ({"trigger": "spik"}, "trigger"),
        ({"trigger": "spike", "matches": {"a": "b"}}, "matches"),
        ({"trigger": "spike", "duration": None}, "ends"),
        ({"trigger": "spike", "duration": None, "ends": "2020-01-01"}, "ends"),
        (
            {"trigger": "spike", "recurring": {"start": "1:00", "end": "2:00", "timezone": "Mars"}},
            "recurring.timezone",
        ),
    ]
    for fault, field in cases:
        body = {"reason": "r", "duration": "1h"} | fault
        reply = await hook.http.post("/api/silences", json=body)
        assert (reply.status_code, reply.json()["field"]) == (400, field)


@pytest.mark.parametrize(
    ("moment", "ends"),
    [
        ("2026-03-21T20:59Z", None),
        ("2026-03-21T21:00Z", "2026-03-22T05:00:00+00:00"),
        ("2026-03-29T03:59Z", "2026-03-29T04:00:00+00:00"),  # the clocks went forward that night
        ("2026-03-29T04:00Z", None),
        ("2026-03-29T21:00Z", None),
    ],
)
def test_a_recurring_silence_follows_its_time_zone(moment, ends):
    nightly = Recurring(days=["sat"], start="22:00", end="06:00", timezone="Europe/Berlin")
    stretch = nightly.stretch_at(parse_time(moment))
    assert (stretch and iso(stretch[1])) == ends
