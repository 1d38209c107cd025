"""A press acts once, for those who may."""

import asyncio
import threading

from aiohttp import web

from tests.slack_app.conftest import answered, history, open_incident, set_up, shown
from tests.support.server import eventually
from tests.support.slack import ADA, APP, BEN, BOT, ON_CALL, STRANGER, TEAM, buttons_of
from wakeline.model.clock import Clock
from wakeline.model.errors import Unavailable

NAME = "Ada Lovelace (Slack U0ADA)"
RESPONDERS = "/api/settings/slack-responders"


async def test_a_press_acts_once_though_it_is_sent_twice_and_the_socket_drops(
    server, slack, incident, monkeypatch
):
    # Where a subscriber escalates, only a person's acknowledgement counts.
    await server.subscriber(trigger=None, escalate_after="1h")
    press, again, bens = (slack.press_of("Acknowledge", who) for who in (ADA, ADA, BEN))
    # The socket drops after the press has arrived, and before Slack is told so.
    rows = server.deps.control.slack_requests
    add, is_stored, goes_on = rows.add, threading.Event(), threading.Event()
    monkeypatch.setattr(rows, "add", lambda one: (add(one), is_stored.set(), goes_on.wait(30)))
    lost = await slack.send(press, wait=False)
    await eventually(is_stored.is_set)
    await slack.sockets[-1][0].close()
    goes_on.set()
    await eventually(lambda: len(slack.calls["apps.connections.open"]) == 2 and slack.sockets)
    for payload in (press, press, again):
        await slack.send(payload)
    await answered(server)
    await slack.send(bens)
    await answered(server)

    assert lost not in slack.acknowledged
    assert await history(server, incident, "acknowledged") == [NAME]
    [entry] = await server.get("/api/audit?kind=incident")
    assert (entry["actor"], entry["actor_name"]) == ("slack:U0ADA", NAME)
    assert slack.told(ADA) == []
    assert slack.told(BEN) == [f"Nothing was done: {NAME} has already acknowledged it."]
    head = await shown(server, slack, f"Acknowledged by {NAME}")
    assert list(buttons_of(head)) == ["Resolve", "Silence", "Right cause?"]

    await slack.press("Resolve", BEN)
    head = await shown(server, slack, f"UTC by Ben (Slack U0BEN) · acknowledged by {NAME}")
    assert list(buttons_of(head)) == ["Right cause?"]
    assert (await server.get(incident))["ending"] == "user"


async def let_act(server, *responders):
    await server.call("PUT", RESPONDERS, {"responders": responders})


async def test_only_listed_people_of_the_workspace_may_act(start_server, slack):
    server = await start_server(**slack.settings | {"slack_responders": ()})
    await set_up(server)
    incident = await open_incident(server, slack, "web")
    await slack.press("Acknowledge")
    await answered(server)
    assert "not among Wakeline's responders" in slack.told(ADA)[0]
    refused = await server.http.put(RESPONDERS, json={"responders": ["@ada"]})
    assert "is not the id of a Slack member" in refused.json()["detail"]
    pasted = f"s0gone,\r\n{ON_CALL} {ON_CALL}"
    reply = await server.call("PUT", RESPONDERS, {"responders": pasted})
    assert reply["responders"] == ["S0GONE", ON_CALL]
    await slack.press("Acknowledge")
    await slack.open_form("Silence", BEN)
    await answered(server)
    assert "no_such_subteam; check the ids" in slack.told(ADA)[1]

    outsiders = {
        "U0CONNECT": {"team_id": "T0OTHER", "enterprise_user": {"enterprise_id": "E0OTHER"}},
        "U0HIDDEN": {"team_id": TEAM, "is_stranger": True},
        "U0LEFT": {"team_id": TEAM, "deleted": True},
        "U0UNKNOWN": None,
    }
    guest, of_the_grid = "U0GUEST", "W0GRID"
    slack.users |= outsiders | {guest: {"team_id": TEAM, "is_restricted": True}}
    slack.users[of_the_grid] = {"team_id": "T0NEXT", "enterprise_user": {"enterprise_id": "E0HOME"}}
    slack.groups[ON_CALL] += [guest, of_the_grid]
    await let_act(server, ON_CALL, *outsiders)
    await server.after("1m")  # a group's members are remembered for that long
    form = await slack.open_form("Silence", of_the_grid)
    for user in (guest, *outsiders):
        await slack.press("Acknowledge", user)
    for label in ("Acknowledge", "Resolve", "Silence", "Right cause?"):
        await slack.press(label, STRANGER)
    await slack.send(slack.submission_of(form, STRANGER))
    await slack.send(slack.mention_of("what happened?", STRANGER))
    await answered(server)

    assert (await server.get(incident))["state"] == "open"
    assert await server.get("/api/silences") == await server.get("/api/runs") == []
    assert await server.get("/api/audit?kind=incident") == slack.replies == []
    assert len(slack.calls["views.open"]) == 2
    whys = {STRANGER: "add your member id, U0EVE", guest: "a guest may act only if"}
    for user, why in (whys | dict.fromkeys(outsiders, "only people of the workspace")).items():
        assert [why in line for line in slack.told(user)] == [True] * (6 if user == STRANGER else 1)

    slack.groups[ON_CALL].remove(of_the_grid)
    await server.after("1m")
    await slack.press("Resolve", of_the_grid)
    await answered(server)
    assert "not among" in slack.told(of_the_grid)[0]
    await let_act(server, guest)
    await slack.press("Resolve", guest)
    await shown(server, slack, "by someone (Slack U0GUEST)")


