"""The socket, its token, and the app's manifest."""

import json
import logging
import re
from pathlib import Path

from aiohttp import web

import wakeline
from tests.cluster.conftest import start_nodes  # noqa: F401
from tests.cluster.test_any_node import by_holder
from tests.slack_app.conftest import history, in_time, open_incident, set_up, shown
from tests.support.server import eventually
from tests.support.slack import ADA, APP, BOT, MANIFEST, SCOPES, TICKET
from wakeline.model.errors import Invalid

TOKEN = "/api/settings/slack-app-token"


async def test_it_reconnects_and_says_in_health_why_it_cannot(
    slack, start_server, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr("wakeline.slack_app.socket._PING_SECONDS", 0.5)
    server = await start_server(slack_api_url=slack.settings["slack_api_url"])
    opened, said = slack.calls["apps.connections.open"], []

    async def failing(why):
        await in_time(server, lambda: why in server.deps.slack_jobs.failures.get("connection", ""))
        said.append(await server.get("/health"))
        assert said[-1]["status"] == "degraded" and why in said[-1]["detail"]

    async def connected():
        await in_time(server, lambda: slack.sockets and not server.deps.slack_jobs.failures)

    assert "xapp-" in (await server.http.put(TOKEN, json={"token": BOT})).json()["detail"]
    await server.call("PUT", TOKEN, {"token": f"{APP}-revoked"})
    await failing("no Slack bot token")
    await server.call("PUT", "/api/settings/slack-bot-token", {"token": BOT})
    await failing("invalid_auth; set the app's current app-level token")
    slack.failures["socket"] = [web.Response(status=503) for _ in range(3)]
    said.append(await server.call("PUT", TOKEN, {"token": f" {APP}\n"}))
    await failing("the WebSocket failed: HTTP 503")
    await connected()

    server.clock.advance("1m")
    first, before = slack.sockets[0], len(opened)
    await slack.disconnect("refresh_requested")
    await eventually(lambda: len(slack.sockets) == 1 and first not in slack.sockets)
    assert len(opened) == before + 1 and not server.deps.slack_jobs.failures
    await slack.disconnect("link_disabled")
    await eventually(lambda: "turn Socket Mode on" in str(server.deps.slack_jobs.failures))
    await connected()
    await eventually(lambda: len(slack.sockets) == 1)
    slack.drop()
    await connected()

    said += [await server.get("/api/audit"), (await server.http.get("/api/catalog/export")).text]
    assert not re.search(f"{APP}|{TICKET}", json.dumps(said) + caplog.text)
    assert not (await server.call("DELETE", TOKEN))["configured"]
    await eventually(lambda: not slack.sockets)


async def test_the_sockets_address_is_put_to_the_guard(server, slack, monkeypatch):
    def refuse(url):
        raise Invalid(f"{url.partition(':')[0]} is refused")

    await eventually(lambda: slack.sockets)
    monkeypatch.setattr(server.deps.http.guard, "check_literal", refuse)
    await slack.disconnect("refresh_requested")
    await eventually(lambda: "ws is refused" in str(server.deps.slack_jobs.failures))
    monkeypatch.undo()
    slack.url, hosts = slack.url.replace("127.0.0.1", "localhost"), []

    async def resolve(host, **_):
        hosts.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(server.deps.http.guard, "check_host", resolve)
    await in_time(server, lambda: not server.deps.slack_jobs.failures)
    assert "localhost" in hosts


async def test_a_cluster_has_one_socket_which_another_node_takes_over(slack, start_nodes):  # noqa: F811
    nodes = await start_nodes(**slack.settings)
    await set_up(nodes[0])
    incident = await open_incident(nodes[0], slack, "web")
    holder, other = await by_holder(nodes, "Slack job connection")
    await slack.send(press := slack.press_of("Acknowledge", ADA))
    await shown(other, slack, "Acknowledged by Ada")
    assert len(slack.sockets) == 1
    await holder.stop()
    await in_time(other, lambda: other.deps.slack_jobs.holds("connection") and slack.sockets)
    await slack.send(press)
    await slack.press("Resolve")
    await shown(other, slack, "Resolved at")
    assert len(await history(other, incident, "acknowledged")) == 1


def test_the_manifest_asks_for_just_what_the_code_uses():
    package = Path(wakeline.__file__).parent
    files = [*(package / "delivery/slack").glob("*.py"), *(package / "slack_app").glob("*.py")]
    source = "".join(path.read_text() for path in files)
    methods = re.findall(r'_call\(\s*"([\w.]+)"', source)
    tags = set(re.findall(r'tag="(\w+)"', source))
    interactions = {"block_actions", "view_submission"}
    events, settings = tags - interactions - {"event_callback"}, MANIFEST["settings"]
    assert settings["event_subscriptions"] == {"bot_events": sorted(events)}
    needed = {SCOPES[name] for name in (*methods, *events)} - {None}
    assert MANIFEST["oauth_config"]["scopes"] == {"bot": sorted(needed)}
    assert settings["interactivity"]["is_enabled"] is (interactions <= tags)
    assert settings["socket_mode_enabled"] and not settings["token_rotation_enabled"]
