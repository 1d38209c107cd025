"""Subscribers that want only some incidents, or only those that need a person."""

import pytest

from tests.support.mcp_client import bearer, over_http
from tests.support.mock_http import HANG, Reply
from tests.support.model import add_agent, conclude, ended_runs, use_model
from tests.support.pagerduty import add_pager, alert, incident_of, settled, watch_alerts
from tests.support.server import TOKEN, eventually
from tests.support.traces import Shop
from wakeline.model.durations import MINUTE

BY_INCIDENT = {"trigger": None, "per": "incident"}
SERVICES = """
services:
- {name: mailer, owner: Post, depends_on: [archive]}
- {name: archive, owner: Storage, aliases: [vault]}
"""


@pytest.fixture
async def server(secured):
    await watch_alerts(secured)
    return secured


async def paged(server, pager, after="0s"):
    await server.after(after)
    await settled(server)
    return [page["custom_details"]["about"] for page in pager.pages]


async def test_an_acknowledged_incident_that_spreads_wakes_the_new_team_or_waits_for_it(server):
    await server.apply(SERVICES)
    wanted = {"owners": "post"}, {"services": ["Mailer"]}, {"services": "vault"}
    by_owner, by_name, by_alias = [await add_pager(server, **one) for one in wanted]
    later = await add_pager(server, owners="Post", escalate_after="10m")
    await alert(server, "Full", "archive")
    path = await incident_of(server, "archive")
    await server.post(f"{path}/acknowledge")
    assert (await paged(server, by_owner), by_name.pages, len(by_alias.pages)) == ([], [], 1)
    await alert(server, "Down", "mailer")
    assert await paged(server, by_owner) == ["Critical · 2 alerts on mailer and archive"]
    assert (len(by_name.pages), (await server.get(path))["state"]) == (1, "open")
    await server.post(f"{path}/acknowledge")
    await alert(server, "Slow", "mailer")
    assert await paged(server, later, "11m") == []


async def test_the_origin_needs_no_alert_to_wake_its_team(start_server):
    server = await start_server()
    shop = await Shop(server).set_up(triggers=False)
    failing = {"aggregate": "count", "predicate": "> 2", "window": "1m"}
    filters = [("service", "web"), ("status", "error")]
    await shop.watch("web", failing, *({"field": f, "op": "eq", "value": v} for f, v in filters))
    own, other = [await add_pager(server, services=name) for name in ("payments", "search")]
    later = await add_pager(server, services="payments", escalate_after="1m")
    await shop.run(20, payments="KeyError: 'EUR'")
    assert (len(await paged(server, own)), other.pages) == (1, [])
    await server.post(f"{await incident_of(server, 'payments')}/acknowledge")
    await shop.alert("CheckoutDown", service="checkout")
    assert await paged(server, later, "1m") == []


async def test_nobody_acknowledges_so_a_person_is_paged_once_with_the_finding(server):
    pager = await add_pager(server, escalate_after="10m")
    hook = await server.subscriber(trigger=None, escalate_after="10m", repeat="30m")
    await use_model(server, conclude("e1", cause="The disk is full"))
    await add_agent(server, **BY_INCIDENT)
    await alert(server, "Down", "mailer")
    await ended_runs(server)
    assert await paged(server, pager, "599s") == []
    server.clock.advance("1s")
    await pager.received(1)
    [about] = await paged(server, pager, "30m")
    assert "as nobody has acknowledged it within 10m.\n\nFinding of sre: The disk is full" in about
    first, reminder = (one.json for one in hook.requests)
    assert (first["escalation"]["reason"], reminder["occasion"]) == ("unacknowledged", "reminder")
    history = (await server.get(await incident_of(server, "mailer")))["history"]
    [line] = [one["detail"] for one in history if one["what"] == "escalated"]
    assert "pagerduty+http://••••••••" in line and line.endswith("acknowledged it within 10m")
    assert len(pager.events) == 1


async def test_what_is_acknowledged_resolved_or_silenced_in_time_pages_nobody(server):
    pager = await add_pager(server, escalate_after="10m")
    for service in ("seen", "over", "muted", "forgotten"):
        await alert(server, "Down", service)
    await server.post(f"{await incident_of(server, 'seen')}/acknowledge")
    await alert(server, "Down", "over", status="resolved")
    silence = {"match": {"service": "muted"}, "duration": "1h", "reason": "x"}
    await server.after("599s")
    await server.post("/api/silences", silence)
    assert await paged(server, pager, "30s") == []
    assert await paged(server, pager, "5s") == [
        "Critical · 1 alert on forgotten\n\nEscalated, as nobody has acknowledged it within 10m."
    ]
    assert pager.actions == ["trigger"]


