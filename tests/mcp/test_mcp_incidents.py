from tests.support.mcp_client import over_http
from tests.support.server import SPIKE

TRIGGER = {"name": "spike", "sources": ["hook"], "condition": SPIKE}
TIMING = {"for": "5s", "repeat": "never", "resolve_after": "1m", "storm": {"wait": "2s", "by": []}}


async def test_an_agent_tries_a_trigger_and_handles_its_incident(server):
    await server.webhook()
    await server.spike("old")
    async with over_http(server.url) as agent:
        assert (await agent.json("backtest", draft=TRIGGER))["wakes"] == 1
        await agent.json("create_trigger", **TRIGGER | TIMING)
        await agent.json("update_trigger", **TRIGGER, repeat="1h", unset=["storm"])
        stored = await server.get("/api/triggers/spike")
        assert [stored.get(name) for name in TIMING] == ["5s", "1h", "1m", None]
        assert "for" in await agent.error("create_trigger", **TRIGGER | {"for": "soon"})

        silence = await agent.json(
            "create_silence", match={"service": "web"}, duration="1h", reason="Upgrade"
        )
        await server.spike("web")
        await server.after("6s")
        assert (await agent.json("why", trigger="spike", entity="web"))["answer"] == "silenced"
        await agent.json("delete_silence", name=silence["name"])
        assert [one["state"] for one in await agent.json("list_silences")] == ["over"]
        await server.after("30s")
        [incident] = await agent.json("list_incidents", state="open")
        which = {"incident_id": incident["incident_id"]}
        assert (await agent.json("acknowledge_incident", **which))["state"] == "acknowledged"
        await agent.json("resolve_incident", **which)
        history = (await agent.json("get_incident", **which))["history"]
        assert [one["what"] for one in history][-3:] == ["woke", "acknowledged", "resolved"]


async def test_an_agent_merges_and_splits_incidents(server):
    await server.webhook()
    await server.trigger()
    await server.send([{"service": name, "value": 1} for name in ("web", "db")])
    await server.judged()
    async with over_http(server.url) as agent:
        [web], [db] = [await agent.json("list_incidents", service=one) for one in ("web", "db")]
        replayed = await agent.json("backtest", project="Default")
        assert (replayed["incidents"], replayed["since"][:10]) == (2, "2026-02-25")
        which = {"incident_id": web["incident_id"]}
        assert "exactly one" in await agent.error("regroup_incident", **which)
        merged = await agent.json("regroup_incident", **which, merge_into=db["incident_id"])
        assert merged["services"] == ["db", "web"]
        new = await agent.json("regroup_incident", **which, split_off=["web"])
        assert new["services"] == ["web"] and new["title"].startswith("web: ")
