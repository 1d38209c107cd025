"""Slack, against a server on loopback."""

import json
import re

import pytest
import yaml

from tests.support.mock_http import HANG, HANG_UP, Reply
from tests.support.model import add_agent, conclude, ended_runs, use_model
from tests.support.server import SPIKE, eventually

BOT = "xoxb-0000-made-up-for-tests"
CHANNEL = "slack://channel/C0OPS"


@pytest.fixture
async def slack(server):
    """Its server has the source `hook` and the trigger `spike`."""

    def posted(request):
        return {"ok": True, "channel": "C0OPS", "ts": f"17.{len(mock.requests):03}00"}

    mock = server.mock(posted)
    mock.posted = posted
    await server.restart(slack_bot_token=BOT, slack_api_url=f"{mock.url}/api")
    await server.webhook(text_template="{note}")
    await server.trigger(cooldown="0s")
    return mock


async def subscribe(server, url=CHANNEL, **options):
    return await server.post("/subscribe", {"trigger": "spike", "url": url, **options})


def text_of(request):
    return "\n".join(block["text"]["text"] for block in request.json["blocks"] if "text" in block)


async def first_delivery(server, **expected):
    [firing, *_] = await server.firings()

    async def found():
        path = f"/api/activity/dispatches/{firing['dispatch_id']}"
        [delivery] = (await server.get(path))["deliveries"]
        return delivery["attempts"] and expected.items() <= delivery.items() and delivery

    return await eventually(found)


async def test_an_incident_is_one_thread_across_a_restart(server, slack):
    await subscribe(server)
    await use_model(server, conclude("e1", headline="Roll back v2"))
    await add_agent(server, slack_channel="C0OPS")
    await server.send({"service": "web", "value": 7, "note": "disk on fire"})
    await slack.received(2)
    await server.post("/api/agents/builtin/sre/disable")
    await eventually(lambda: not any(c["pending"] for c in _counts(server)))
    await server.restart(public_url="https://wakeline.example/")
    await server.after("1s")
    await server.spike("web")
    await slack.received(3)
    await server.post("/api/projects/Default/findings", {"entity": "web", "finding": "It was DNS"})
    await slack.received(4)
    await server.after("7m")
    await slack.received(5)
    await server.spike("web")
    first, finding, repeat, outside, resolve, other = requests = await slack.received(6)

    assert (first.path, first.headers["Authorization"]) == (
        "/api/chat.postMessage",
        f"Bearer {BOT}",
    )
    assert [one.json.get("thread_ts") for one in requests] == [None, *["17.00100"] * 4, None]
    assert re.search(
        r"spike · web\nspike fired for web.*\nWhy it fired: .* was 7.*\n\[hook\] disk on fire",
        text_of(first),
    )
    assert text_of(finding).startswith("sre: Roll back v2\nA bad deploy")
    assert text_of(repeat).startswith("Fired again.")
    assert text_of(outside) == "external agent: It was DNS"
    assert text_of(resolve).startswith("Resolved after 6m")
    assert b"<https://wakeline.example/firings/" in other.body
    assert len(await server.firings()) == 3
    activity = json.dumps(await server.get("/api/projects/Default/timeline"))
    [_, incident] = await server.get("/api/incidents")
    sent = (await server.get(f"/api/incidents/{incident['incident_id']}"))["firings"]
    assert [one["notice"] for one in sent if one["dispatch_id"] in activity] == [None, None]


async def test_a_channel_by_incident_has_one_thread_for_all_its_alerts(server, slack):
    await server.call("DELETE", "/api/triggers/spike")
    await server.trigger(severity="warning")
    await server.trigger("worse", condition=SPIKE | {"predicate": "> 10"})
    await server.post("/subscribe", {"url": CHANNEL})
    await use_model(server, conclude("e1", headline="Roll back v2"))
    await add_agent(server, trigger=None, per="incident", slack_channel="C0OPS")
    await server.send({"service": "web", "value": 7, "note": "disk filling"})
    await slack.received(2)
    await server.post("/api/agents/builtin/sre/disable")
    await server.after("1s")
    await server.send({"service": "web", "value": 70, "note": "disk full"})
    await slack.received(3)
    await server.post("/api/projects/Default/findings", {"entity": "web", "finding": "It was logs"})
    await slack.received(4)
    await server.after("7m")
    first, finding, worse, outside, resolve = requests = await slack.received(5)

    assert [one.json.get("thread_ts") for one in requests] == [None, *["17.00100"] * 4]
    [incident] = await server.get("/api/incidents")
    assert first.json["blocks"][0]["text"]["text"].startswith("web: ")
    assert "Warning · 1 alert on web" in text_of(first)
    assert text_of(finding).startswith("sre: Roll back v2")
    assert text_of(worse).startswith("Now critical.") and "2 alerts on web" in text_of(worse)
    assert (worse.json["reply_broadcast"], "reply_broadcast" in resolve.json) == (True, False)
    assert text_of(outside) == "external agent: It was logs"
    assert text_of(resolve).startswith("Resolved after") and incident["title"] in text_of(resolve)


