from standardwebhooks import Webhook

from tests.support.mock_http import Reply
from tests.support.server import eventually
from wakeline.model.times import to_datetime


async def test_a_trigger_is_made_with_filters_and_its_faults_are_placed(server, tab):
    await server.webhook()
    await tab.open("/add-trigger")
    rule = {"filters[0].field": "service", "filters[0].op": "in", "filters[0].value": "a, b"}
    await tab.press("Create", {"name": "t", "condition.window": "soon", **rule}, 400)
    assert "not a duration" in tab.error("condition.window")
    await tab.press("Create", {"condition.window": "1m", "sources": None}, 400)
    assert tab.error("sources") == "Is required"
    await tab.press("Create", {"sources": "hook"})
    for service in "abc":
        await server.spike(service)
    assert sorted(await server.fired()) == ["a", "b"]


async def test_a_trigger_on_alerts_starts_out_deaf_to_recoveries(server, tab):
    await server.source("monitors", "datadog")
    await tab.open("/sources/monitors")
    await tab.follow("Add trigger")
    await tab.press("Create", {"name": "alert"})
    for state, service in (("Recovered", "a"), ("Triggered", "b")):
        await server.send({"title": f"[{state} on {{service:{service}}}] Errors"}, "monitors")
    assert await server.fired() == ["b"]


async def test_wakeline_itself_is_watched_from_the_list_of_connectors(server, tab):
    await tab.open("/add-source")
    [tile] = (link for link in tab.page.all("a") if link.text.startswith("Wakeline itself"))
    await tab.open(tile["href"])
    assert "max(firing) > 0" in await tab.press("Create", {"name": "unwell"})
    assert "Listening" in await tab.follow("wakeline") and "Ingest URL" not in tab.text


async def test_a_schedule_is_made(server, tab):
    await server.webhook()
    await tab.open("/add-trigger")
    await tab.press("On a schedule")
    assert "every 10m" in await tab.press("Create", {"name": "t", "condition.every": "10m"})


async def test_editing_keeps_what_the_form_does_not_show_and_can_clear_a_description(server, tab):
    await server.webhook()
    filters = [{"field": "a.b", "op": "in", "value": ["x,y", 2]}]
    filters.append({"field": "a.c", "op": "eq", "value": False})
    await server.trigger(filters=filters, emit={"team": "db"}, description="old", paused=True)
    before = await server.get("/api/triggers/spike")
    await tab.open("/triggers/spike/edit")
    await tab.press("Save", {"description": ""})
    edited = {"description": "", "version": before["version"] + 1}
    assert await server.get("/api/triggers/spike") == before | edited


async def test_the_context_is_the_project_a_list_or_none(server, tab):
    await server.webhook()
    await server.webhook("deploys")
    await server.trigger()
    steps = [
        ({"reach": "listed", "emit.context_sources": "deploys"}, "also deploys", ["deploys"]),
        ({"emit.context_sources": None, "severity": "info"}, "its own sources", "none"),
        ({}, "its own sources", "none"),
        ({"reach": "project"}, "the whole project", None),
    ]
    for typed, shown, stored in steps:
        await tab.open("/triggers/spike/edit")
        assert tab.value("emit.context_sources") != "none"
        assert shown in await tab.press("Save", typed)
        trigger = await server.get("/api/triggers/spike")
        assert trigger["emit"].get("context_sources") == stored
    assert trigger["severity"] == "info"


async def test_a_project_is_subscribed_to_by_incident_and_its_triggers_show_that(server, tab):
    await server.webhook()
    await server.trigger()
    await server.trigger("digest", condition={"every": "1h"})
    agent = server.mock(Reply(200, "thanks"))
    await tab.open("/projects/Default")
    await tab.press("Subscribe", {"url": agent.url, "repeat": "5s"}, 400)
    assert "at least 1m" in tab.error("repeat")
    assert "whsec_" in await tab.press("Subscribe", {"repeat": "30m"})
    assert "200 thanks" in await tab.press("Send test")
    assert "the project Default" in agent.requests[0].json["payload"]
    await tab.open("/triggers/spike")
    assert "each incident of the project, with a reminder every 30m" in tab.text
    assert "200 thanks" in await tab.press("Send test")
    assert agent.url not in await tab.open("/triggers/digest")
    await tab.open("/projects/Default")
    await tab.press("Subscribe", {"url": agent.url, "per": "firing"})
    assert "each firing of the project" in tab.text
    await tab.press("Remove")
    await tab.press("Remove subscriber")
    assert await server.get("/api/subscriptions") == []


