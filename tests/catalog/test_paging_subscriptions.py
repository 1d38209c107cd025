"""Declaring subscribers that reach people. No incident opens, so nothing is sent."""

import yaml

from tests.support.mcp_client import bearer, over_http
from tests.support.pagerduty import KEY
from wakeline.app.check import check_catalog
from wakeline.catalog.stand_ins import stand_ins
from wakeline.operations.catalog import ImportRequest

OTHER_KEY = KEY[::-1]
SIGNATURE, WORKFLOW = "Zm9yLXRlc3RzLW9ubHkx", "short-id"
CATALOG = f"""
services: [{{name: mailer, owner: Post}}]
subscriptions:
- {{url: 'pagerduty://{KEY}', owners: [Post], escalate_after: 10m, escalate_if_agent_fails: true}}
- {{url: 'pagerduty://{OTHER_KEY}', project: Default, min_severity: critical}}
- {{url: 'teams+https://flow.example.com/{WORKFLOW}/invoke?sig={SIGNATURE}', services: mailer}}
- {{url: 'mailto:oncall@example.com', project: Default, per: firing, resolved: false}}
- {{url: 'https://hooks.example.com/token/{KEY[:20]}x', min_severity: warning}}
- {{url: 'https://hooks.example.com/token/{KEY[:20]}y'}}
"""


async def test_an_export_holds_no_secret_and_changes_nothing_when_applied(server):
    applied = await server.apply(CATALOG)
    before = await server.get("/api/subscriptions")
    exported = (await server.http.get("/api/catalog/export")).text
    assert len(yaml.safe_load(exported)["subscriptions"]) == 6
    await server.apply(exported, mode="replace")
    assert await server.get("/api/subscriptions") == before
    removed = await server.apply("subscriptions: []", mode="replace", dry_run=True)
    shown = f"{applied} {before} {exported} {removed} {await server.get('/api/audit')}"
    shown += (
        f"{await server.get('/api/agents')} {(await server.http.get('/projects/Default')).text}"
    )
    assert "only if nobody has acknowledged within 10m, or the agent fails" in shown
    assert [one for one in (KEY, OTHER_KEY, SIGNATURE, WORKFLOW) if one in shown] == []


async def test_a_check_needs_none_of_the_secrets():
    urls = ("pagerduty://${ONE}", "pagerduty://${OTHER}", "teams+${TEAMS_URL}", "mailto:${TEAM}")
    text = yaml.safe_dump({"subscriptions": [{"url": url} for url in urls]})
    request = ImportRequest(yaml=text, variables=stand_ins([text]))
    names, warnings = await check_catalog(request, allow_link_local=False)
    assert (len(set(names["subscriptions"])), warnings) == (4, [])


async def test_subscribing_again_keeps_the_conditions_that_it_leaves_out(server):
    url = "https://hooks.example.com/wake"

    async def conditions(**given):
        await server.post("/subscribe", {"url": url, **given})
        [one] = await server.get("/api/subscriptions")
        return one["services"], one["escalate_after"], one["min_severity"]

    await conditions(services=["web"], escalate_after="5m")
    assert await conditions(min_severity="warning") == (["web"], "5m", "warning")
    assert await conditions(services="*", escalate_after="0s") == ([], None, "warning")
    assert await conditions(project="Default") == ([], None, "info")


async def test_what_cannot_work_is_refused(server):
    for spec, words in [
        ({"trigger": "spike", "min_severity": "critical"}, "min_severity: needs `per: incident`"),
        ({"per": "firing", "escalate_after": "5m"}, "escalate_after: needs `per: incident`"),
        ({"trigger": "spike", "url": f"pagerduty://{KEY}"}, "PagerDuty needs `per: incident`"),
        ({"url": f"pagerduty://{KEY}x"}, "32 letters and digits"),
        ({"url": "teams://flow.example.com/x"}, "teams+https://"),
        ({"url": "mailto:a@example.com,b@example.com"}, "one address"),
        ({"url": "mailto:a@example.com%0D%0ABcc:b@example.com"}, "one address"),
    ]:
        reply = await server.http.post("/subscribe", json={"url": "https://example.com/x"} | spec)
        assert reply.is_client_error and words in reply.text and KEY not in reply.text, reply.text
    twice = [{"url": f"pagerduty://{KEY}", "services": name} for name in ("web", "mailer")]
    document = {"yaml": yaml.safe_dump({"subscriptions": twice})}
    assert "subscribed above" in (await server.http.post("/api/catalog/import", json=document)).text


async def test_what_would_reach_nobody_is_warned_of(server):
    await server.apply(CATALOG)
    misspelt = {"url": "mailto:a@example.com", "services": ["malier"], "owners": ["post", "Pots"]}
    service, owner, mail = (await server.post("/subscribe", misspelt))["warnings"]
    assert "no service 'malier'" in service and "did you mean 'mailer'?" in service
    assert "no owner 'Pots'" in owner and "WAKELINE_SMTP_URL" in mail
    bare = await server.post("/subscribe", {"url": "https://prod-1.westus.logic.azure.com/x"})
    assert "put teams+ before it" in bare["warnings"][0]
    async with over_http(server.url) as agent:
        reply = await agent.text("subscribe", url=f"pagerduty://{KEY}", services=["malier"])
    assert "no service 'malier'" in reply


async def test_a_new_owner_is_said_to_take_a_service_from_a_subscriber(server):
    await server.apply(CATALOG)
    [effect] = (await server.apply("services: [{name: mailer, owner: Ops}]"))["effects"]
    assert effect["message"].endswith("to 'Default' loses the service 'mailer'")


async def test_only_an_admin_can_have_the_server_send_mail(secured):
    for project in (None, "Default"):
        made = await secured.post(
            "/api/keys", {"name": "k", "scopes": ["read"], "project": project}
        )
        body = {"url": " MailTo:someone@example.com"}
        reply = await secured.http.post("/subscribe", json=body, headers=bearer(made["secret"]))
        assert (reply.status_code, await secured.get("/api/subscriptions")) == (403, [])


async def test_a_key_cannot_put_conditions_on_a_webhook_that_looks_like_its_own(secured):
    key = bearer((await secured.post("/api/keys", {"name": "agent", "scopes": ["read"]}))["secret"])
    url = f"https://hooks.example.com/token/{KEY[:20]}"
    await secured.http.post("/subscribe", json={"url": f"{url}x"}, headers=key)
    await secured.post("/subscribe", {"url": f"{url}y"})
    before = await secured.get("/api/subscriptions")
    muting = {"url": before[0]["url"], "services": "none"}
    reply = await secured.http.post("/subscribe", json=muting, headers=key)
    assert (reply.status_code, await secured.get("/api/subscriptions")) == (403, before)
