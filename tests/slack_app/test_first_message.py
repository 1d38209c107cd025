"""A thread's first message follows its incident."""

from html import escape

from aiohttp import web

from tests.slack_app.conftest import in_time, open_incident, shown
from tests.support.server import SPIKE, eventually
from tests.support.slack import CHANNEL, buttons_of, text_of


async def test_it_shows_changes_from_anywhere_also_across_a_restart(server, slack):
    await server.call("PATCH", "/api/triggers/spike", {"severity": "warning"})
    await server.trigger("worse", condition=SPIKE | {"predicate": "> 10"})
    incident = await open_incident(server, slack, "web")
    [first] = slack.calls["chat.postMessage"]
    assert "Open, and not acknowledged\nWarning · 1 alert on web" in text_of(first)
    assert list(buttons_of(first)) == ["Acknowledge", "Resolve", "Silence", "Right cause?"]

    await server.post(f"{incident}/acknowledge", {"by": "<!here>"})
    await server.call("PUT", f"{incident}/owner", {"owner": "Cy"})
    await server.restart()
    assert "Acknowledged by &lt;!here&gt;" in text_of(await shown(server, slack, "Owner: Cy"))
    await server.send({"service": "web", "value": 70})
    head = await shown(server, slack, "Open, and not acknowledged\nCritical · 2 alerts on web")
    assert "Acknowledge" in buttons_of(head) and "Why it fired" in text_of(head)
    await shown(server, slack, escape((await server.get(incident))["title"]))

    await server.after("20m")
    await shown(server, slack, "UTC: it recovered")
    await in_time(server, lambda: not server.deps.control.slack_threads.watched())
    await server.post(f"{incident}/feedback", {"cause": "Logs", "fix": "Rotate them"})
    await shown(server, slack, ": Logs\nFix: Rotate them")


async def test_a_merged_incidents_thread_stands_for_the_one_that_stays_and_its_members(
    server, slack, incident
):
    other, kept = await open_incident(server, slack, "db"), incident.rpartition("/")[2]
    await open_incident(server, slack, "cart")
    await server.post(f"{other}/merge", {"into": kept})
    head = await shown(server, slack, f"Merged into {kept}", 1)
    assert "Merged" not in text_of(await shown(server, slack, "2 alerts on web, db"))
    await slack.press("Acknowledge", message=head)
    for place in (0, 1):
        await shown(server, slack, "Acknowledged by Ada", place)

    await server.post(f"{other}/silence", {"duration": "2h"})
    silences = await server.get("/api/silences")
    assert sorted(value for one in silences for value in one["match"].values()) == ["db", "web"]
    await server.post(f"{incident}/silence", {"duration": "4h"})
    await shown(server, slack, "Silenced until 2026-03-04 14:00 UTC: 2 of 2 alerts")
    await server.post(f"{incident}/resolve")
    refused = await server.http.post(f"{incident}/silence", json={"duration": "2h"})
    assert refused.status_code == 409


async def test_a_thread_by_firing_has_its_incidents_state_and_buttons(server, slack):
    [own] = await server.get("/api/subscriptions")
    await server.post("/unsubscribe", {"subscription_id": own["subscription_id"]})
    await server.post("/subscribe", {"url": f"slack://channel/{CHANNEL}", "trigger": "spike"})
    await open_incident(server, slack, "web")
    await slack.press("Acknowledge")
    assert "spike · web\nIncident: web" in text_of(await shown(server, slack, "Acknowledged by"))


async def test_updates_keep_to_the_rate_limit_and_hold_up_no_wake(server, slack, incident):
    others = [await open_incident(server, slack, name) for name in ("db", "cart")]
    updates = slack.calls["chat.update"]
    slack.failures["chat.update"] = [web.Response(status=429, headers={"Retry-After": "60"})]
    for path in (incident, *others):
        await server.post(f"{path}/acknowledge")
    await in_time(server, lambda: server.deps.slack_jobs.failures)
    assert "Slack job updates: HTTP 429" in (await server.get("/health"))["detail"]
    held_at, before = server.clock.now(), len(updates)
    await server.after("30s")
    await open_incident(server, slack, "mail")
    assert len(updates) == before

    del slack.messages[slack.heads[0]["ts"]]  # someone has deleted it
    await server.after("30s")
    await eventually(lambda: len(updates) > before)
    await server.get("/health")
    assert len(updates) == before + 1
    for place in (0, 1):
        await shown(server, slack, "Acknowledged", place)
    assert server.clock.now() - held_at >= 61_200_000
    assert (await server.get("/health"))["status"] == "ok"


async def test_without_socket_mode_there_is_no_button_and_no_update(server, slack, incident):
    await server.restart(slack_app_token=None)
    await in_time(server, lambda: not buttons_of(slack.heads[0]))
    await server.spike("db")
    await eventually(lambda: len(slack.heads) == 2)
    for one in await server.get("/api/incidents"):
        await server.post(f"/api/incidents/{one['incident_id']}/resolve")
    await in_time(server, lambda: not server.deps.control.slack_threads.watched())
    assert slack.heads[1] == slack.calls["chat.postMessage"][1] | {"ts": slack.heads[1]["ts"]}
    assert not buttons_of(slack.heads[1]) and not slack.sockets