async def test_a_press_fails_visibly_or_waits_while_the_store_or_slack_fails(
    server, slack, incident, monkeypatch, caplog
):
    def fail(_):
        raise Unavailable("the disk is full")

    monkeypatch.setattr(server.deps.control.slack_requests, "add", fail)
    envelope = await slack.send(slack.press_of("Resolve", ADA), wait=False)
    await eventually(lambda: "the disk is full" in caplog.text)
    await slack.send({"type": "shortcut"})  # what is not for the app is acknowledged
    assert envelope not in slack.acknowledged
    monkeypatch.undo()

    press_too_late = slack.press_of("Resolve", ADA)
    for press, down_for in ((slack.press_of("Acknowledge", ADA), "5m"), (press_too_late, "61m")):
        await server.after("1m")  # who they are is remembered for that long
        slack.failures["users.info"] = [web.Response(status=429, headers={"Retry-After": "20"})]
        await slack.send(press)
        await eventually(lambda: "429" in server.deps.slack_jobs.failures.get("requests", ""))
        server.clock.advance(down_for)
        await answered(server)
        await eventually(lambda: not server.deps.slack_jobs.failures)
    assert await history(server, incident, "acknowledged") == [NAME]
    assert ["within an hour" in line for line in slack.told(ADA)] == [True]


async def test_an_action_that_was_done_before_a_crash_is_not_done_again(
    server, slack, incident, monkeypatch
):
    silence, feedback = [await slack.open_form(label) for label in ("Silence", "Right cause?")]
    await answered(server)
    rows, crashed = server.deps.control.slack_requests, set()

    def crashing(store):
        def once(request):
            is_outcome = store is rows_finish or request.answer
            if is_outcome and request.id not in crashed:
                crashed.add(request.id)
                raise Unavailable("the control store is gone")
            store(request)

        return once

    rows_finish = rows.finish
    monkeypatch.setattr(rows, "save", crashing(rows.save))
    monkeypatch.setattr(rows, "finish", crashing(rows_finish))
    await slack.press("Acknowledge")
    await slack.send(slack.submission_of(silence))
    await slack.send(slack.submission_of(feedback, suspect="None of them", fix="a restart"))
    await answered(server)
    await slack.press("Resolve")
    await answered(server)
    assert len(crashed) == 4 and slack.told(ADA) == []
    actions = [one["action"] for one in await server.get("/api/audit?actor=slack:U0ADA")]
    assert sorted(actions) == ["acknowledged", "created", "feedback", "resolved"]
    assert sum("silenced 1 alert" in line for line in slack.replies) == 1


async def test_a_press_survives_kill_9(slack, process, start_server, clock):
    variables = {
        "WAKELINE_SLACK_API_URL": slack.settings["slack_api_url"],
        "WAKELINE_SLACK_BOT_TOKEN": BOT,
        "WAKELINE_SLACK_APP_TOKEN": APP,
        "WAKELINE_SLACK_RESPONDERS": f"{ADA}, {BEN}",
    }
    await set_up(await process.start(**variables))
    await process.spike("web")
    await eventually(lambda: slack.heads)
    slack.failures["users.info"] = ["internal_error"] * 100
    await slack.send(press := slack.press_of("Acknowledge", ADA))
    await eventually(lambda: slack.calls["users.info"])
    await asyncio.to_thread(process.kill)
    slack.failures.clear()
    await eventually(lambda: not slack.sockets)

    assert APP not in process.log.read_text()
    clock.advance(Clock().now() - clock.now())
    server = await start_server(data_dir=process.data_dir, **slack.settings)
    await shown(server, slack, f"Acknowledged by {NAME}")
    await slack.send(press)
    await answered(server)
    [incident] = await server.get("/api/incidents")
    path = f"/api/incidents/{incident['incident_id']}"
    assert await history(server, path, "acknowledged") == [NAME]
