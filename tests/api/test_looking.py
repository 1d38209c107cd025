from tests.support.server import SERVICE, VALUE

LEVEL = {"name": "level", "field": "level"}


async def test_read_gives_one_timeline_across_sources_and_pages_through_it(server):
    for name in ("logs", "deploys"):
        await server.webhook(name, text_template="{n}", event_time_field="at")
    for n, source in enumerate(["logs", "deploys", "logs", "logs"]):
        await server.send({"service": "web", "n": n, "at": server.ago(1200 - 350 * n)}, source)
    await server.send({"service": "other", "n": 9}, "logs")

    async def texts(**options):
        return [row["text"] for row in (await server.read({"service": "web"}, **options))["rows"]]

    reply = await server.read({"service": "web"}, limit=2)
    assert (reply["count"], reply["total"], reply["sources"]) == (2, 3, ["deploys", "logs"])
    assert [(row["text"], row["offset"]) for row in reply["rows"]] == [
        ("2", "T-500s"),
        ("3", "T-150s"),
    ]
    assert await texts(limit=2, offset=2) == ["1"]
    assert await texts(window="1h", sources=["logs"]) == ["0", "2", "3"]
    assert await texts(at=server.ago(600)) == ["0", "1"]


async def test_rows_are_redacted_and_the_payload_is_not(server):
    await server.webhook(text_template="{text}")
    await server.send({"service": "web", "text": "login with password=hunter2hunter2"})
    assert "hunter2" not in str(await server.read({"service": "web"}))
    [row] = (await server.read({"service": "web"}, include_payload=True))["rows"]
    assert "hunter2" in row["raw"]["text"]


async def test_stats_counts_against_the_window_before(server):
    await server.webhook(labels=[SERVICE, LEVEL])
    await server.send([{"level": level} for level in ("error", "debug", "info", "a|b\nc")])
    server.clock.advance("30m")
    await server.send([{"level": level} for level in ["error"] * 4 + ["warn"] * 2 + ["info"]])
    table = (await server.post("/api/projects/Default/stats", {"by": "level", "top": 4}))["stats"]
    assert table.splitlines()[1:] == [
        "level | now | before | change",
        "error | 4 | 1 | +3 (x4.0)",
        "warn | 2 | 0 | new",
        "a¦b c | 0 | 1 | gone",
        "debug | 0 | 1 | gone",
        "(1 more values with smaller changes)",
        "total | 7 | 4 | +3 (x1.8)",
    ]


async def test_fields_entities_and_the_catalog_describe_a_source(server):
    await server.webhook(labels=[SERVICE, VALUE, LEVEL])
    await server.trigger()
    await server.send([{"service": "web", "geo": {"wind": 9}}, {"service": "web", "geo": None}])
    found = await server.get("/api/sources/hook/fields")
    fields = {field["name"]: (field["coverage"], field["is_key"]) for field in found["fields"]}
    assert fields == {"service": (2, True), "geo.wind": (1, False)}
    assert [label["coverage"] for label in found["labels"]] == [2, 0, 0]
    [entity] = (await server.get("/api/entities?label=service"))["values"]
    assert (entity["value"], entity["events"]) == ("web", 2)
    described = await server.get("/catalog/source:hook")
    assert (described["primary_label"], described["freshness"]["events_total"]) == ("service", 2)
    assert described["lineage"] == (await server.get("/catalog/trigger:spike"))["lineage"] != []


async def test_following_events_misses_none(server):
    await server.webhook(text_template="{n}")
    after = (await server.get("/api/events/tail"))["next_after"]
    await server.send([{"n": n} for n in range(5)])
    pages = []
    for _ in range(3):
        page = await server.get(f"/api/events/tail?after={after}&limit=3")
        pages.append([event["text"] for event in page["events"]])
        after = page["next_after"]
    assert pages == [["0", "1", "2"], ["3", "4"], []]


async def test_errors_have_one_shape_and_echo_no_input(server):
    cases = [
        ("/api/sources", b'{"config": {"credential": "canary"}}', 422),
        ("/api/sources", b'{"name": "canary', 400),
        ("/api/sources", b"[" * 5000 + b"]" * 5000, 400),
        ("/api/sources", b" " * 9 * 2**20, 413),
        ("/read", b'{"selector": {}}', 400),
        ("/read", b'{"selector": {"a": 1}, "at": "then"}', 400),
        ("/read", b'{"selector": {"a": 1}, "sources": ["none"]}', 404),
        ("/api/nowhere", b"", 404),
    ]
    for path, body, status in cases:
        reply = await server.http.post(path, content=body)
        assert (reply.status_code, set(reply.json())) == (status, {"detail", "code", "field"})
        assert "canary" not in reply.text


async def test_a_body_is_json_whatever_its_content_type_says(server):
    body = '\ufeff{"name": "hook", "connector": "webhook"}'
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await server.http.post("/api/sources", content=body, headers=form)).status_code == 201
