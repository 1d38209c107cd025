"""The state of a sender's alert, whatever the order of its messages."""

import random

import pytest

from tests.support.server import SERVICE
from tests.support.traces import ALERTING
from wakeline.model.durations import MINUTE, SECOND
from wakeline.model.times import iso


async def notify(server, name, started, ended=None, **labels):
    alert = {
        "status": "resolved" if ended else "firing",
        "labels": {"alertname": name, "service": "cart", **labels},
        "startsAt": iso(started),
        "endsAt": iso(ended) if ended else "0001-01-01T00:00:00Z",
    }
    await server.send({"alerts": [alert]}, "alerts")
    await server.judged()


@pytest.fixture
async def alerts(server):
    await server.source("alerts", "alertmanager")
    return server


async def watch(server, condition=ALERTING, **options):
    await server.trigger(sources=["alerts"], condition=condition, **options)
    return server.clock.now() - MINUTE


async def open_alerts(server):
    """The names of those that hold in an open incident."""
    await server.judged()
    listed = await server.get("/api/incidents?state=open")
    shown = [await server.get(f"/api/incidents/{one['incident_id']}") for one in listed]
    return {member["name"] for one in shown for member in one["members"] if member["holding"]}


async def test_an_episode_that_opens_in_the_cooldown_fires_when_that_ends(alerts):
    then = await watch(alerts)
    await notify(alerts, "Cpu", then)
    await notify(alerts, "Cpu", then, then + SECOND)
    await alerts.after("1m")
    await notify(alerts, "Down", then)
    assert await alerts.fired() == ["cart"]
    await alerts.after("4m")
    assert await alerts.fired() == ["cart", "cart"]


@pytest.mark.parametrize("repeat", [None, "never", "6h"])
async def test_a_warning_does_not_hide_a_later_critical_alert(alerts, repeat):
    then = await watch(alerts, repeat=repeat)
    await notify(alerts, "Slow", then, severity="warning")
    await alerts.after("1m")
    await notify(alerts, "Down", then, severity="critical")
    await alerts.restart()
    await alerts.after("1h")
    assert await alerts.fired() == ["cart", "cart"]


async def test_silences_cover_alerts_and_not_windows(alerts):
    then = await watch(alerts, cooldown="0s", repeat="10m")
    silence = {"duration": "2h", "reason": "a load test"}
    await alerts.post("/api/silences", silence | {"match": {"env": "test"}})
    await notify(alerts, "Errors", then, env="prod")
    await alerts.after("2m")
    await notify(alerts, "Errors", then, env="test")
    await alerts.after("9m")
    assert len(await alerts.fired()) == 2  # the reminder for prod
    await alerts.post("/api/silences", silence | {"match": {"env": "prod"}})
    await alerts.after("1h")
    assert len(await alerts.fired()) == 2  # each has a silence of its own


async def test_a_silenced_alert_does_not_fire_for_one_that_is_not(alerts):
    then = await watch(alerts, cooldown="0s")
    await alerts.post("/api/silences", {"match": {"env": "test"}, "duration": "2h", "reason": "x"})
    await notify(alerts, "Errors", then, env="prod")
    await alerts.after("10s")
    await notify(alerts, "Errors", then, env="test")
    assert await alerts.fired() == ["cart"]


async def test_a_firing_long_after_its_resolution_is_believed_and_can_resolve_again(alerts):
    then = await watch(alerts)
    for pause, ended, expected in [
        ("1m", None, {"Errors"}),
        ("1m", then + SECOND, set()),
        ("2m", None, set()),
        ("15m", None, {"Errors"}),
        ("1m", then + SECOND, set()),
    ]:
        await alerts.after(pause)
        await notify(alerts, "Errors", then, ended)
        assert await open_alerts(alerts) == expected


async def test_a_count_of_alerts_leaves_out_recoveries_unless_it_asks_for_them(alerts):
    count = {"aggregate": "count", "predicate": "> 0", "window": "1m"}
    await alerts.webhook("tickets")
    await alerts.trigger("any", ["alerts", "tickets"], count, cooldown="0s")
    over = [{"field": "status", "op": "eq", "value": "resolved"}]
    await alerts.trigger("over", ["alerts"], count, filters=over)
    then = alerts.clock.now()
    await notify(alerts, "Errors", then)
    await alerts.after("10s")
    await notify(alerts, "Errors", then, then + SECOND)
    await alerts.send({"service": "desk", "status": "resolved"}, "tickets")
    fired = [(one["trigger"], one["key"]) for one in await alerts.firings()]
    assert fired == [("any", "cart"), ("over", "cart"), ("any", "desk")]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sender", ["alertmanager", "webhook"])
async def test_any_order_and_any_replay_end_in_the_senders_true_state(server, sender, seed):
    """The model: an alert is open once its firing has come, unless its resolution has too."""
    rng, now = random.Random(seed), server.clock.now()
    labels = [{"name": name, "field": name} for name in ("alert_id", "status", "alertname", "env")]
    labels += [SERVICE, {"name": "firing", "field": "firing", "type": "number"}]
    config = {"labels": labels, "event_time_field": "at"} if sender == "webhook" else {}
    await server.source("alerts", sender, **config)
    only_firing = [{"field": "status", "op": "eq", "value": "firing"}]
    await watch(server, filters=only_firing, repeat=rng.choice([None, "never"]))
    agent = await server.subscriber(trigger=None)
    await server.post("/api/silences", {"match": {"env": "test"}, "duration": "9h", "reason": "x"})
    places = {
        f"A{n}": (rng.choice(["cart", "mail"]), rng.choice(["prod", "test"])) for n in range(4)
    }
    messages = [
        (name, firing)
        for name in places
        for firing in (True, False)
        if firing or rng.random() < 0.7
    ]
    messages += rng.choices(messages, k=4)
    rng.shuffle(messages)
    fired, resolved, ever_open = set(), set(), set()
    for name, is_firing in messages:
        await server.after(rng.choice([1, 5, 20]) * SECOND)
        service, env = places[name]
        started, ended = now - 2 * MINUTE, None if is_firing else now - MINUTE
        if sender == "alertmanager":
            await notify(server, name, started, ended, service=service, env=env)
        else:
            event = {"alert_id": name, "alertname": name, "service": service, "env": env}
            state = {"status": "firing" if is_firing else "resolved", "firing": int(is_firing)}
            await server.send(event | state | {"at": iso(ended or started)}, "alerts")
        if rng.random() < 0.1:
            await server.restart()
        (fired if is_firing else resolved).add(name)
        ever_open |= fired - resolved
        assert await open_alerts(server) == fired - resolved, messages
    to_wake = {places[name][0] for name in ever_open if places[name][1] == "prod"}
    firings = await server.firings()
    for per in ("firing", "incident"):
        assert {one["key"] for one in firings if one["per"] == per} <= to_wake
    assert {one["key"] for one in firings if one["per"] == "incident"} == to_wake
    await agent.received(sum(one["per"] == "incident" for one in firings))