async def test_a_higher_severity_after_an_acknowledgement_starts_the_wait_again(server):
    pager = await add_pager(server, escalate_after="10m")
    await alert(server, "Slow", "mailer", "warning")
    await server.post(f"{await incident_of(server, 'mailer')}/acknowledge")
    await server.after("9m")
    await alert(server, "Down", "mailer")
    assert await paged(server, pager, "9m") == []
    assert len(await paged(server, pager, "1m")) == 1


async def test_a_later_alert_on_the_service_ends_neither_a_wait_nor_a_page(server):
    at_once = await add_pager(server, min_severity="critical")
    later = await add_pager(server, min_severity="critical", escalate_after="10m")
    await alert(server, "Down", "mailer")
    await server.after("7m")
    await alert(server, "Slow", "mailer", "warning")
    assert (len(await paged(server, later, "3m")), at_once.actions) == (1, ["trigger"])
    await server.post(f"{await incident_of(server, 'mailer')}/acknowledge")
    await server.after("10m")
    await alert(server, "Full", "mailer")  # too late to be the same outage
    assert (len(await paged(server, at_once)), len(at_once.open)) == (2, 2)


async def test_an_incident_wakes_once_it_is_severe_enough_and_no_silence_covers_that(server):
    pager = await add_pager(server, min_severity="Critical")
    silence = {"match": {"alertname": "Down"}, "duration": "5m", "reason": "x"}
    await server.post("/api/silences", silence)
    await alert(server, "Slow", "mailer", "warning")
    why = await server.get("/api/triggers/alerts/why?entity=mailer")
    assert why["answer"] == "conditions_not_met" and pager.key not in why["text"]
    await server.post(f"{await incident_of(server, 'mailer')}/acknowledge")
    await alert(server, "Down", "mailer")
    assert await paged(server, pager) == []
    assert await paged(server, pager, "6m") == ["Critical · 2 alerts on mailer"]


async def test_a_silence_over_an_alert_that_has_cleared_stops_the_page_for_a_failed_agent(server):
    pager = await add_pager(server, escalate_if_agent_fails=True)
    await server.subscriber(trigger=None)
    await server.webhook()
    await server.trigger()
    for service in ("muted", "by-label", "loud"):
        await server.spike(service)
    await server.after("2m")
    await server.post(f"{await incident_of(server, 'muted')}/silence", {"duration": "1h"})
    silence = {"match": {"service": "by-label"}, "duration": "1h", "reason": "x"}
    await server.post("/api/silences", silence)
    await server.after("40s")
    for entity in ("muted", "by-label", "loud"):
        finding = {"entity": entity, "finding": "See e1", "verdict": "inconclusive"}
        await server.post("/api/projects/Default/findings", finding)
    await paged(server, pager)
    assert [page["source"] for page in pager.pages] == ["loud"]


async def test_an_alert_that_has_cleared_pages_only_if_it_relapses(server):
    await server.webhook()
    await server.trigger()
    pager = await add_pager(server, escalate_after="3m")
    await server.spike("web")
    await server.after("2m")
    assert await paged(server, pager, "2m") == []
    await server.spike("web")
    assert len(await paged(server, pager)) == 1


async def test_a_merge_or_a_split_does_not_put_the_page_off(server):
    pager = await add_pager(server, escalate_after="10m")
    await alert(server, "Down", "mailer")
    await server.after("5m")
    await alert(server, "Full", "archive")
    kept = await incident_of(server, "archive")
    into = {"into": kept.rpartition("/")[2]}
    await server.post(f"{await incident_of(server, 'mailer')}/merge", into)
    await server.post(f"{kept}/split", {"members": ["mailer"]})
    assert len(await paged(server, pager, "5m")) == 2