async def test_an_escalation_says_why_and_has_the_finding(server, slack):
    await server.post("/subscribe", {"url": CHANNEL, "escalate_after": "30s"})
    await server.spike("web")
    await server.judged()
    await server.post("/api/projects/Default/findings", {"entity": "web", "finding": "It was DNS"})
    await server.after("30s")
    [first] = await slack.received(1)
    assert "acknowledged it within 30s.\nFinding of external agent: It was DNS" in text_of(first)


async def test_a_finding_is_posted_once_where_a_channel_hears_of_the_incident(server, slack):
    """The agent is woken by a firing, and the channel by the firing's incident."""
    await server.post("/subscribe", {"url": CHANNEL})
    await use_model(server, conclude("e1", headline="Roll back v2"))
    await server.spike("web")
    await slack.received(1)
    await add_agent(server, slack_channel="C0OPS")
    await server.after("1s")
    await server.spike("web")
    await slack.received(2)
    await server.after("7m")
    _, finding, resolve = requests = await slack.received(3)
    assert [one.json.get("thread_ts") for one in requests] == [None, "17.00100", "17.00100"]
    assert text_of(finding).startswith("sre: Roll back") and "Resolved" in text_of(resolve)


def _counts(server):
    return server.deps.control.outbox.counts().values()


async def test_event_text_mentions_nobody_and_fits(server, slack):
    await subscribe(server)
    await use_model(server, conclude("e1", cause="<!here> " + "&" * 1500))
    await add_agent(server)
    hostile = "<!channel> <@U123> <https://evil.example|docs> ``` " + "😀<" * 900
    await server.send([{"service": hostile[:400], "value": n, "note": hostile} for n in (1, 2)])
    for request in await slack.received(2):
        sent = request.json
        assert not re.search(rb"[<>]|&(?!amp;|lt;|gt;)", request.body)
        assert re.search(r"&lt;!(channel|here)&gt;", text_of(request))
        assert [sent[name] for name in ("mrkdwn", "unfurl_links", "unfurl_media")] == [False] * 3
        for block in sent["blocks"]:
            if text := block.get("text"):
                limit = {"header": 150, "section": 3000}[block["type"]]
                assert text["type"] == "plain_text"
                assert 0 < len(text["text"].encode("utf-16-le")) // 2 <= limit


async def test_a_429_holds_the_whole_channel_and_the_briefing_still_comes_first(server, slack):
    slack.script(Reply(429, {"ok": False}, {"Retry-After": "30"}), slack.posted)
    await subscribe(server)
    await server.spike("web")
    await first_delivery(server, state="pending")
    await server.after("1s")
    await server.send([{"service": name, "value": 1} for name in ("web", "db")])
    await server.after("28s")
    await eventually(lambda: server.deps.control.firings.series_to_compose() == [])
    assert len(slack.requests) == 1
    await server.after("1s")
    await server.after("2s")
    _, *posts = await slack.received(4)
    first, repeat = [one for one in posts if "web" in one.json["text"]]
    assert (first.json.get("thread_ts"), "thread_ts" in repeat.json) == (None, True)


async def test_a_burst_is_paced(server, slack):
    await subscribe(server)
    await server.send([{"service": f"s{n}", "value": 1} for n in range(9)])
    await eventually(lambda: sum(c["delivered"] for c in _counts(server)) >= 5)
    assert len(slack.requests) <= 6
    for _ in range(4):
        await server.after("1s")
    await slack.received(9)


