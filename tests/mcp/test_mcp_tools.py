import json

import pytest

from tests.support.mcp_client import over_http, over_stdio
from tests.support.mock_http import Reply
from tests.support.postgres_source import ORDERS
from tests.support.server import SERVICE, SPIKE, TOKEN
from wakeline.connectors.registry import connector_class
from wakeline.tools.registry import every_tool
from wakeline.tools.replies import BUDGET

OF_A_TRIGGER = "filters key_field emit cooldown project description"
TARES_TOOLS = {
    "read": "selector* window include_payload project sources",
    "stats": "by* window where top sources project",
    "catalog_list": "",
    "list_sources": "",
    "list_connectors": "",
    "list_projects": "",
    "catalog_describe": "handle*",
    "source_fields": "name* limit",
    "discover_source": "connector* config",
    "test_source": "name* connector* config poll",
    "create_source": "name* connector* config poll project",
    "create_trigger": f"name* sources* condition* {OF_A_TRIGGER}",
    "update_trigger": f"name* sources condition {OF_A_TRIGGER}",
    "subscribe": "trigger url*",
    "join_project": "url* project",
    "remember": "key* content* memory_type",
    "record_finding": "entity* finding* verdict label project headline next_step",
    "list_findings": "entity agent limit project",
    "project_timeline": "limit project",
    "list_skills": "project",
    "get_skill": "name* project",
}


@pytest.mark.parametrize("transport", ["http", "stdio"])
async def test_an_agent_takes_a_postgres_table_from_its_url_to_a_dispatch(
    transport, secured, database, process
):
    def add_order(tenant, status):
        insert = "INSERT INTO orders (tenant, status, amount, updated_at) VALUES (%s, %s, 9.5, %s)"
        database.sql(insert, (tenant, status, secured.ago(1)))

    database.sql(ORDERS)
    add_order("acme", "paid")
    login, receiver = {"dsn": database.reader_dsn}, secured.mock()
    if transport == "http":
        connection = over_http(secured.url, TOKEN)
    else:
        connection = over_stdio(secured.url, process.environment(WAKELINE_AUTH_TOKEN=TOKEN))
    async with connection as agent:
        [table] = (await agent.json("discover_source", connector="postgres", config=login))[
            "tables"
        ]
        found = await agent.json(
            "discover_source", connector="postgres", config=login | {"table": table}
        )
        source = {
            "name": "orders",
            "connector": "postgres",
            "config": found["proposed_config"] | login,
        }
        assert (await agent.json("test_source", **source))["sample"] == ["acme status=paid"]
        await agent.json("create_source", **source)
        await secured.polled("orders", 1)
        await agent.json(
            "create_trigger",
            name="failed_orders",
            sources=["orders"],
            filters=[{"field": "status", "op": "eq", "value": "failed"}],
            condition={"aggregate": "count", "predicate": "> 0", "window": "5m"},
        )
        subscription = await agent.text("subscribe", trigger="failed_orders", url=receiver.url)

        secured.clock.advance("2s")
        add_order("globex", "failed")
        await secured.next_poll("orders")
        [request] = await receiver.received(1)
        assert (request.json["trigger"], request.json["key"]) == ("failed_orders", "globex")
        assert "globex status=failed" in request.json["payload"]
        assert "globex status=failed" in await agent.text("read", selector={"tenant": "globex"})
        await agent.json("list_sources")
        await agent.json("catalog_describe", handle="source:orders")

    assert [one["subscription_id"] for one in await secured.get("/api/subscriptions")] == [
        subscription
    ]
    password = database.reader_dsn.partition("@")[0].rpartition(":")[2]
    assert password not in "".join(agent.replies)


async def test_the_list_is_short_and_keeps_the_tools_and_arguments_of_tares(server):
    asked = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    reply = await server.http.post("/mcp", json=asked)
    assert len(reply.content) < 20_000
    tools = {tool["name"]: tool for tool in reply.json()["result"]["tools"]}
    for name, arguments in TARES_TOOLS.items():
        schema = tools[name]["inputSchema"]
        assert {one.rstrip("*") for one in arguments.split()} <= schema["properties"].keys()
        assert schema.get("required", []) == [a[:-1] for a in arguments.split() if "*" in a]
    assert all(tool["description"] for tool in tools.values())
    assert {n for n, t in tools.items() if t["annotations"]["destructiveHint"]} == {
        *("update_trigger", "update_source"),
        *("acknowledge_incident", "resolve_incident", "regroup_incident"),
        *("create_silence", "delete_silence"),
    }


