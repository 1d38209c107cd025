import gzip
import json

import duckdb
import pytest

from tests.support.server import SERVICE

EXACT = (
    '{"service": "web",\r\n "value": 1, "n": 12345678901234567890123, "d": 0.10, "t": "é\\n\u2028"}'
)


async def test_an_export_round_trips_and_wakes_nobody(
    server, wakeline, run, start_server, tmp_path
):
    other = await start_server()
    for each in (server, other):
        await each.webhook(text_template='"{t}", \\')
    await other.trigger()
    await server.http.post("/ingest/hook", content=EXACT)
    await server.send([{"service": "db", "value": 2.5}] * 2)
    server.clock.advance("1s")
    file = tmp_path / "events.ndjson.gz"
    assert "3 events" in (await wakeline("events", "export", file)).out
    lines = gzip.decompress(file.read_bytes())
    assert EXACT.replace("\r\n", "").encode() in lines

    assert "Imported 3 " in (await run("events", "import", file, "--url", other.url)).out
    assert (await other.http.get("/api/events/export")).content == lines
    for url in (other.url, server.url):
        assert (
            "Imported 0 events; 3 were" in (await run("events", "import", file, "--url", url)).out
        )
    assert await other.fired() == []
    assert (await other.get("/api/triggers/spike"))["health"]["late_events"] == 0
    assert (await other.read({"service": "db"}))["total"] == 2
    await other.spike("db")
    assert await other.fired() == ["db"]


async def test_parquet_has_typed_columns_todays_labels_and_exact_payloads(
    server, wakeline, tmp_path
):
    await server.source("hook", "webhook")
    await server.webhook("other")
    await server.spike("early")
    server.clock.advance("1h")
    await server.http.post("/ingest/hook", content=EXACT)
    await server.spike("elsewhere", "other")
    spec = {"name": "hook", "connector": "webhook", "config": {"labels": [SERVICE]}}
    await server.call("PUT", "/api/sources/hook", spec)
    file = tmp_path / "it's.parquet"
    query = "SELECT id, labels, epoch_us(event_time), payload FROM read_parquet(?)"
    assert ".parquet" in (await wakeline("events", "export", file.with_suffix(".csv"), code=1)).err
    await wakeline("events", "export", file, "-s", "hook", "--since", server.ago(0))
    assert file.stat().st_mode & 0o777 == 0o600
    with duckdb.connect() as database:
        assert database.execute(query, [str(file)]).fetchall() == [
            ("e2", {"service": "web"}, server.clock.now(), EXACT.replace("\r\n", ""))
        ]
        await wakeline("events", "export", file, "--until", server.ago(3600))
        assert database.execute(query, [str(file)]).fetchall() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_senders_items_are_read_by_their_source(server, wakeline, tmp_path, encoding):
    await server.webhook(event_time_field="at", text_template="{service} é")
    await server.trigger()
    line = json.dumps({"service": "web", "value": 1, "at": server.ago(1)})
    file = tmp_path / "items.ndjson"
    file.write_bytes(f"{line}\r\n\r\n{line}\r\n".encode(encoding))
    for _ in range(2):
        await wakeline("events", "import", file, "--source", "hook")
        assert await server.texts() == ["web é"] * 2
    assert await server.fired() == []


async def test_an_indented_array_is_imported_like_its_lines(server, wakeline, tmp_path):
    await server.webhook(event_time_field="at", text_template="{n}")
    items = [{"at": "2026-01-01", "n": "a\nb"}, {"at": "2026-01-02", "n": 2}]
    file = tmp_path / "items.json"
    file.write_text("\n" + json.dumps(items, indent=2), newline="\r\n")
    await wakeline("events", "import", file, "--source", "hook")
    assert await server.texts() == ["a b", "2"]


async def test_a_line_that_cannot_be_imported_is_named(server):
    await server.webhook()
    good = {"source": "hook", "event_time": "2026-01-01", "payload": {}}
    for bad, source, reason in [
        ("{", "", "not valid JSON"),
        ({"a": 1}, "", "name their source"),
        ({"a": 1}, "hook", "event_time_field"),
        (good | {"source": "hok"}, "", "did you mean 'hook'"),
        (good | {"event_time": "soon"}, "", "not a time"),
        (good | {"event_time": "2999-01-01"}, "", "no time in the past"),
        (good | {"payload": 1}, "", "payload: must be an object"),
        (good | {"labels": [1]}, "", "labels: must be an object"),
    ]:
        body = f"{json.dumps(good)}\n{bad if isinstance(bad, str) else json.dumps(bad)}"
        reply = await server.http.post(f"/api/events/import?source={source}", content=body)
        assert reply.json()["detail"].startswith("line 2: ") and reason in reply.json()["detail"]
    assert await server.events() == []


async def test_status_points_to_the_purge_of_a_deleted_source(server, wakeline):
    await server.webhook()
    await server.spike("web")
    await server.call("DELETE", "/api/sources/hook")
    assert "hook: deleted, and still has 1 events" in (await wakeline("status")).out
    assert "Deleted 1 events" in (await wakeline("events", "purge", "hook")).out
