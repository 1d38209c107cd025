"""When a subscriber by incident is woken again, and what people do to incidents."""

import pytest

from tests.support.model import conclude, ended_runs, use_model
from tests.support.server import eventually
from tests.support.traces import Shop


@pytest.fixture
async def shop(server):
    return await Shop(server).set_up(triggers=False, resolved=True)


async def occasions(shop):
    return [(wake["occasion"], wake["severity"]) for wake in await shop.wakes()]


async def two_incidents(shop):
    await shop.alert("QueueFull", service="mailer")
    await shop.server.after("1s")
    await shop.alert("BackupFailed", service="archive")
    return [f"/api/incidents/{one['incident_id']}" for one in await shop.incidents()]


async def test_only_a_higher_severity_wakes_again_even_after_an_acknowledgement(shop):
    await shop.alert("Noticed", service="mailer", severity="Info")
    await shop.alert("CertExpiresSoon", service="mailer", severity="warning")
    await shop.alert("QueueLong", service="mailer", severity="warning")
    [incident] = await shop.incidents()
    await shop.server.post(f"/api/incidents/{incident['incident_id']}/acknowledge")
    await shop.alert("TotalOutage", service="mailer", severity="sev-unheard-of")
    await shop.alert("AlsoDown", service="mailer")
    assert await occasions(shop) == [
        ("opened", "info"),
        ("escalated", "warning"),
        ("escalated", "critical"),
    ]
    assert "TotalOutage" in (await shop.wakes())[2]["payload"]
    [incident] = await shop.incidents()
    assert (incident["state"], incident["severity"], incident["wakes"]) == ("open", "critical", 3)


async def test_a_triggers_severity_is_that_of_its_alerts(shop):
    server = shop.server
    await server.webhook()
    await server.trigger("high", severity="warning")
    await server.trigger(
        "very_high",
        condition={"aggregate": "max", "field": "value", "predicate": "> 5", "window": "1m"},
    )
    for value in (1, 9):
        await server.send({"service": "mailer", "value": value})
        await server.judged()
    assert await occasions(shop) == [("opened", "warning"), ("escalated", "critical")]


async def test_a_reminder_goes_only_to_whoever_asked_until_it_is_acknowledged(shop):
    server = shop.server
    asking = await server.subscriber(trigger=None, repeat="30m")
    await shop.alert("QueueFull", service="mailer")
    await server.restart()
    await server.after("30m")
    assert [one.json["occasion"] for one in await asking.received(2)] == ["opened", "reminder"]
    [incident] = await shop.incidents()
    await server.post(f"/api/incidents/{incident['incident_id']}/acknowledge")
    await server.after("1h")
    await server.post(f"/api/incidents/{incident['incident_id']}/resolve")
    assert [one.json.get("occasion") for one in await shop.agent.received(2)] == ["opened", None]
    assert (await server.get("/api/incidents"))[0]["wakes"] == 2


async def test_a_silenced_alert_has_woken_nobody(shop):
    server = shop.server
    silence = {
        "match": {"service": "mailer"},
        "trigger": "alerts",
        "duration": "10m",
        "reason": "x",
    }
    await server.post("/api/silences", silence)
    await shop.alert("QueueFull", service="mailer")
    await shop.alert("Down", service="archive")
    assert [wake["key"] for wake in await shop.wakes()] == ["archive"]
    await server.after("11m")
    assert [wake["key"] for wake in await shop.wakes()] == ["archive", "mailer"]


async def test_a_silence_stops_the_reminders(server):
    shop = await Shop(server).set_up(triggers=False, repeat="10m")
    await shop.alert("QueueFull", service="mailer")
    await server.post(
        "/api/silences", {"match": {"service": "mailer"}, "duration": "1h", "reason": "x"}
    )
    [incident] = await shop.incidents()

    async def has_taken_hold():
        shown = await server.get(f"/api/incidents/{incident['incident_id']}")
        return shown["members"][0]["silenced_by"]

    await eventually(has_taken_hold)  # with no time passing, as a reminder may be due any moment
    await server.after("31m")
    assert len(await shop.wakes()) == 1
    await server.after("30m")
    assert len(await shop.wakes()) == 2


async def test_whoever_subscribes_during_an_outage_is_woken_when_it_next_fires(shop):
    await shop.alert("QueueFull", service="mailer")
    late = await shop.server.subscriber(trigger=None)
    await shop.server.after("1m")
    await shop.alert("QueueFull", service="mailer")
    await late.received(1)
    assert len(shop.agent.requests) == 1


