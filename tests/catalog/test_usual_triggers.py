"""The triggers that connectors offer: what they fire on, and when they are added."""

import pytest

from tests.support.changes import argocd_sync, flux_helm, gitlab_deployment
from tests.support.clock import START
from tests.support.mcp_client import over_http
from tests.support.otlp import export, span
from tests.support.senders import alert, github_deployment, group, vercel_deployment
from tests.support.server import SERVICE, TOKEN, eventually

OF_OTLP = ["otlp_errors", "otlp_failing", "otlp_latency", "otlp_silent"]


async def traffic(server, service="cart", count=60, failed=0, seconds=0.02):
    at = (server.clock.now() - START) / 1e6 - 10
    spans = [
        span(start=at, end=at + seconds, status={"code": 2 * (n < failed)}) for n in range(count)
    ]
    await server.post("/v1/traces", export("traces", *spans, service=service))


async def names(server):
    return sorted(one["name"] for one in await server.get("/api/triggers"))


async def fired(server):
    return {
        (one["trigger"], one["key"]) for one in await server.firings() if one["per"] == "firing"
    }


@pytest.mark.parametrize("subscribes_first", [True, False])
async def test_an_sdk_and_a_subscriber_are_enough_for_a_first_wake(server, subscribes_first):
    if not subscribes_first:
        await traffic(server)
        await server.restart()
        assert await names(server) == []
    agent = await server.subscriber(trigger=None)
    await traffic(server, failed=20)
    [wake] = await eventually(lambda: agent.requests)
    assert wake.json["key"] == "cart" and await names(server) == OF_OTLP

    for name in OF_OTLP:
        await server.call("DELETE", f"/api/triggers/{name}")
    await server.subscriber(trigger=None)
    assert await names(server) == []


@pytest.mark.parametrize("case", ["declared", "own trigger", "by firing", "other project"])
async def test_no_other_set_up_gets_a_trigger_unasked(server, case):
    if case == "declared":  # as Tares' catalogs and earlier releases have it
        await server.apply("sources: [{ name: otlp, connector: otlp }]")
    await traffic(server)
    if case == "own trigger":
        await server.trigger("own", ["otlp"], {"absent": "1h"})
    await server.post("/api/projects", {"name": "Other"})
    options = {
        "by firing": {"per": "firing"},
        "other project": {"project": "Other", "per": "incident"},
    }
    await server.subscriber(trigger=None, **options.get(case, {}))
    await traffic(server, failed=60)
    assert await names(server) == (["own"] if case == "own trigger" else [])


async def test_a_subscriber_that_turns_to_incidents_brings_the_first_triggers(server):
    await traffic(server)
    url = server.mock().url
    for per, expected in (("firing", []), ("incident", OF_OTLP)):
        await server.post("/subscribe", {"url": url, "per": per})
        assert await names(server) == expected


async def test_a_project_key_brings_no_triggers_to_another_project(start_server):
    server = await start_server(root_token=TOKEN, allow_private_subscribers=True)
    await traffic(server)
    for name in ("Bank", "Shop"):
        await server.post("/api/projects", {"name": name})
    await server.subscriber(trigger=None, project="Bank", per="incident")
    await server.post("/api/projects/Bank/sources", {"name": "otlp"})
    await server.call("DELETE", "/api/projects/Default/sources/otlp")
    key = await server.post("/api/projects/Shop/keys", {"name": "shop"})
    headers = {"Authorization": f"Bearer {key['secret']}"}
    reply = await server.http.post("/subscribe", json={"url": server.mock().url}, headers=headers)
    assert reply.is_success and "otlp" not in reply.text and await names(server) == []


