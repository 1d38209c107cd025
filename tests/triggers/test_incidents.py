import pytest

from tests.support.mock_http import Reply
from tests.support.server import SERVICE, SPIKE, VALUE, eventually
from wakeline.triggers import tracker

ALERT = [SERVICE, VALUE, {"name": "status", "field": "status"}, {"name": "alert_id", "field": "id"}]
ONLY_FIRING = [{"field": "status", "op": "eq", "value": "firing"}]


@pytest.fixture
async def hook(server):
    await server.webhook()
    return server


@pytest.fixture
async def alerts(server):
    await server.webhook(labels=ALERT)
    return server


async def alert(server, alert_id, status="firing"):
    await server.send({"service": "web", "value": 1, "id": alert_id, "status": status})
    await server.judged()


async def incidents(server):
    await server.judged()
    return (await server.get("/api/incidents"))[::-1]


async def states(server):
    return [(one["state"], one["ending"], one["wakes"]) for one in await incidents(server)]


async def test_a_plain_trigger_fires_as_before_and_its_firings_share_an_incident(hook):
    await hook.trigger()
    subscriber = await hook.subscriber()
    for pause in ("5m", "6m", "1h"):
        await hook.spike("web")
        await hook.after(pause)
    assert await states(hook) == [("resolved", "clear", 2), ("resolved", "clear", 1)]
    first, second = await incidents(hook)
    sent = sorted(
        (one.json["fired_at"], one.json["incident_id"]) for one in await subscriber.received(3)
    )
    assert [one for _, one in sent] == [first["incident_id"]] * 2 + [second["incident_id"]]


async def test_for_holds_a_firing_until_the_condition_has_lasted(hook):
    await hook.trigger(condition=SPIKE | {"window": "30s"}, **{"for": "1m"})
    for blip, lasting in ((1, 1), (0, 1), (0, 1)):
        await hook.send([{"service": "blip", "value": blip}, {"service": "web", "value": lasting}])
        await hook.after("19s")
    await hook.restart()
    assert await hook.fired() == []
    await hook.after("3s")
    assert await hook.fired() == ["web"]


async def test_repeat_never_wakes_once_and_a_duration_reminds(hook):
    await hook.trigger("once", repeat="NEVER")
    await hook.trigger("reminding", repeat="10m")
    for _ in range(8):
        await hook.spike("web")
        await hook.after("4m")
    triggers = [firing["trigger"] for firing in await hook.firings()]
    assert (triggers.count("once"), triggers.count("reminding")) == (1, 3)


async def test_a_new_incident_inside_the_cooldown_is_woken_when_that_ends(alerts):
    await alerts.trigger(filters=ONLY_FIRING, repeat="never")
    for step in (("a",), ("a", "resolved"), ("b",)):
        await alert(alerts, *step)
        await alerts.after("1m")
    assert await states(alerts) == [("resolved", "sender", 1), ("open", None, 0)]
    await alerts.after("2m")
    assert (await states(alerts))[1] == ("open", None, 1)


async def test_an_alert_keeps_its_incident_open_until_its_sender_resolves_the_last_one(alerts):
    await alerts.trigger(filters=ONLY_FIRING, repeat="never")
    asking, plain = await alerts.subscriber(resolved=True), await alerts.subscriber()
    await alert(alerts, "a")
    await alert(alerts, "b")
    await alerts.after("4h")
    await alert(alerts, "a")
    await alert(alerts, "a", "resolved")
    assert await states(alerts) == [("open", None, 1)]
    await alert(alerts, "b", "resolved")
    assert await states(alerts) == [("resolved", "sender", 1)]
    wake, notice = (request.json for request in await asking.received(2))
    assert (notice["event"], notice["ending"], notice["key"]) == ("resolved", "sender", "web")
    assert notice["incident_id"] == wake["incident_id"]
    assert "after 4h" in notice["payload"]
    assert len(await plain.received(1)) == len(await alerts.firings()) == 1


async def test_resolve_after_makes_a_flapping_alert_one_incident(alerts):
    await alerts.trigger(filters=ONLY_FIRING, repeat="never", resolve_after="10m")
    for flap in "abc":
        await alert(alerts, flap)
        await alert(alerts, flap, "resolved")
        await alerts.after("9m")
    await alerts.after("1m")
    assert await states(alerts) == [("resolved", "sender", 1)]


async def test_a_lost_resolution_swallows_no_later_alert(alerts):
    await alerts.trigger(filters=ONLY_FIRING, repeat="never")
    await alert(alerts, "lost")
    await alerts.after("3h")
    await alert(alerts, "new")
    await alerts.after("25h")
    assert await states(alerts) == [("resolved", "superseded", 1), ("resolved", "expired", 1)]


async def test_an_acknowledged_incident_wakes_nobody_and_a_user_can_resolve_it(hook):
    await hook.trigger(cooldown="0s")
    subscriber = await hook.subscriber(resolved=True)
    await hook.spike("web")
    [incident] = await incidents(hook)
    path = f"/api/incidents/{incident['incident_id']}"
    assert (await hook.post(f"{path}/acknowledge", {"by": "on call"}))["state"] == "acknowledged"
    await hook.restart()
    await hook.spike("web")
    assert await hook.fired() == ["web"]
    await hook.post(f"{path}/resolve")
    assert (await hook.http.post(f"{path}/resolve")).status_code == 409
    shown = await hook.get(path)
    assert [note["what"] for note in shown["history"]] == [
        "opened",
        "woke",
        "acknowledged",
        "resolved",
    ]
    assert [one["notice"] for one in shown["firings"]] == ["resolved", None]
    await hook.after("1s")
    await hook.spike("web")
    assert await states(hook) == [("resolved", "user", 1), ("open", None, 1)]
    await subscriber.received(3)


async def test_a_resolved_notice_waits_for_the_wake_that_is_being_retried(hook):
    await hook.trigger(resolve_after="0s")
    subscriber = await hook.subscriber(
        Reply(503, headers={"Retry-After": "600"}), {}, resolved=True
    )
    await hook.spike("web")
    await subscriber.received(1)

    async def is_waiting():
        return (await hook.get("/api/subscriptions"))[0]["health"]["last_error"]

    await eventually(is_waiting)
    await hook.after("2m")
    await hook.after("9m")
    events = [request.json.get("event", "firing") for request in await subscriber.received(3)]
    assert events == ["firing", "firing", "resolved"]


async def test_the_servers_downtime_does_not_pass_for_recovery(hook):
    await hook.trigger(repeat="never")
    await hook.spike("web")
    await hook.judged()
    await hook.stop()
    hook.clock.advance("1h")
    await hook.start()
    await hook.after("4m")
    await hook.spike("web")
    assert await states(hook) == [("open", None, 1)]


async def test_removing_a_trigger_closes_its_incidents(hook):
    await hook.trigger()
    await hook.spike("web")
    await hook.judged()
    await hook.call("DELETE", "/api/triggers/spike")
    await eventually(lambda: hook.get("/api/incidents?state=resolved"))
    assert await states(hook) == [("resolved", "trigger_removed", 1)]


async def test_entities_beyond_the_limit_are_counted(hook, monkeypatch):
    monkeypatch.setattr(tracker, "MOST_ENTITIES", 2)
    await hook.trigger()
    await hook.send([{"service": name, "value": 1} for name in "abc"])
    assert await hook.fired() == ["a", "b"]
    assert (await hook.get("/api/triggers/spike"))["health"]["turned_away"] == 1