async def test_a_merged_incidents_id_stays_valid_and_whoever_was_woken_is_told(shop):
    server = shop.server
    kept, gone = await two_incidents(shop)
    merged = await server.post(f"{gone}/merge", {"into": kept.rpartition("/")[2], "by": "on call"})
    assert (merged["services"], merged["firing_count"]) == (["mailer", "archive"], 2)
    notice = (await shop.agent.received(3))[2].json
    assert (notice["ending"], notice["merged_into"]) == ("merged", merged["incident_id"])
    await server.restart()
    await shop.alert("DiskFull", service="archive")
    shown = await server.get(gone)
    assert shown["incident_id"] == merged["incident_id"]
    assert "on call merged them" in [one["reason"] for one in shown["members"]]
    assert (await server.post(f"{gone}/resolve"))["ending"] == "user"
    assert len(await shop.wakes()) == 2 and await shop.incidents() == []


async def test_a_split_wakes_for_what_was_taken_out_and_it_stays_out(server):
    shop = await Shop(server).set_up()
    await shop.run(20, payments="KeyError: 'EUR'")
    [whole] = await shop.incidents()
    path = f"/api/incidents/{whole['incident_id']}"
    new = await server.post(f"{path}/split", {"members": ["web"]})
    await shop.run(20, payments="KeyError: 'EUR'")
    await shop.reviewed("payments", "web")
    assert (await server.get(path))["services"] == ["payments", "checkout"]
    assert [wake["incident_id"] for wake in await shop.wakes()] == [
        whole["incident_id"],
        new["incident_id"],
    ]


async def test_a_merge_or_split_that_cannot_be_made_says_why(shop):
    one, other = await two_incidents(shop)
    own_id = one.rpartition("/")[2]
    await shop.server.post(f"{other}/resolve")
    for path, body, status, words in [
        (f"{one}/merge", {"into": own_id}, 400, "same incident"),
        (f"{one}/merge", {"into": "inc_0"}, 404, "no incident"),
        (f"{other}/merge", {"into": own_id}, 409, "already resolved"),
        (f"{one}/split", {"members": ["mailer"]}, 400, "has to stay"),
        (f"{one}/split", {"members": ["nobody"]}, 400, "no open member 'nobody'"),
    ]:
        reply = await shop.server.http.post(path, json=body)
        assert (reply.status_code, words in reply.text) == (status, True), reply.text
    assert len(await shop.incidents()) == 1


async def test_pausing_a_trigger_removes_only_its_members(shop):
    server = shop.server
    await server.webhook()
    await server.trigger()
    await server.spike("mailer")
    await shop.alert("QueueFull", service="mailer")
    await server.post("/api/triggers/spike/pause")

    async def ended():
        [incident] = await shop.incidents()
        members = (await server.get(f"/api/incidents/{incident['incident_id']}"))["members"]
        return [one["trigger"] for one in members if one["ended_at"]]

    assert await eventually(ended) == ["spike"]


async def test_projects_share_no_incident(shop):
    server = shop.server
    await server.apply(
        """
        projects: [{name: bank, objects: [{kind: source, name: ledger}, {kind: trigger, name: t}]}]
        sources: [{name: ledger, connector: webhook, config: {key: mailer, text_template: '{say}'}}]
        triggers:
        - {name: t, sources: [ledger], condition: {aggregate: count, predicate: '> 0', window: 1m}}
        """
    )
    bank = await server.subscriber(trigger=None, project="bank", per="incident")
    await server.send({"say": "confidential"}, "ledger")
    await bank.received(1)
    await shop.alert("QueueFull", service="mailer")
    [request] = await shop.agent.received(1)
    assert "confidential" not in request.body.decode()
    assert len(await shop.incidents()) == 2


async def test_a_built_in_agent_investigates_an_incident_once(server):
    shop = await Shop(server).set_up()
    await use_model(server, conclude("e1"))
    await server.apply(
        "agents: [{name: sre, prompt: Find the cause, per: incident, enabled: true}]"
    )
    await shop.run(20, payments="KeyError: 'EUR'")
    [wake], [run] = await shop.wakes(), await ended_runs(server)
    assert wake["run_ids"] == [run["id"]]
