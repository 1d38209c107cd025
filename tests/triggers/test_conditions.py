import pytest

from tests.support.server import SERVICE, SPIKE, VALUE

COUNT = {"aggregate": "count", "window": "1m"}


def values(service, *numbers):
    return [{"service": service, "value": number} for number in numbers]


@pytest.mark.parametrize(
    ("aggregate", "predicate", "hit", "miss"),
    [
        ("max", "> 5", [1, 6], [5, 5]),
        ("any", ">=6", ["6"], ["n/a", "NaN"]),
        ("min", "< 2", [9, 1], [2, None]),
        ("sum", "> 0.3", [0.2, 0.2], [0.1, 0.2]),
        ("avg", "<= 5", [1, 9], [2, 10]),
        ("avg", "== 0.1", [0.1, 0.1, 0.1], [0.1, 0.2]),
        ("count", "== 3", [0, None, 0], [9, 9]),
    ],
)
async def test_each_aggregate_is_judged_per_entity(server, aggregate, predicate, hit, miss):
    await server.webhook()
    await server.trigger(condition=SPIKE | {"aggregate": aggregate, "predicate": predicate})
    await server.send(values("miss", *miss) + values("hit", *hit))
    assert await server.fired() == ["hit"]


async def test_each_filter(server):
    await server.webhook(labels=[SERVICE, VALUE, {"name": "env", "field": "env"}])
    cases = {
        ("env", "eq", "prod"): ["a"],
        ("env", "neq", "prod"): ["b"],
        ("env", "contains", "RO"): ["a", "b"],
        ("env", "in", ("PROD", 1)): ["a", "b"],
        ("env", "eq", "' OR 1=1 --"): [],
        ("value", "eq", "2.0"): ["b"],
        ("value", "gt", "1"): ["b", "c"],
        ("value", "lte", 1): ["a"],
        ("http.status", "gte", 500): ["a"],
        ("http.status", "eq", 200): ["b"],
        ("ok", "eq", "True"): ["c"],
        ("key_value", "eq", "c"): ["c"],
        ("text", "contains", "http"): ["a", "b"],
    }
    for index, (field, op, value) in enumerate(cases):
        await server.trigger(str(index), filters=[{"field": field, "op": op, "value": value}])
    await server.send(
        [
            {"service": "a", "value": 1, "env": "prod", "http": {"status": "503"}},
            {"service": "b", "value": 2, "env": "Prod", "http": {"status": 200}},
            {"service": "c", "value": 3, "ok": True},
        ]
    )
    firings = await server.firings()
    fired = [sorted(f["key"] for f in firings if f["trigger"] == str(i)) for i in range(len(cases))]
    assert dict(zip(cases, fired, strict=True)) == cases


async def test_grouping_by_labels_names_them_and_skips_events_without_them(server):
    await server.webhook()
    await server.trigger(condition=SPIKE | {"group_by": ["env", "service"]})
    await server.send([{"service": "ui", "env": "prod", "value": 1}, {"service": "x", "value": 1}])
    assert await server.fired() == ["env=prod, service=ui"]


async def test_a_field_that_one_source_declares_is_not_read_from_anothers_payload(server):
    await server.webhook()
    await server.webhook("logs", labels=[SERVICE])
    await server.trigger(sources=["hook", "logs"])
    await server.spike("logged", "logs")
    await server.spike("alerted")
    assert await server.fired() == ["alerted"]


async def test_a_condition_holds_in_any_order_of_arrival(server):
    await server.webhook(event_time_field="at")
    await server.trigger(condition=COUNT | {"predicate": ">= 3"})
    for service, seconds_ago in (("near", (250, 240, 260)), ("apart", (250, 220, 280))):
        for seconds in seconds_ago:
            await server.send({"service": service, "at": server.ago(seconds)})
            await server.judged()
    assert await server.fired() == ["near"]


async def test_a_late_event_fires_within_the_lateness_and_is_counted_beyond_it(server):
    await server.webhook(event_time_field="at")
    await server.trigger()
    await server.trigger("patient", lateness="1h")
    for service, seconds in (("retry", 14 * 60), ("old", 16 * 60), ("ahead", -9999)):
        await server.send({"service": service, "value": 1, "at": server.ago(seconds)})
    fired = {(firing["trigger"], firing["key"]) for firing in await server.firings()}
    assert {key for trigger, key in fired if trigger == "spike"} == {"retry", "ahead"}
    assert ("patient", "old") in fired
    assert (await server.get("/api/triggers/spike"))["health"]["late_events"] == 1


async def test_a_trigger_that_can_never_fire_is_refused_with_the_reason(server):
    await server.webhook()
    cases = [
        ({"sources": ["hok"]}, "sources[0]: there is no source 'hok'; did you mean 'hook'?"),
        ({"condition": SPIKE | {"field": "service"}}, "condition.field: 'service' is not a number"),
        ({"condition": SPIKE | {"field": None}}, "condition.field: max needs"),
        ({"condition": SPIKE | {"window": None}}, "condition.window: is required"),
        ({"condition": SPIKE | {"window": "0s"}}, "condition.window: must be longer"),
        ({"condition": SPIKE | {"predicate": "!= 1"}}, "condition.predicate: '!= 1' must be"),
        ({"condition": COUNT | {"predicate": "< 1"}}, "condition.predicate: can never hold"),
        ({"condition": {"every": "30s"}}, "condition.every: must be 1m"),
        ({"cooldown": "-5m"}, "cooldown: '-5m' is not a duration"),
        ({"filters": [{"field": "a", "op": "gt", "value": "x"}]}, "filters[0].value: `gt` needs"),
        ({"filters": [{"field": "source", "op": "eq", "value": "x"}]}, "filters[0].value: 'x' is"),
    ]
    for fault, message in cases:
        spec = {"name": "t", "sources": ["hook"], "condition": SPIKE} | fault
        reply = await server.http.post("/api/triggers", json=spec)
        assert (reply.status_code, reply.json()["detail"][: len(message)]) == (400, message)
    assert await server.get("/api/triggers") == []


async def test_a_likely_typo_in_a_field_gets_a_warning(server):
    await server.webhook()
    [warning] = (await server.trigger(condition=SPIKE | {"field": "valeu"}))["warnings"]
    assert "did you mean 'value'" in warning