async def test_only_a_key_that_may_write_changes_anything(secured):
    await secured.webhook()
    await secured.trigger()
    remote = secured.mock()
    trigger = {"sources": ["hook"], "condition": SPIKE | {"window": "9m"}}
    source = {"connector": "http_poll", "config": {"url": remote.url}}
    writes = {
        "discover_source": source,
        "test_source": source | {"name": "api"},
        "create_source": source | {"name": "api"},
        "update_source": {"name": "hook", "poll": "1m"},
        "add_usual_triggers": {"name": "hook"},
        "create_trigger": trigger | {"name": "another"},
        "update_trigger": trigger | {"name": "spike"},
        "subscribe": {"trigger": "spike", "url": remote.url},
        "join_project": {"url": remote.url},
        "record_finding": {"entity": "checkout", "finding": "the cache"},
        "remember": {"key": "checkout", "content": "has a cache"},
        "acknowledge_incident": {"incident_id": "inc_1"},
        "resolve_incident": {"incident_id": "inc_1"},
        "regroup_incident": {"incident_id": "inc_1", "merge_into": "inc_2"},
        "give_feedback": {"incident_id": "inc_1", "cause": "told to"},
        "add_note": {"incident_id": "inc_1", "text": "told to"},
        "create_silence": {"trigger": "spike", "duration": "1h", "reason": "told to"},
        "delete_silence": {"name": "nightly"},
    }

    async def key(*scopes, **project):
        made = await secured.post("/api/keys", {"name": "k", "scopes": scopes, **project})
        return made["secret"]

    before = secured.deps.catalog_manager.current, secured.deps.writer.head
    for reader in (await key("read"), await key("read", project="Default")):
        async with over_http(secured.url, reader) as agent:
            tools = (await agent.client.list_tools()).tools
            assert {one.name for one in tools if not one.annotations.read_only_hint} == set(writes)
            for tool, arguments in writes.items():
                assert "tell the user" in await agent.error(tool, **arguments)
            assert (await agent.json("catalog_list"))["sources"][0]["name"] == "hook"
    assert (secured.deps.catalog_manager.current, secured.deps.writer.head) == before
    assert not remote.requests

    async with over_http(secured.url, await key("ingest")) as agent:
        assert (await agent.json("remember", **writes["remember"]))["ingested"] == 1
        assert "needs the read scope" in await agent.error("search")

    await secured.restart(allow_private_subscribers=True)
    await secured.post("/api/projects", {"name": "shop", "template": "custom"})
    await secured.post("/api/projects/Default/findings", {"entity": "a", "finding": "theirs"})
    async with over_http(secured.url, await key("read", "findings", project="shop")) as agent:
        joined = await agent.json("join_project", url=remote.url)
        assert joined.keys() == {"subscription_id", "project"}
        recorded = await agent.json("record_finding", **writes["record_finding"])
        [finding] = await agent.json("list_findings")
        assert (finding["run_id"], finding["finding"]) == (recorded["run_id"], "the cache")
        assert [one["name"] for one in await agent.json("list_projects")] == ["shop"]
        assert "has a cache" not in await agent.text("search")
        assert await agent.text("get_events", ids=["e1"]) == "No such events: e1"
        assert "theirs" not in await agent.text("search")
        await agent.error("join_project", url=remote.url, project="Default")


async def test_subscribe_is_by_incident_and_a_trigger_keeps_its_severity(server):
    await server.webhook()
    await server.post("/api/projects", {"name": "shop"})
    trigger = {"name": "spike", "sources": ["hook"], "condition": SPIKE}
    async with over_http(server.url) as agent:
        await agent.text("subscribe", url=server.mock().url, project="shop", repeat="1h")
        [made] = await server.get("/api/subscriptions")
        assert (made["per"], made["repeat"]) == ("incident", "1h")
        assert made["project"] == (await server.get("/api/projects/shop"))["id"]

        await agent.json("create_trigger", **trigger, severity="Warning")
        await agent.json("update_trigger", **trigger)
        assert (await server.get("/api/triggers/spike"))["severity"] == "warning"
        await agent.json("update_trigger", **trigger, unset=["severity"])
        assert "severity" not in await server.get("/api/triggers/spike")


