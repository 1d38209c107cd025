import asyncio
import threading

from tests.support.mock_http import Reply
from tests.support.model import Turn, call, conclude, use_model
from tests.support.server import eventually
from wakeline.cli import output


async def test_ask_prints_each_step_as_it_happens_and_then_the_finding(
    wakeline, server, monkeypatch
):
    lines, has_been_seen = [], threading.Event()
    monkeypatch.setattr(output, "note", lines.append)
    await server.webhook()
    await server.spike("checkout")
    model = await use_model(
        server,
        Turn("Looking.") + call("search", text="checkout"),
        lambda _: has_been_seen.wait(60) and conclude("e1"),
    )
    asking = asyncio.create_task(wakeline("ask", "why", "is checkout slow?"))
    await eventually(lambda: any(line.startswith("  < search") for line in lines))
    has_been_seen.set()
    assert (await asking).out == "A bad deploy (confidence: high)\n- Errors began [e1]\n"
    assert lines[1:3] == ["Looking.", '> search {"text": "checkout"}']
    assert "The question: why is checkout slow?" in model.told(0)
    assert (await server.get("/api/projects/Default/timeline"))["threads"] == []


async def test_an_answer_about_an_entity_goes_on_its_timeline(wakeline, server):
    await server.webhook()
    await server.spike("checkout")
    await use_model(server, conclude("e1"))
    run = (await wakeline("ask", "why?", "--entity", "checkout", "--json")).json
    assert run["supported"]
    assert (await server.read({"service": "checkout"}))["rows"][-1]["id"] == run["event_id"]


async def test_ask_says_why_it_has_no_answer(wakeline, server):
    assert "no model is configured" in (await wakeline("ask", "why?", code=1)).err
    await use_model(server, Reply(401))
    assert "its key is refused" in (await wakeline("ask", "why?", code=1)).err
