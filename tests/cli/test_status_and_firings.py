from tests.support.mock_http import Reply
from tests.support.server import eventually


async def failed_firing(server):
    await server.webhook()
    await server.trigger()
    agent = await server.subscriber(Reply(400, "no thanks"), Reply(200))
    await server.spike("checkout")

    async def failed():
        return [firing for firing in await server.firings() if firing["failed"]]

    return (await eventually(failed))[0]["dispatch_id"], agent


async def test_status_shows_ingest_urls_and_whatever_is_failing(wakeline, server):
    await failed_firing(server)
    await server.send({"service": "search", "value": "many"})
    await server.source("orders", "http_poll", url=server.mock(Reply(404, "gone")).url)
    await server.polled("orders", 1)

    out = (await wakeline("status")).out
    assert "max(value) > 0 over 1m" in out
    assert "! hook: 1 x unreadable_number, last: value: many" in out
    assert "! orders: " in out and "404" in out and "next try at 2026-03-04T10:00:10Z" in out
    assert "no thanks" in out.partition("FAILING SUBSCRIBERS")[2]

    report = (await wakeline("status", "--json")).json
    assert report["daemon"]["running"] and report["sources"]["silent"] == ["orders"]
    hook, orders = report["sources"]["list"]
    assert hook["ingest_url"] in out and orders["ingest_url"] is None
    assert (await server.post(hook["ingest_url"], {})) == {"ingested": 1}


async def test_status_exits_by_whether_the_server_answers(run, secured, dead_url):
    locked_out = await run("status", "--url", secured.url)
    assert "auth on: ok" in locked_out.out and "--token" in locked_out.err

    down = (await run("status", "--json", "--url", dead_url, code=1)).json
    assert down["daemon"]["running"] is False and down["url"] == dead_url


async def test_a_failed_firing_is_listed_shown_and_sent_again(wakeline, server):
    dispatch_id, agent = await failed_firing(server)

    _, row = (await wakeline("firings")).out.splitlines()
    [incident] = await server.get("/api/incidents")
    assert row.split()[1:] == [
        dispatch_id,
        "firing",
        "spike",
        "checkout",
        incident["incident_id"],
        "1",
        "failed",
    ]
    assert (await wakeline("firings", "--key", "search", "--json")).json == []
    shown = (await wakeline("firings", dispatch_id)).out
    assert "no thanks" in shown and agent.requests[0].json["payload"] in shown

    await wakeline("firings", "redeliver", dispatch_id)
    first, second = await agent.received(2)
    assert first.body == second.body
    assert "there is no firing" in (await wakeline("firings", "show", "a?b", code=1)).err
    assert "is not an id" in (await wakeline("firings", "show", "", code=1)).err
