import pytest

from wakeline.app.server import API_ROOTS


@pytest.fixture
async def logs(server):
    await server.webhook(text_template="{message}", event_time_field="at")
    lines = [
        ("checkout", "Connection refused by ledger", 5, 900),
        ("checkout", "refused a connection", 50, 20),
        ("search", '100% of "status":500', 500, 10),
        ("search", "connection refused long ago", 7200, 1),
    ]
    await server.send(
        [
            {"service": service, "message": message, "at": server.ago(age), "value": value}
            for service, message, age, value in lines
        ]
    )
    return server


async def test_search_finds_events_newest_first(logs):
    for asked, ids in [
        ({}, ["e1", "e2", "e3"]),
        ({"text": "CONNECTION refused"}, ["e1", "e2"]),
        ({"text": '"connection refused"'}, ["e1"]),
        ({"text": '"connection refused"', "window": "1d"}, ["e1", "e4"]),
        ({"text": '"status":500'}, ["e3"]),
        ({"text": "%"}, ["e3"]),
        ({"selector": {"service": "search"}}, ["e3"]),
        ({"filters": [{"field": "value", "op": "gt", "value": 15}], "text": "a"}, ["e2"]),
    ]:
        found = await logs.post("/api/search", asked)
        assert [event["id"] for event in found["events"]] == ids, asked
        assert (found["total"], found["next_cursor"]) == (len(ids), None)


async def test_pages_hold_each_event_once_while_more_arrive_and_time_passes(logs):
    asked, seen = {"limit": 1, "at": logs.ago(10), "window": "3h"}, []
    while True:
        page = await logs.post("/api/search", asked)
        seen += [event["id"] for event in page["events"]]
        if not page["next_cursor"]:
            break
        asked["cursor"] = page["next_cursor"]
        await logs.send({"service": "late", "message": "late", "at": logs.ago(30)})
    assert seen == ["e2", "e3", "e4"]
    refused = await logs.http.post("/api/search", json={"cursor": "2"})
    assert (refused.status_code, refused.json()["field"]) == (400, "cursor")


async def test_a_project_narrows_a_search_to_its_sources(server):
    for name in ("ours", "theirs"):
        await server.webhook(name)
        await server.spike("checkout", name)
    await server.apply("projects: [{name: shop, objects: [{kind: source, name: ours}]}]")
    assert (await server.post("/api/search", {"project": "shop"}))["sources"] == {"ours": 1}
    refused = await server.http.post("/api/search", json={"project": "shop", "sources": "theirs"})
    assert refused.status_code == 404


async def test_every_route_of_the_api_is_dispatched_to_it(server):
    paths = (await server.get("/openapi.json"))["paths"]
    assert {path.split("/")[1] for path in paths} <= set(API_ROOTS)
