import pytest

from tests.upkeep.test_history import pruned
from wakeline.model.errors import Unavailable
from wakeline.store.control import catalog

CATALOG = """
sources:
  - {{name: hook, connector: sentry, config: {{signing_secret: {secret}}}}}
triggers:
  - name: any
    sources: [hook]
    condition: {{aggregate: count, predicate: '> 0', window: 1m}}
    cooldown: {cooldown}
subscriptions:
  - {{trigger: any, url: 'http://me:hunter22@localhost:9/in/abc?k=hunter22'}}
"""


async def story(server, query=""):
    changes = (await server.get(f"/api/audit?{query}"))[::-1]
    return [" ".join((one["action"], one["kind"], one["detail"])).strip() for one in changes]


async def test_each_change_is_noted_with_who_and_what_and_no_secret(secured):
    key = await secured.post("/api/keys", {"name": "ci", "scopes": ["admin"]})
    secured.http.headers["Authorization"] = f"Bearer {key['secret']}"
    await secured.apply(CATALOG.format(secret="hunter22-one", cooldown="1m"))
    await secured.apply(CATALOG.format(secret="hunter22-one", cooldown="1m"))
    await secured.apply(CATALOG.format(secret="hunter22-two", cooldown="9m"), dry_run=True)
    secured.clock.advance("1h")
    await secured.apply(CATALOG.format(secret="hunter22-two", cooldown="2m"))
    await secured.post("/api/triggers/any/pause")
    await secured.post("/api/triggers/any/resume")
    await secured.call("DELETE", "/api/sources/hook?cascade=true")
    await secured.restart()
    await secured.call("DELETE", f"/api/keys/{key['id']}")
    assert await story(secured, f"actor=key:{key['id']}") == [
        "created source sentry",
        "created trigger",
        "created subscription any to http://localhost:9",
        "updated source config.signing_secret",
        "updated trigger cooldown",
        "paused trigger",
        "resumed trigger",
        "deleted source sentry",
        "deleted trigger",
        "deleted subscription any to http://localhost:9",
    ]
    assert await story(secured, "kind=key") == ["created key ci: admin", "revoked key ci: admin"]
    reply = await secured.http.get("/api/audit")
    assert "hunter22" not in reply.text and key["secret"] not in reply.text
    newest, *_, oldest = reply.json()
    assert (newest["actor_name"], newest["at"]) == ("root token", secured.ago(0))
    assert (oldest["actor"], oldest["name"], oldest["at"]) == (
        "server",
        "Default",
        secured.ago(3600),
    )


async def test_a_change_that_cannot_be_noted_is_not_made(server, monkeypatch):
    def fail(*_):
        raise Unavailable("no room")

    with monkeypatch.context() as patched, pytest.raises(AssertionError, match="503"):
        patched.setattr(catalog, "note", fail)
        await server.webhook()
    await server.restart()
    assert await server.get("/api/sources") == []


async def test_only_an_admin_reads_it(secured):
    key = await secured.post("/api/keys", {"name": "viewer", "scopes": ["read"]})
    headers = {"Authorization": f"Bearer {key['secret']}"}
    assert (await secured.http.get("/api/audit", headers=headers)).status_code == 403


async def test_it_is_paged_and_bounded(server, wakeline):
    await server.restart(history_rows=3)
    for name in "abcd":
        await server.webhook(name)
    assert (await pruned(server, "1s"))["pruned"]["audit"] == 2
    url = ("--url", server.url)
    first = (await wakeline("audit", "-n", 2, "--json", *url)).json
    assert [one["name"] for one in first] == ["d", "c"]
    _, line = (await wakeline("audit", "--before", first[-1]["id"], *url)).out.splitlines()
    assert "no auth configured (open)  created source b  webhook" in line
    await wakeline("audit", "--before", 10**30, *url, code=1)
