"""The scope `respond`, and whom the history and the audit log name."""

import pytest

from tests.api.test_access import key
from tests.support.server import SPIKE

SILENCE = {"trigger": "ours", "duration": "1h", "reason": "a drill"}


@pytest.fixture
async def incidents(secured):
    """The paths of one in the project shop, and of one in Default."""
    await secured.post("/api/projects", {"name": "shop"})
    for name, project in (("ours", "shop"), ("theirs", "Default")):
        labels = [{"name": f"{name}_label", "field": "x"}, {"name": "value", "type": "number"}]
        config = {"key": "web", "labels": [{"field": "value"} | one for one in labels]}
        source = {"name": name, "connector": "webhook", "projects": [project], "config": config}
        await secured.post("/api/sources", source)
        await secured.trigger(name, [name], SPIKE, project=project)
        await secured.spike("web", name)
    paths = {one["trigger"]: one["incident_id"] for one in await secured.firings()}
    return [f"/api/incidents/{paths[name]}" for name in ("ours", "theirs")]


async def test_a_responder_acts_under_its_keys_name_whatever_name_it_gives(secured, incidents):
    reader, responder = await key(secured, "read"), await key(secured, "respond")
    path, by = f"{incidents[0]}/acknowledge", {"by": "Ada"}
    assert (await secured.http.post(path, headers=reader["headers"])).status_code == 403
    reply = await secured.http.post(path, json=by, headers=responder["headers"])
    assert reply.json()["acknowledged_by"] == "Ada (via k)"
    await secured.http.post(f"{incidents[0]}/resolve", json=by, headers=responder["headers"])
    silence = SILENCE | {"author": "A" * 128}
    reply = await secured.http.post("/api/silences", json=silence, headers=responder["headers"])
    assert reply.json()["author"].endswith("A… (via k)")
    audited = await secured.get(f"/api/audit?actor=key:{responder['id']}")
    assert [(one["action"], one["kind"], one["actor_name"]) for one in audited] == [
        ("created", "silence", "k"),
        ("resolved", "incident", "k"),
        ("acknowledged", "incident", "k"),
    ]


async def test_a_projects_responder_neither_touches_nor_learns_of_another(secured, incidents):
    await secured.post("/api/silences", SILENCE | {"name": "long_over", "trigger": "theirs"})
    secured.clock.advance("32d")
    await secured.post("/api/catalog/import", {"yaml": """silences:
      - {name: everywhere, match: {service: theirs}, duration: 1h, reason: theirs}"""})  # fmt: skip
    headers = (await key(secured, "read", "respond", project="shop"))["headers"]

    async def status(method, path, body=None):
        reply = await secured.http.request(method, path, json=body, headers=headers)
        assert "theirs" not in reply.text and "long_over" not in reply.text
        return reply.status_code

    bodies = {"split": {"members": ["web"]}, "silence": {"duration": "1h"}, "notes": {"text": "x"}}
    bodies |= {"acknowledge": None, "resolve": None, "feedback": {"wrong": True}}
    for action, body in bodies.items():
        assert await status("POST", f"{incidents[1]}/{action}", body) == 404, action
    for one, other in (incidents, incidents[::-1]):
        assert await status("POST", f"{one}/merge", {"into": other.rpartition("/")[2]}) == 404
    for route in ("GET ", "GET /postmortem", "GET /export", "DELETE /owner", "DELETE /feedback"):
        method, _, rest = route.partition(" ")
        assert await status(method, incidents[1] + rest) == 404, route
    for path in ("/api/incidents", "/api/handover", "/api/figures"):
        assert await status("GET", path) == 200
    assert await status("POST", "/api/silences", SILENCE | {"trigger": "their"}) == 400
    everywhere = SILENCE | {"trigger": None, "match": {"service": "web"}}
    assert await status("POST", "/api/silences", everywhere) == 400
    assert await status("POST", "/api/silences", SILENCE | {"name": "everywhere"}) == 409
    assert await status("DELETE", "/api/silences/everywhere") == 404
    own = SILENCE | {"name": "own", "match": {"label": "x"}}
    assert await status("POST", "/api/silences?dry_run=true", own) == 201
    assert await status("POST", "/api/silences", own) == 201
    assert await status("GET", "/api/silences") == 200
    assert await status("DELETE", "/api/silences/own") == 200
    names = {one["name"] for one in await secured.get("/api/silences")}
    assert names == {"everywhere", "long_over", "own"}