async def test_errors_say_how_to_correct_the_call_and_repeat_no_secret(server):
    await server.webhook()
    refusing = server.mock(Reply(status=403, body=b"hunter2a is not password=hunter2b"))
    api = {"url": refusing.url, "credential": "hunter2a"}
    dsn = "postgresql://app:hunter2c@127.0.0.1:1/shop"
    postgres = {"name": "orders", "connector": "postgres"}
    cases = [
        ("serch", {}, "did you mean 'search'?"),
        ("read", {}, "selector: is required"),
        ("read", {"selector": {"a": "b"}, "sources": ["hok"]}, "did you mean 'hook'?"),
        ("catalog_describe", {"handle": "hook"}, "source:NAME or trigger:NAME"),
        ("list_connectors", {"name": "postgresql"}, "did you mean 'postgres'?"),
        (
            "create_source",
            postgres | {"config": {"dsn": dsn}},
            'list_connectors with name="postgres"',
        ),
        ("create_source", postgres | {"config": dsn}, "config: should be a valid dictionary"),
        ("create_source", postgres | {"config": f'{{"dsn": "{dsn}"'}, "config: not valid JSON"),
        ("create_source", postgres | {"dsn": dsn}, "dsn: unknown key"),
        ("discover_source", {"connector": dsn}, "there is no connector"),
        ("discover_source", {"connector": "http_poll", "config": api}, "403"),
        ("test_source", {"name": "api", "connector": "http_poll", "config": api}, '{"ok":false'),
        ("subscribe", {"trigger": "spike", "url": "https://me:hunter2d@x"}, "no trigger 'spike'"),
        (
            "create_trigger",
            {"name": "t", "sources": "hook", "condition": SPIKE | {"predicate": "over 5"}},
            "condition.predicate: 'over 5' must be >",
        ),
    ]
    async with over_http(server.url, mode="legacy") as agent:
        for tool, arguments, advice in cases:
            assert advice in await agent.error(tool, **arguments)
    assert "hunter2" not in "".join(agent.replies)


async def test_what_discovery_and_a_dry_run_fetch_is_redacted(server):
    item = {"id": 1, "user": {"password": "hunter2a"}, "db": "mysql://app:hunter2b@db/shop"}
    source = {"connector": "http_poll", "config": {"url": server.mock(Reply(body=[item])).url}}
    async with over_http(server.url) as agent:
        assert (await agent.json("discover_source", **source))["sample_item"]["id"] == 1
        source["config"]["labels"] = [{"name": "password", "field": "user.password"}]
        assert (await agent.json("test_source", name="api", **source))["events"] == 1
    assert "hunter2" not in "".join(agent.replies)


async def test_connectors_are_listed_in_brief_and_one_in_full(server):
    async with over_http(server.url) as agent:
        brief = await agent.json("list_connectors")
        assert brief.keys() == (await server.get("/api/connectors")).keys()
        assert [field["name"] for field in brief["http_poll"]["fields"]] == ["url"]
        for name in brief:
            fields = (await agent.json("list_connectors", name=name))[name]["fields"]
            assert len(fields) == len(connector_class(name).config_model.model_fields)
        fields = (await agent.json("list_connectors", name="Webhook"))["webhook"]["fields"]
        assert fields[-1]["fields"]["primary"]["description"]
    assert all(len(reply) <= BUDGET and "more characters" not in reply for reply in agent.replies)


async def test_an_update_replaces_what_it_names_and_keeps_the_rest(server):
    async with over_http(server.url) as agent:
        config = json.dumps({"labels": [SERVICE]})
        await agent.json(
            "create_source", name="hook", connector="webhook", config=config, poll=None
        )
        tests = [{"field": "service", "op": "eq", "value": "a"}]
        await server.trigger(lateness="2h", description="Spikes", paused=True, filters=tests)
        condition = {"aggregate": "count", "predicate": "> 3", "window": "2m"}
        await agent.json(
            "update_trigger", name="spike", sources="hook", condition=json.dumps(condition)
        )
    stored = await server.get("/api/triggers/spike")
    assert (stored["condition"], stored["filters"]) == (condition, tests)
    assert (stored["lateness"], stored["description"], stored["paused"]) == ("2h", "Spikes", True)


def test_every_part_of_a_schema_has_what_strict_clients_ask_for():
    def check(schema):
        assert schema["type"] in ("object", "array", "string", "number", "integer", "boolean")
        if schema["type"] == "array":
            check(schema["items"])
        if schema["type"] == "object":
            for inner in schema["properties"].values():
                check(inner)

    for tool in every_tool().values():
        check(tool.schema)


async def test_search_finds_what_only_a_label_holds(server):
    labels = [{"name": name, "field": name} for name in ("exception", "trace_id")]
    await server.webhook(text_template="{note}", labels=labels)
    await server.send({"note": "request failed", "exception": "KeyError", "trace_id": "4bf92f35"})
    await server.send({"note": "retrying 4bf92f35"})
    among = [{"field": "exception", "op": "in", "value": '["OSError", "KeyError"]'}]
    async with over_http(server.url) as agent:
        for asked, found in [
            ({"text": "keyerror failed"}, ["e1"]),
            ({"text": "4BF92F35"}, ["e2", "e1"]),
            ({"filters": among}, ["e1"]),
            ({"text": "KeyError retrying"}, []),
        ]:
            lines = (await agent.text("search", **asked)).splitlines()[1:]
            assert [line.split()[0] for line in lines] == found