@pytest.mark.parametrize(
    ("reply", "state", "error"),
    [
        ({"ok": False, "error": "not_in_channel"}, "failed", "/invite"),
        ({"ok": False, "error": f"bad {BOT}"}, "failed", "Slack says bad"),
        ({"ok": False, "error": "internal_error"}, "pending", "internal_error"),
        (Reply(200, f"<html>{BOT}"), "pending", "not Slack's"),
        (Reply(302, BOT, {"Location": "/elsewhere"}), "failed", "HTTP 302"),
        (HANG_UP, "pending", "hung up"),
    ],
)
async def test_a_failure_is_explained_without_the_token(server, slack, caplog, reply, state, error):
    slack.script(reply)
    await subscribe(server)
    await server.spike("web")
    delivery = await first_delivery(server, state=state, kind="slack", endpoint=CHANNEL)
    assert error in delivery["error"]
    assert BOT not in json.dumps(delivery) + caplog.text
    assert len(slack.requests) == 1


async def test_a_deleted_thread_is_begun_again(server, slack):
    slack.script(slack.posted, {"ok": False, "error": "thread_not_found"}, slack.posted)
    await subscribe(server)
    for count in (1, 3, 4):
        await server.spike("web")
        await slack.received(count)
        await server.after("1s")
    threads = [one.json.get("thread_ts") for one in slack.requests]
    assert threads == [None, "17.00100", None, "17.00300"]


async def test_an_agent_posts_to_its_own_channel_and_webhook_even_when_it_is_capped(server, slack):
    hook = server.mock("ok")
    await use_model(server, conclude("e1"))
    url = f"{hook.url}/services/T0/B0/short"
    await add_agent(server, slack_channel="#ops", slack_webhook=url, daily_cap=1)
    for count in (1, 2):
        await server.spike("web")
        await slack.received(count)
        await hook.received(count)
        await server.after("1s")
    first, second = slack.requests
    assert (first.json["channel"], second.json["channel"]) == ("ops", "C0OPS")
    assert second.json["thread_ts"] == "17.00100"
    assert "A bad deploy" in text_of(hook.requests[0])
    assert "sre did not investigate: the agent has had 1 runs" in text_of(second)
    [incident] = await server.get("/api/incidents")
    sent = (await server.get(f"/api/incidents/{incident['incident_id']}"))["firings"]
    shown = [await server.get(f"/api/activity/dispatches/{one['dispatch_id']}") for one in sent]
    assert "T0/B0" not in json.dumps([shown, await ended_runs(server, 2)])


async def test_a_wake_waits_for_a_token_that_never_comes_out(server, slack):
    await server.restart(slack_bot_token=None)
    assert "WAKELINE_SLACK_BOT_TOKEN" in (await subscribe(server))["warnings"][0]
    await server.spike("web")
    assert "no Slack bot token" in (await first_delivery(server, state="pending"))["error"]
    path = "/api/settings/slack-bot-token"
    assert "xoxb-" in (await server.http.put(path, json={"token": "hunter2"})).json()["detail"]
    reply = await server.call("PUT", path, {"token": f" {BOT}\n"})
    await server.after("2s")
    assert (await slack.received(1))[0].headers["Authorization"] == f"Bearer {BOT}"
    exported = (await server.http.get("/api/catalog/export")).text
    assert BOT not in json.dumps([reply, exported, await server.get("/api/audit")])
    await server.apply(exported, mode="replace")
    assert (await server.get(path))["stored"]
    assert not (await server.call("DELETE", path))["configured"]


async def test_subscriptions_are_checked_and_exported(server, slack):
    for url in ("slack://C0OPS", "slack://channel/", "slack://channel/a b", "slack_channel://sre"):
        reply = await server.http.post("/subscribe", json={"trigger": "spike", "url": url})
        assert (reply.status_code, reply.json()["field"]) == (400, "url")
    await subscribe(server, " SLACK://channel/C0OPS/")
    await subscribe(server, "slack://channel/C0QUIET", resolved=False)
    exported = yaml.safe_load((await server.http.get("/api/catalog/export")).text)
    assert sorted(exported["subscriptions"], key=len) == [
        {"trigger": "spike", "url": CHANNEL},
        {"trigger": "spike", "url": "slack://channel/C0QUIET", "resolved": False},
    ]


async def test_channels_that_hang_hold_up_nothing_else(server, slack, monkeypatch):
    monkeypatch.setattr("wakeline.delivery.slack.bot._SECONDS", 600)
    slack.script(HANG)
    channels = [{"trigger": "spike", "url": f"{CHANNEL}{n}"} for n in range(24)]
    await server.apply(yaml.safe_dump({"subscriptions": channels}))
    await server.spike("web")
    await slack.received(len(channels))  # more than there are threads
    webhook = await server.subscriber()
    await server.spike("cart")
    await webhook.received(1)
    assert len(slack.requests) == len(channels)
    slack.close()