async def test_an_agents_acknowledgement_does_not_stand_in_for_a_persons(server):
    pager = await add_pager(server, escalate_after="10m")
    keys = [
        bearer(
            (await server.post("/api/keys", {"name": name, "scopes": ["read", "respond"]}))[
                "secret"
            ]
        )
        for name in ("agent", "ada")
    ]
    await server.http.post("/subscribe", json={"url": server.mock().url}, headers=keys[0])
    for service, key in zip(("by-key", "by-person"), keys, strict=True):
        await alert(server, "Down", service)
        await server.http.post(f"{await incident_of(server, service)}/acknowledge", headers=key)
    await alert(server, "Down", "by-tool")
    path = await incident_of(server, "by-tool")
    async with over_http(server.url, TOKEN) as agent:
        reply = await agent.json("acknowledge_incident", incident_id=path.rpartition("/")[2])
    assert reply["state"] == "open" and "until a person" in reply["warnings"][0]
    await paged(server, pager, "10m")
    assert sorted(page["source"] for page in pager.pages) == ["by-key", "by-tool"]
    assert "taken" in [one["what"] for one in (await server.get(path))["history"]]


@pytest.mark.parametrize(
    ("reply", "agent", "why"),
    [
        (conclude("e1", inconclusive=True), {"trigger": "alerts"}, "inconclusive.\n\nFinding of"),
        (conclude("e1"), BY_INCIDENT | {"daily_cap": 0}, "sre did not run: the agent has had 0"),
        (conclude("e1"), BY_INCIDENT | {"enabled": False}, "no agent was woken"),
    ],
)
async def test_an_agent_that_does_not_explain_it_pages_at_once(server, reply, agent, why):
    pager = await add_pager(server, escalate_after="1h", escalate_if_agent_fails=True)
    await use_model(server, reply)
    await add_agent(server, **agent)
    await alert(server, "Down", "mailer")
    await pager.received(1)
    [about] = await paged(server, pager, "2h")
    assert why in about


async def test_a_finding_pages_nobody_until_a_graver_alert_defeats_the_agent(server):
    pager = await add_pager(server, escalate_if_agent_fails=True)
    model = await use_model(server, conclude("e1"))
    await add_agent(server, **BY_INCIDENT)
    await alert(server, "Slow", "mailer", "warning")
    await ended_runs(server)
    assert await paged(server, pager, "14m") == []
    model.script(Reply(401))
    await alert(server, "Down", "mailer")
    await eventually(lambda: pager.pages)
    assert "the agent sre failed: the provider" in (await paged(server, pager))[0]


async def test_the_last_agent_of_a_handoff_has_the_last_word(server):
    pager = await add_pager(server, escalate_if_agent_fails=True)
    await use_model(server, conclude("e1", inconclusive=True), conclude("e1"))
    await add_agent(server, "expert", trigger=None, enabled=False)
    handoffs = [{"verdict": "inconclusive", "agent": "expert"}]
    await add_agent(server, "triage", handoffs=handoffs, **BY_INCIDENT)
    await alert(server, "Down", "mailer")
    await ended_runs(server, 2)
    assert await paged(server, pager, "1h") == []


async def test_an_outside_agent_has_ten_minutes_to_record_a_finding(server):
    pager = await add_pager(server, escalate_if_agent_fails=True)
    await server.subscriber(trigger=None)
    for service in ("explained", "worse", "puzzling", "ignored"):
        await alert(server, "Slow", service, "warning")
    for entity, verdict in (("explained", "ok"), ("worse", "ok"), ("puzzling", "inconclusive")):
        finding = {"entity": entity, "finding": "See e1", "verdict": verdict}
        await server.post("/api/projects/Default/findings", finding)
    await pager.received(1)
    await server.after("1m")
    await alert(server, "Down", "worse")  # its finding was about something milder
    assert len(await paged(server, pager, "8m")) == 1
    assert "no agent has answered within 10m" in (await paged(server, pager, "1m"))[-1]
    assert (await paged(server, pager, "1m"))[-1].startswith("Critical · 2 alerts on worse")
    assert [page["source"] for page in pager.pages] == ["puzzling", "ignored", "worse"]


async def test_an_escalation_survives_kills_and_pages_once(killable):
    server = killable
    await watch_alerts(server)
    pager = await add_pager(server, escalate_after="10m")
    pager.script(HANG, pager.enqueue)
    await alert(server, "Down", "mailer")
    await eventually(lambda: server.get("/api/incidents"))
    await server.kill()  # while it waits
    assert pager.requests == []
    server.now += 11 * MINUTE
    await server.start()
    await pager.received(1)
    await server.kill()  # while the page is on its way
    await server.start()
    await pager.received(2)
    await server.advance(20 * MINUTE)
    path = await incident_of(server, "mailer")
    assert (await server.post(f"{path}/resolve"))["incident_wakes"] == 1
    first, again, _ = await pager.received(3)
    assert first.body == again.body
    await eventually(lambda: pager.actions == ["trigger", "resolve"])
