"""A project's events reach Default only if a user says so."""

import pytest

from tests.support.server import SPIKE

CATALOG = """
projects: [{name: bank}, {name: shop}]
sources:
  - {name: ledger, connector: webhook, project: bank, config: {text_template: '{note}'}}
  - {name: hook, connector: webhook}
"""
BANK = "/api/projects/bank"
LEDGER = {"name": "ledger", "connector": "webhook"}


@pytest.fixture
async def server(secured):
    await secured.apply(CATALOG)
    await secured.send({"note": "a private transfer"}, "ledger")
    await secured.post("/remember", {"key": "web", "content": "a private fact", "project": "bank"})
    return secured


async def read_in_default(server):
    key = await server.post("/api/projects/Default/keys", {"name": "agent"})
    headers = {"Authorization": f"Bearer {key['secret']}"}
    return (await server.http.get("/api/events?ids=e1,e2", headers=headers)).json()["events"]


@pytest.mark.parametrize(
    "leaving",
    [("DELETE", BANK), ("DELETE", f"{BANK}/sources/ledger"), ("PUT", BANK, {"objects": []})],
)
async def test_a_source_that_leaves_its_last_project_is_in_none(server, leaving):
    await server.call(*leaving)
    source = await server.get("/api/sources/ledger")
    await server.call("PUT", "/api/sources/ledger", source)
    await server.apply("- {name: ledger, connector: webhook}")
    assert (source["projects"], await read_in_default(server)) == ([], [])
    assert await server.texts("ledger") == ["a private transfer"]

    await server.post("/api/projects/Default/sources", {"name": "ledger"})
    assert [event["text"] for event in await read_in_default(server)] == ["a private transfer"]


async def test_an_export_keeps_a_source_out_of_default(server, start_server):
    await server.call("DELETE", BANK)
    other = await start_server()
    await other.apply((await server.http.get("/api/catalog/export")).text)
    assert (await other.get("/api/projects/Default"))["sources"] == ["hook"]


async def test_a_trigger_that_names_no_project_brings_its_sources_into_none(server):
    made = await server.trigger(sources=["ledger", "findings"])
    assert made["project"] == (await server.get(BANK))["id"]
    both = {"name": "both", "sources": ["ledger", "hook"], "condition": SPIKE}
    assert (await server.http.post("/api/triggers", json=both)).json()["field"] == "project"
    assert await read_in_default(server) == []
    made = await server.post("/api/triggers", both | {"project": "Default"})
    assert "'ledger' joins the project 'Default'" in made["warnings"][0]


async def test_a_deleted_sources_events_go_to_no_other_project_with_its_name(server):
    await server.call("DELETE", f"{BANK}?delete_sources=ledger")
    refused = await server.http.post("/api/sources", json=LEDGER | {"project": "shop"})
    assert "events purge ledger" in refused.text
    await server.post("/api/sources", LEDGER)
    assert await read_in_default(server) == []
    await server.call("DELETE", "/api/sources/ledger?purge_events=true")
    await server.post("/api/sources", LEDGER | {"project": "shop"})
