import re

import pytest

from tests.support.mock_http import Reply
from tests.support.server import SPIKE, eventually
from wakeline.catalog import subscriptions
from wakeline.model.errors import CannotStart
from wakeline.model.secrets import MASK

PUBLIC = {"/health", "/health/live", "/health/ready", "/metrics"}


async def key(server, *scopes, **more):
    made = await server.post("/api/keys", {"name": "k", "scopes": list(scopes), **more})
    return made | {"headers": {"Authorization": f"Bearer {made['secret']}"}}


async def routes(server):
    paths = (await server.get("/openapi.json"))["paths"]
    return [(method, re.sub(r"\{\w+\}", "x", path)) for path in paths for method in paths[path]]


async def test_with_auth_on_every_route_but_the_public_ones_needs_a_key(secured):
    for method, path in await routes(secured):
        for credential in ("", "Bearer wrong"):
            reply = await secured.http.request(method, path, headers={"Authorization": credential})
            if not (path in PUBLIC and reply.is_success):
                assert reply.status_code == 401, (method, path)
                assert reply.json()["code"] == (16 if "/v1/" in path else "unauthorized")


async def test_each_scope_allows_only_its_own(secured):
    await secured.webhook()
    calls = {
        "ingest": ("POST", "/ingest/hook", {}),
        "read": ("POST", "/read", {"selector": {"service": "web"}}),
        "admin": ("POST", "/api/sources/hook/resume", None),
        "export": ("GET", "/api/catalog/export", None),
        "keys": ("GET", "/api/keys", None),
    }
    for scope in ("ingest", "read", "admin"):
        headers = (await key(secured, scope))["headers"]
        for name, (method, path, body) in calls.items():
            reply = await secured.http.request(method, path, json=body, headers=headers)
            allowed = scope in (name, "admin")
            assert reply.is_success if allowed else reply.status_code == 403, (scope, name)


async def test_a_key_lasts_until_revoked_and_takes_its_subscriptions_along(secured):
    await secured.webhook()
    await secured.trigger()
    made = await key(secured, "read")
    headers = {"Authorization": "", "X-Tares-Token": made["secret"]}
    body = {"trigger": "spike", "url": "http://127.0.0.1:1/own"}
    assert (await secured.http.post("/subscribe", json=body, headers=headers)).is_success
    await secured.restart()
    assert (await secured.http.get("/api/whoami", headers=headers)).json()["scopes"] == ["read"]
    [listed] = (await secured.get("/api/keys"))["keys"]
    assert listed["last_used_at"] and made["secret"].startswith(listed["prefix"])
    await secured.call("DELETE", f"/api/keys/{made['id']}")
    await secured.restart()
    assert (await secured.http.get("/api/whoami", headers=headers)).status_code == 401
    assert await secured.get("/api/subscriptions") == []


async def test_a_read_key_can_neither_see_nor_remove_anothers_subscription(secured):
    await secured.webhook()
    await secured.trigger()
    made = await secured.post("/subscribe", {"trigger": "spike", "url": "http://127.0.0.1:1/path"})
    headers = (await key(secured, "read"))["headers"]
    assert "path" not in (await secured.http.get("/api/subscriptions", headers=headers)).text
    assert (await secured.http.post("/unsubscribe", json=made, headers=headers)).status_code == 403


async def test_a_project_key_reads_only_its_projects_sources(secured):
    await secured.apply("""
        projects: [{name: shop, template: custom}]
        sources:
          - {name: ours, connector: webhook, projects: [shop], config: {key: web}}
          - {name: theirs, connector: webhook, config: {key: web}}""")
    await secured.send({"says": "hello"}, "ours")
    await secured.send({"says": "private"}, "theirs")
    headers = (await key(secured, "read", project="shop"))["headers"]

    async def read(**options):
        body = {"selector": {"key_value": "web"}, **options}
        return await secured.http.post("/read", json=body, headers=headers)

    assert "hello" in (await read()).text and "private" not in (await read()).text
    assert (await read(sources=["theirs"])).status_code == 404
    assert (await read(project="Default")).status_code == 403
    assert "theirs" not in (await secured.http.get("/catalog", headers=headers)).text
    by_id = await secured.http.get("/api/events?ids=e1,e2", headers=headers)
    assert [event["id"] for event in by_id.json()["events"]] == ["e1"]
    assert by_id.json()["missing"] == ["e2"]
    purged = await secured.http.delete("/api/events?source=theirs", headers=headers)
    assert purged.status_code == 403
    assert (await secured.http.get("/api/sources", headers=headers)).status_code == 403
    trigger = {"name": "t", "project": "shop", "sources": ["ours"], "condition": SPIKE}
    trigger["emit"] = {"context_sources": ["theirs"]}
    reply = await secured.http.post("/api/triggers", json=trigger)
    assert "is not in the project 'shop'" in reply.json()["detail"]


async def test_a_receivers_reply_does_not_give_its_path_away(secured):
    await secured.webhook()
    await secured.trigger()
    receiver = secured.mock(Reply(404, "Cannot POST /hooks/x7k2"))
    await secured.post("/subscribe", {"trigger": "spike", "url": f"{receiver.url}/hooks/x7k2"})
    await secured.spike("web")

    async def refusal():
        return next((firing["error"] for firing in await secured.firings()), None)

    assert await eventually(refusal) == f"HTTP 404 Not Found: Cannot POST {MASK}"