async def test_otlps_triggers_go_by_each_services_own_normal(server):
    await server.apply("sources: [{ name: otlp, connector: otlp, usual_triggers: true }]")
    for minute in range(7):
        await traffic(server, "reports", seconds=2)
        await traffic(server, "cart", seconds=0.8 if minute == 6 else 0.02)
        await traffic(server, "quiet", count=4, failed=4 * (minute > 3))
        if not minute:
            await traffic(server, "gone")
        await server.after("1m")
    assert await fired(server) == {
        ("otlp_latency", "cart"),
        ("otlp_failing", "quiet"),
        ("otlp_silent", "gone"),
    }


async def test_a_failed_deploy_fires_and_a_good_one_or_one_to_staging_does_not(server):
    bodies = {
        "argocd": [argocd_sync(), argocd_sync("Failed")],
        "flux": [flux_helm(), flux_helm("failed")],
        "gitlab": [gitlab_deployment("failed", "try", "staging"), gitlab_deployment("failed")],
        "github": [github_deployment("success"), github_deployment("failure")],
        "vercel": [vercel_deployment(), vercel_deployment("error")],
    }
    for name in bodies:
        await server.post("/api/sources", {"name": name, "connector": name, "usual_triggers": True})
    for step, expected in enumerate([set(), {f"{name}_failed_deploy" for name in bodies}]):
        for name, own in bodies.items():
            await server.send(own[step], name)
        assert {trigger for trigger, _ in await fired(server)} == expected


async def test_a_catalog_keeps_its_own_version_and_warns_if_nothing_is_offered(server):
    catalog = """
        sources:
          - { name: am, connector: alertmanager, usual_triggers: true }
          - { name: hook, connector: webhook, usual_triggers: true }
    """
    [warning] = (await server.apply(catalog))["warnings"]
    assert "'hook' has no usual triggers" in warning
    await server.call("PATCH", "/api/triggers/am_alerts", {"cooldown": "1h"})
    assert (await server.apply(catalog))["changes"] == []
    exported = (await server.http.get("/api/catalog/export")).text
    assert "am_alerts" in exported and "usual_triggers" not in exported


async def test_declared_labels_say_what_a_webhook_offers(server):
    numbers = [{"name": one, "field": one, "type": "number"} for one in ("status", "duration_ms")]
    await server.source("web", "webhook", labels=[SERVICE, *numbers])
    await server.send([{"service": "cart", "status": 503}] * 10, "web")
    offered = (await server.get("/api/sources/web/usual-triggers"))["triggers"]
    firings = {one["name"]: one["backtest"]["firings"] for one in offered}
    assert firings == {"web_errors": 1, "web_failing": 1, "web_latency": 0}
    path = "/api/sources/web/usual-triggers"
    refused = await server.http.post(path, json={"only": ["web_faling"]})
    assert "did you mean 'web_failing'" in refused.text
    assert (await server.post(path, {"only": "web_failing"}))["added"] == ["web_failing"]
    assert (await server.post(path, {}))["added"] == ["web_errors", "web_latency"]


async def test_an_agent_is_offered_them_with_a_new_source(server):
    async with over_http(server.url) as agent:
        created = await agent.json("create_source", name="am", connector="alertmanager")
        assert [one["added"] for one in created["usual_triggers"]] == [False]
        await server.send(group(alert()), "am")
        [offered] = (await agent.json("usual_triggers", name="am"))["triggers"]
        assert offered["backtest"]["entities"] == ["mailer"]
        assert (await agent.json("add_usual_triggers", name="am"))["added"] == ["am_alerts"]


async def test_a_key_that_only_reads_adds_none_by_subscribing(secured):
    await traffic(secured)
    made = await secured.post("/api/keys", {"name": "agent", "scopes": ["read"]})
    body, headers = {"url": secured.mock().url}, {"Authorization": f"Bearer {made['secret']}"}
    reply = await secured.http.post("/subscribe", json=body, headers=headers)
    assert "an admin can add the usual triggers" in reply.json()["warnings"][0]
    assert await names(secured) == []
    await secured.subscriber(trigger=None)
    assert await names(secured) == OF_OTLP