async def test_an_agent_is_woken_by_incident_unless_a_trigger_is_chosen(server, tab):
    await server.webhook()
    await server.trigger()
    await tab.open("/add-agent")
    assert "each incident of Default" in await tab.press("Create", {"name": "sre"})
    assert "once for each incident" in await tab.open("/triggers/spike")
    for typed, expected in (({}, ("incident", None)), ({"trigger": "spike"}, ("firing", "spike"))):
        await tab.open("/agents/sre/edit")
        await tab.press("Save", typed)
        agent = await server.get("/api/agents/builtin/sre")
        assert (agent["per"], agent["trigger"], agent["enabled"]) == (*expected, True)


async def test_a_test_send_is_signed_is_no_firing_and_reports_the_reply(server, tab):
    await server.webhook()
    await server.trigger()
    agent = server.mock(Reply(200, "thanks"), Reply(500, "broken"))
    await tab.open("/triggers/spike")
    await tab.press("Subscribe", {"url": agent.url})
    [secret] = (node.text for node in tab.page.all("pre"))
    assert "200 thanks" in await tab.press("Send test") and secret not in tab.html
    [sent] = agent.requests
    assert sent.json["kind"] == "wakeline_test"
    signature = Webhook(secret).sign(
        sent.headers["webhook-id"], to_datetime(server.clock.now()), sent.body.decode()
    )
    assert sent.headers["webhook-signature"] == signature
    assert "not delivered" in await tab.press("Send test") and "broken" in tab.text
    assert await server.firings() == []
    await tab.press("Remove")
    await tab.press("Remove subscriber")
    assert await server.get("/api/subscriptions") == []


async def test_slack_is_set_up_tested_and_its_notices_are_shown(server, open_tab):
    slack, token = server.mock({"ok": True, "channel": "C0OPS", "ts": "17.1"}), "xoxb-made-up-token"
    await server.restart(slack_api_url=f"{slack.url}/api")
    await server.webhook()
    await server.trigger()
    tab = open_tab(server)
    await tab.open("/triggers/spike")
    assert "no Slack bot token" in await tab.press("Subscribe", {"url": "slack://channel/C0OPS"})
    assert "also told when an incident resolves" in tab.text
    await tab.open("/settings/slack")
    await tab.press("Save", {"token": "not-a-bots"}, 400)
    assert "xoxb-" in tab.error("token") and "not-a-bots" not in tab.html
    assert "Token is set" in await tab.press("Save", {"token": token}) and token not in tab.html
    await tab.open("/triggers/spike")
    assert "was delivered" in await tab.press("Send test")
    assert "Nothing has fired" in slack.requests[0].json["text"]
    assert slack.requests[0].headers["Authorization"] == f"Bearer {token}"
    await tab.open("/projects/Default")
    assert "once for each incident" in await tab.press(
        "Subscribe", {"url": "slack://channel/C0ALL"}
    )
    assert "was delivered" in await tab.press("Send test")
    assert slack.requests[1].json["channel"] == "C0ALL"
    await tab.press("Remove")
    await tab.press("Remove subscriber")

    await server.spike("web")
    [firing] = await server.firings()
    await server.post("/api/projects/Default/findings", {"entity": "web", "finding": "It was DNS"})
    assert "Notice of a finding" in await tab.open(f"/incidents/{firing['incident_id']}")
    assert "It was DNS" in await tab.follow("Notice of a finding")
    await tab.open("/settings/slack")
    await tab.press("Remove the bot token")
    assert "No token" in await tab.press("Remove token")


async def test_a_firing_shows_each_attempt_and_is_sent_again(server, tab):
    await server.webhook()
    await server.trigger()
    agent = await server.subscriber(Reply(404, "no such route"), Reply(200, "on it"))
    await server.spike("checkout")

    async def shown(text):
        return text in await tab.open(path)

    path = "/"
    await eventually(lambda: shown("no such route"))
    path = tab.link("checkout")
    assert await shown("no such route") and tab.link("e1") == "/events/e1"
    await tab.press("Redeliver")
    await eventually(lambda: shown("200 on it"))
    assert agent.requests[0].body == agent.requests[1].body
    assert "1 event" in await tab.follow("Explore these events")


async def test_firings_are_paged_and_filtered(server, tab):
    await server.webhook()
    await server.trigger()
    await server.send([{"service": f"s{n:02}", "value": 1} for n in range(52)])
    await server.judged()
    await tab.open("/firings")
    await tab.follow("Older →")
    assert len(list(tab.page.all("time"))) == 2
    assert "s07" in await tab.press("Filter", {"entity": "s07"})
    assert len(list(tab.page.all("time"))) == 1
