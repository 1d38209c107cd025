"""A label gives the same value whether it is declared before an event is stored, or after."""

from tests.support.server import SERVICE, SPIKE

LABELS = [
    {"name": "city", "field": "geo.city", "primary": True},
    {"name": "first", "field": "list.0"},
    {"name": "slash", "field": "a/b~c"},
    {"name": "wind", "field": "geo.wind", "type": "number"},
    {"name": "env", "const": "prod"},
    {"name": "weight", "const": 2, "type": "number"},
    {"name": "up", "field": "up", "map": {"True": "yes"}},
    {"name": "route", "field": "path", "pattern": r"\d+", "replace": r":id\\"},
    {"name": "team", "field": "path", "pattern": r"^/(?P<team>[a-z]+)/.*", "replace": "${team}1"},
    {"name": "firing", "field": "state", "map": {"bad": 1, "good": 0}, "type": "number"},
]
ITEMS = [
    {"geo": {"city": "oslo", "wind": "70"}, "list": [1.5], "path": "/pay/12/x/3", "state": "bad"},
    {"geo.city": "rome", "geo": {"wind": "NaN"}, "a/b~c": 7, "up": True, "path": "?", "state": "-"},
    {"geo": {"city": "", "wind": None}, "list": {"0": {"a": 1}}, "up": False},
]
EXPECTED = [
    ("oslo", {"city": "oslo", "first": "1.5", "wind": 70, "route": "/pay/:id\\\\/x/:id\\\\"}),
    ("rome", {"city": "rome", "slash": "7", "up": "yes", "route": "?"}),
    ("unknown", {"city": "", "first": '{"a":1}', "up": "false"}),
]
EXPECTED[0][1].update(team="pay1", firing=1)


async def relabel(server, labels):
    spec = {"name": "hook", "connector": "webhook", "config": {"labels": labels}}
    return await server.call("PUT", "/api/sources/hook", spec)


async def test_a_label_declared_later_reaches_stored_events_with_the_same_value(server):
    await server.webhook(labels=[{"name": "wind", "field": "state"}])
    await server.send(ITEMS)
    assert (await relabel(server, LABELS))["relabeled"]
    await server.send(ITEMS)
    expected = [(key, labels | {"env": "prod", "weight": 2}) for key, labels in EXPECTED]
    assert [(event["key"], event["labels"]) for event in await server.events()] == expected * 2
    assert (await server.read({"key_value": "oslo", "wind": 70}))["total"] == 2


async def test_a_trigger_counts_events_from_before_its_label(server):
    await server.webhook(labels=[SERVICE])
    await server.send({"service": "web", "ms": 6})
    await relabel(server, [SERVICE, {"name": "value", "field": "ms", "type": "number"}])
    await server.trigger(condition=SPIKE | {"aggregate": "sum", "predicate": "> 10"})
    await server.send({"service": "web", "ms": 6})
    assert await server.fired() == ["web"]


async def test_events_of_a_deleted_source_get_the_labels_of_its_successor(server):
    await server.webhook(labels=[])
    await server.send({"service": "web"})
    await server.call("DELETE", "/api/sources/hook")
    server.clock.advance("1s")
    await server.webhook()
    assert [event["key"] for event in await server.events()] == ["web"]


async def test_a_regex_that_would_backtrack_for_ever_does_not(server):
    await server.webhook(labels=[{"name": "x", "field": "x", "pattern": "(a+)+$", "replace": "$1"}])
    await server.send({"x": "a" * 500 + "b"})
    assert [event["labels"] for event in await server.events()] == [{}]


async def test_a_preview_shows_what_a_label_would_give(server):
    await server.webhook()
    await server.send([{"path": "/a/1"}, {"path": "/a/1"}, {"path": "/a/2"}, {}])
    label = {"name": "route", "field": "path", "pattern": r"\d+", "replace": "N"}
    preview = await server.post("/api/labels/preview", {"source": "hook", "label": label})
    assert preview["results"][0] == {"from": "/a/1", "to": "/a/N", "events": 2}
    assert (preview["sampled"], preview["distinct_before"], preview["distinct_after"]) == (4, 2, 1)
