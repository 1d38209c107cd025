"""A `read` key is what an agent holds, so no route gives it what a briefing hides."""

from tests.support.server import SERVICE

EVENT = (
    b'{"service": "web", "note": "login with password=canary-1", "api_key": "canary-2",'
    b' "env": [{"name": "DB_PASSWORD", "value": "canary-3"}], "cents": 12345678901234567890.10}'
)
REWRITE = {"name": "x", "field": "note", "pattern": "password=", "replace": ""}
READS = [
    ("GET", "/api/events?ids=e1", None),
    ("GET", "/api/events/tail", None),
    ("GET", "/api/sources/hook/events?include_payload=true", None),
    ("GET", "/api/sources/hook/fields", None),
    ("GET", "/api/entities", None),
    ("GET", "/catalog/source:hook", None),
    ("POST", "/api/search", {"include_payload": True}),
    ("POST", "/api/labels/preview", {"source": "hook", "label": REWRITE}),
    ("POST", "/read", {"selector": {"service": "web"}, "include_payload": True}),
]


async def test_only_an_admin_reads_the_credentials_in_events(secured):
    labels = [SERVICE, {"name": "api_key", "field": "api_key"}]
    await secured.webhook(text_template="{note}", labels=labels)
    await secured.http.post("/ingest/hook", content=EVENT)
    key = await secured.post("/api/keys", {"name": "agent", "scopes": ["read"]})
    reader = {"Authorization": f"Bearer {key['secret']}"}
    for method, path, body in READS:
        assert "canary" in (await secured.http.request(method, path, json=body)).text, path
        reply = await secured.http.request(method, path, json=body, headers=reader)
        assert "[redacted]" in reply.text and "canary" not in reply.text, path
    by_id = await secured.http.get("/api/events?ids=e1", headers=reader)
    assert '"cents":12345678901234567890.10' in by_id.text


async def test_counting_or_grouping_by_a_field_does_not_show_its_credential(secured):
    await secured.webhook()
    await secured.http.post("/ingest/hook", content=EVENT)
    await secured.after("1s")
    key = await secured.post("/api/keys", {"name": "agent", "scopes": ["read"]})
    reader = {"Authorization": f"Bearer {key['secret']}"}
    for field in ("note", "api_key", "env.0.value"):
        counting = {"aggregate": "count", "predicate": "> 0", "window": "1m", "group_by": [field]}
        draft = {"draft": {"name": "draft", "sources": ["hook"], "condition": counting}}
        assert "canary" in str(await secured.post("/api/backtest", draft))
        for reply in [
            await secured.http.post("/api/backtest", json=draft, headers=reader),
            await secured.http.post("/api/stats", json={"by": field}, headers=reader),
            await secured.http.get(f"/api/entities?label={field}", headers=reader),
        ]:
            assert reply.status_code == 403 or "[redacted]" in reply.text, reply.url
            assert "canary" not in reply.text, reply.url
