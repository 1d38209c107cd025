"""What particular providers and servers refuse, ignore or leave unfinished."""

import json
import threading
from dataclasses import replace

import pytest

from tests.support.mock_http import HANG, Reply
from tests.support.model import KINDS, Turn, add_agent, call, conclude, ended_runs, use_model
from wakeline.agent import outside

TEXT = {"type": "string"}
BY_ID_OR_URL = {
    "type": "object",
    "$defs": {"url": {"properties": {"url": TEXT, "view": TEXT}, "required": ["url", "view"]}},
    "anyOf": [
        {"properties": {"id": TEXT, "view": TEXT}, "required": ["id", "view"]},
        {"$ref": "#/$defs/url"},
    ],
}


async def investigated(server, **agent):
    await add_agent(server, **agent)
    await server.spike("checkout")
    [run] = await ended_runs(server)
    return run


@pytest.fixture
async def pages(server):
    """An older MCP server, which leaves the stream of each reply open."""
    results = {
        "initialize": {
            "protocolVersion": "2025-03-26",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "pages", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "fetch", "inputSchema": BY_ID_OR_URL}]},
        "tools/call": {"content": [{"type": "text", "text": "Drain the pool"}]},
    }
    ended = threading.Event()

    def stream(message):
        yield b": waiting\r\n\r\n"
        yield f"event: message\r\ndata: {json.dumps(message)}\r\n\r\n".encode()
        ended.wait()

    def answer(request):
        asked = request.json
        if "id" not in asked:
            return Reply(202)
        if asked["method"] not in results:
            return Reply(400, "no such method")
        message = {"jsonrpc": "2.0", "id": asked["id"], "result": results[asked["method"]]}
        return Reply(200, stream(message), {"Content-Type": "text/event-stream"})

    mock = server.mock(answer)
    mock.answer = answer
    spec = {"name": "pages", "url": mock.url, "allow_tools": ["fetch"]}
    await server.post("/api/mcp-servers", spec)
    yield mock
    ended.set()


async def test_a_union_is_offered_as_an_object_and_an_open_stream_is_not_waited_for(server, pages):
    turns = call("pages__fetch", id="7", view="all"), conclude("e1")
    model = await use_model(server, *turns, kind="anthropic")
    assert (await investigated(server, mcp_servers=["pages"]))["status"] == "ok"
    offered = {tool["name"]: tool["input_schema"] for tool in model.requests[0].json["tools"]}
    schema = offered["pages__fetch"]
    assert "anyOf" not in schema and schema["required"] == ["view"]
    assert schema["properties"].keys() == {"id", "url", "view"}
    assert "Drain the pool" in model.told(1)


async def test_a_server_that_hangs_is_not_blamed_for_an_earlier_request(server, pages, monkeypatch):
    monkeypatch.setattr(outside, "_SECONDS", 0.3)
    pages.script(pages.answer, HANG)
    error = (await server.post("/api/mcp-servers/pages/test"))["error"]
    assert "timed out" in error and "no such method" not in error


async def test_a_tool_that_the_provider_refuses_costs_no_finding(server, pages):
    def picky(request):
        return Reply(400, "bad schema") if b"pages__fetch" in request.body else conclude("e1")

    await use_model(server, picky)
    run = await investigated(server, mcp_servers=["pages"])
    assert run["status"] == "ok" and "bad schema" in run["steps"][0]["text"]


async def test_no_user_message_follows_a_tools_result(server):
    look = call("catalog_list")
    model = await use_model(server, look, Turn(), look, conclude("e1"))
    assert (await investigated(server, max_rounds=4))["status"] == "ok"
    roles = " ".join(message["role"] for message in model.requests[-1].json["messages"])
    assert roles.count("tool") == 2 and "tool user" not in roles and "user user" not in roles
    assert "last reply" in model.told()


@pytest.mark.parametrize(
    ("name", "field"), [("gpt-oss:20b", "max_tokens"), ("openai/gpt-5", "max_completion_tokens")]
)
async def test_a_reply_is_capped_by_the_field_that_its_server_reads(server, name, field):
    model = await use_model(server, Turn("ok"), model=name)
    await server.post("/api/settings/model/test")
    sent = model.requests[0].json
    assert {key: sent[key] for key in sent if key.startswith("max_")} == {field: 256}


@pytest.mark.parametrize("kind", KINDS)
async def test_a_reply_that_was_cut_off_is_no_finding(server, kind):
    cut = replace(conclude("e1"), is_cut=True), Turn("The cause is not the", is_cut=True)
    model = await use_model(server, *cut, kind=kind)
    run = await investigated(server, max_rounds=3)
    assert (run["status"], run["finding"]) == ("failed", None)
    assert model.told().count("was cut off") == 2
