"""One page for each incident, resolved with it."""

import pytest

from tests.support.pagerduty import KEY, add_pager, alert, incident_of, settled, watch_alerts
from tests.support.senders import pagerduty
from tests.support.server import eventually
from wakeline.model.subscribers import PagerDutyService


@pytest.fixture
async def pager(server):
    await watch_alerts(server)
    return await add_pager(server)


async def merge(server, gone, kept):
    into = (await incident_of(server, kept)).rpartition("/")[2]
    await server.post(f"{await incident_of(server, gone)}/merge", {"into": into})


@pytest.mark.parametrize(
    ("url", "host"),
    [
        (f" PagerDuty://{KEY}/ ", "events.pagerduty.com"),
        (f"pagerduty://{KEY}@events.eu.pagerduty.com", "events.eu.pagerduty.com"),
    ],
)
def test_the_url_names_the_region(url, host):
    assert PagerDutyService.at(url).events_url == f"https://{host}/v2/enqueue"


async def test_an_incident_is_one_page_and_is_resolved_with_it(server, pager):
    await alert(server, "Slow", "mailer", "warning")
    await settled(server)
    await alert(server, "Down", "mailer")
    await server.post(f"{await incident_of(server, 'mailer')}/resolve")
    await settled(server)
    [page] = pager.pages
    assert (pager.actions, pager.open) == (["trigger", "trigger", "resolve"], set())
    assert (page["source"], page["severity"]) == ("mailer", "warning")
    assert page["summary"].startswith("mailer: Slow")
    assert "Slow" in page["custom_details"]["briefing"]


async def test_a_page_is_resolved_when_its_trigger_is_deleted(server, pager):
    await alert(server, "Down", "mailer")
    await server.call("DELETE", "/api/triggers/alerts?force=true")
    await eventually(lambda: pager.actions == ["trigger", "resolve"])


async def test_a_merge_of_two_paged_incidents_leaves_one_page(server, pager):
    await alert(server, "Down", "mailer")
    await alert(server, "Full", "archive")
    kept = await incident_of(server, "mailer")
    await merge(server, "archive", "mailer")
    await settled(server)
    assert pager.open == {f"wakeline-{kept.rpartition('/')[2]}"}
    await server.post(f"{kept}/resolve")
    await settled(server)
    assert (len(pager.pages), pager.open) == (2, set())


async def test_the_only_page_outlasts_a_merge_and_its_resolve_waits_for_it(server):
    await watch_alerts(server)
    pager = await add_pager(server, services=["archive"])
    pager.refuses = lambda event: event["event_action"] == "trigger" and 503
    await alert(server, "Down", "mailer")
    await alert(server, "Full", "archive")
    await pager.received(1)
    await merge(server, "archive", "mailer")
    await server.post(f"{await incident_of(server, 'mailer')}/resolve")
    await eventually(lambda: not server.deps.control.firings.series_to_compose())
    await server.after("2s")
    await pager.received(2)
    pager.refuses = lambda event: None

    def is_through():
        server.clock.advance("10s")
        return len(pager.events) == 2

    await eventually(is_through)
    assert (pager.actions, pager.open) == (["trigger", "resolve"], set())


async def test_a_failed_page_is_sent_again_only_while_its_incident_is_open(server, pager):
    pager.refuses = lambda event: event["event_action"] == "trigger" and 400
    await alert(server, "Down", "mailer")
    await alert(server, "Full", "archive")
    await server.post(f"{await incident_of(server, 'mailer')}/resolve")
    await settled(server)
    failed = await server.http.get("/api/deliveries/failed")
    assert (failed.json()["total"], KEY in failed.text) == (2, False)
    pager.refuses = lambda event: None
    await server.post("/api/deliveries/failed/redeliver", {})
    await settled(server)
    assert [page["source"] for page in pager.pages] == ["archive"]


async def test_the_echo_of_a_page_wakes_nobody(server, pager):
    agent = await server.subscriber(trigger=None)
    await server.trigger(
        "all", ["pagerduty"], {"aggregate": "count", "predicate": "> 0", "window": "1m"}
    )
    await alert(server, "Down", "mailer")
    await settled(server)
    echo = {"id": "Q1", "title": pager.pages[0]["summary"], "incident_key": None}
    sent = pagerduty(data=echo | {"service": {"summary": "Ops"}})
    sent["event"]["occurred_at"] = server.ago(0)
    await server.send(sent, "pagerduty")
    await settled(server)
    assert ({*await server.fired()}, len(agent.requests), len(pager.events)) == ({"mailer"}, 1, 1)
    assert [one["event_type"] for one in await server.events("pagerduty")] == ["page.triggered"]


async def test_pagerduty_is_not_paged_for_what_it_has_paged_for(server, pager):
    for service, urgency in (("mailer", "high"), ("archive", "low")):
        own = {"id": service, "title": "Stuck", "service": {"summary": service}, "urgency": urgency}
        sent = pagerduty(data=own)
        sent["event"]["id"] = service
        await server.send(sent, "pagerduty")
    await settled(server)
    assert (len(await server.get("/api/incidents")), pager.events) == (2, [])
    await server.after("1s")
    for service in ("mailer", "archive"):
        await alert(server, "Down", service)
    await settled(server)
    assert [page["source"] for page in pager.pages] == ["archive"]