async def test_only_an_admin_sees_what_may_be_a_token_in_a_sources_path(secured):
    token = "HdqTcvCH1vGWJxfSeofSAs0K5PALDsaw"
    api = secured.mock(Reply(404, f"no such bot: {token}"))
    await secured.source("chat", "http_poll", url=f"{api.url}/{token}/getUpdates")
    await secured.polled("chat", 1)
    assert token in (await secured.get("/api/sources/chat"))["config"]["url"]
    headers = (await key(secured, "read"))["headers"]
    for path in ("/api/sources", "/catalog/source:chat"):
        shown = (await secured.http.get(path, headers=headers)).text
        assert "no such bot" in shown and token not in shown


async def test_a_project_key_learns_no_other_project_and_no_ingest_key_from_a_source(secured):
    await secured.apply("""
        projects: [{name: shop}]
        sources: [{name: shared, connector: webhook, projects: [Default, shop]}]""")
    source = await secured.get("/api/sources/shared")
    headers = (await key(secured, "read", project="shop"))["headers"]
    shown = (await secured.http.get("/catalog/source:shared", headers=headers)).text
    theirs, ours = source["projects"]
    assert ours in shown and theirs not in shown and source["ingest_key"] not in shown


@pytest.mark.parametrize(("allowed", "status"), [(False, 400), (True, 200)])
async def test_a_project_key_is_told_at_once_that_a_private_url_is_refused(
    secured, allowed, status
):
    await secured.restart(allow_private_subscribers=allowed)
    headers = (await key(secured, "read", project="Default"))["headers"]
    body = {"url": secured.mock().url}
    reply = await secured.http.post("/api/projects/Default/subscribe", json=body, headers=headers)
    assert reply.status_code == status
    assert ("WAKELINE_WEBHOOK_ALLOW_PRIVATE" in reply.text) != allowed


async def test_public_routes_name_nothing_when_auth_is_on(secured):
    await secured.webhook("payroll")
    await secured.send({}, "payroll")
    for path in PUBLIC:
        assert "payroll" not in (await secured.http.get(path, headers={"Authorization": ""})).text
    metrics = (await secured.http.get("/metrics")).text
    for prefix in ("wakeline", "tares"):
        assert f'{prefix}_events_ingested_total{{source="payroll"}} 1.0' in metrics


async def test_without_auth_a_foreign_host_or_origin_is_refused(server):
    cases = [
        ({"Origin": server.url}, 200),
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "localhost.other.invalid"}, 403),
        ({"Origin": "https://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ]
    for headers, status in cases:
        for path in ("/api/sources", "/ingest/x"):
            assert (await server.http.get(path, headers=headers)).status_code == status, headers


async def test_with_auth_a_proxys_host_is_fine(secured):
    assert (await secured.http.get("/api/sources", headers={"Host": "ops.invalid"})).is_success


async def test_a_public_address_needs_auth(start_server):
    with pytest.raises(CannotStart, match="--auth"):
        await start_server(host="0.0.0.0")


@pytest.mark.parametrize("project", [{}, {"project": "Default"}])
async def test_a_key_that_is_no_admin_has_only_so_many_subscriptions(secured, monkeypatch, project):
    monkeypatch.setattr(subscriptions, "MOST_OF_A_KEY", 2)
    await secured.restart(allow_private_subscribers=True)
    receiver = secured.mock()
    one, other = await key(secured, "read", **project), await key(secured, "read", **project)

    async def subscribe(path, holder=None):
        body, headers = {"url": f"{receiver.url}/{path}"}, holder and holder["headers"]
        return await secured.http.post(
            "/api/projects/Default/subscribe", json=body, headers=headers
        )

    first = (await subscribe("a", one)).json()["subscription_id"]
    assert (await subscribe("b", one)).is_success
    refused = await subscribe("c", one)
    assert refused.status_code == 409 and "has 2 subscriptions" in refused.json()["detail"]
    assert (await subscribe("b", one)).json()["existing"]
    assert (await subscribe("d", other)).is_success
    assert [(await subscribe(path)).is_success for path in "efg"] == [True] * 3
    await secured.post("/unsubscribe", {"subscription_id": first})
    assert (await subscribe("c", one)).is_success


async def test_a_misspelt_source_of_a_change_names_no_other_to_an_ingest_key(secured):
    await secured.webhook("payroll")
    change = {"services": ["cart"], "text": "deployed", "source": "deploys"}
    headers = (await key(secured, "ingest"))["headers"]
    reply = await secured.http.post("/api/changes", json=change, headers=headers)
    assert reply.status_code == 404 and "payroll" not in reply.text


async def test_a_misspelt_project_names_no_other_to_an_ingest_key(secured):
    await secured.post("/api/projects", {"name": "payroll"})
    fact = {"key": "cart", "content": "it restarts nightly", "project": "payrol"}
    headers = (await key(secured, "ingest"))["headers"]
    reply = await secured.http.post("/remember", json=fact, headers=headers)
    assert reply.status_code == 404 and "payroll" not in reply.text
    assert "payroll" in (await secured.http.post("/remember", json=fact)).text
