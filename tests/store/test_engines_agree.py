"""The same events give the same briefings, verdicts and charts from DuckDB and from ClickHouse."""

import random
from dataclasses import replace

import pytest

from tests.briefing.stage import NOW, SERVICES, Stage, changes
from tests.briefing.test_traces import zoned_failures
from tests.support.event_stores import ENGINES, empty_store
from wakeline.briefing.compose import Briefer
from wakeline.briefing.reading import scope
from wakeline.briefing.reading.scope import MAX_SHAPES, routine_of
from wakeline.model.conditions import Predicate
from wakeline.model.durations import DAY, HOUR, MINUTE
from wakeline.model.events import Event
from wakeline.model.filters import Filter
from wakeline.model.labels import Label
from wakeline.model.selection import Selection, SourceView
from wakeline.store.events.calls import SpanFields
from wakeline.store.events.fragments import Grid
from wakeline.store.events.margins import Claim
from wakeline.store.events.probes import Probe
from wakeline.store.events.rules import Rule, Slice
from wakeline.store.events.traces import SpanOperation

BRIEFING_PARTS = ("activity", "folds", "relations", "series", "states")
SLOW = {"aggregate": "max", "field": "latency_ms", "predicate": "> 1000", "window": "1m"}


def questions(store, parts):
    return {
        f"{part}.{name}"
        for part in parts
        for name in vars(type(getattr(store, part)))
        if not name.startswith("_")
    }


def incident(stage):
    """Something for every query behind a briefing."""
    stage.noise(300)
    for number in range(MAX_SHAPES + 100):
        text = " ".join(stage.word() for _ in range(1 + number % 4))
        stage.add("chatter", -number / 2, stage.random.choice(SERVICES), text)
    stage.gauge("ledger", "cpu_pct", 20, 90)
    stage.add("deploys", -210, "ledger", "deployed v2", type="deploy")
    stage.add("links", -600, "ledger", "call", caller="cart")
    for step, time in enumerate(range(-1800, 0, 10)):
        bad = time > -200
        for depth, service in enumerate(["web", "cart", "ledger"]):
            ids = {"trace_id": f"t{time}", "span_id": f"s{depth}"}
            ids |= {"parent_span_id": f"s{depth - 1}"} if depth else {}
            took = stage.around(50) + bad * (3 - depth) * 400
            stage.add("spans", time, service, "handle", raw=ids | {"duration_ms": took})
        status, tenant = (503, "acme") if bad else (200, f"t{step % 9}")
        text, took = f"GET /pay {status} at pay.go:{status}", 2000 if bad else stage.around(80)
        stage.add("app", time, "web", text, tenant=tenant, status=status, latency_ms=took)
        stage.add(
            "prom", time, "cart", "sample", metric="queue", value=stage.around(40 + 900 * bad)
        )
        stage.add("targets", time, "mail", "polled", health="down" if bad else "up")
        for cdn in "ab":
            stalls = 40 if bad and cdn == "a" else step % 3
            stage.add("plays", time, "video", "totals", cdn=cdn, plays=100, errors=stalls)
    for number in range(40):
        took, zone = (2000, "north") if number % 4 else (80, "south")
        stage.add("app", -number / 10, "fresh", "GET /", latency_ms=took, zone=zone)
    stage.spans(*zoned_failures(stage))
    stage.add("orders", -95, "acme", "order 7", by="customer")
    stage.add("findings", -5000, "web", "it was the disk", type="finding")


@pytest.mark.parametrize("has_rollups", [False, True])
def test_briefings_are_identical(new_event_store, monkeypatch, has_rollups):
    monkeypatch.setattr(scope, "PAYLOADS", 500)  # so that the spans are a large source
    asked, briefings = set(), []

    def noting(name, method):
        return lambda *given, **named: asked.add(name) or method(*given, **named)

    for engine in ENGINES:
        stage = Stage(store := new_event_store(engine))
        incident(stage)
        for name in questions(store, BRIEFING_PARTS):
            part, method = getattr(store, name.partition(".")[0]), name.partition(".")[2]
            monkeypatch.setattr(part, method, noting(name, getattr(part, method)))
        if has_rollups:
            assert {"app", "otlp", "prom"} <= stage.roll_up(monkeypatch, least_gain=0).keys()
        wake = stage.request(condition=SLOW, sources=("app",))
        read = stage.reading({"key_value": "ledger"})
        requests = wake, read, stage.request("fresh", condition=SLOW, sources=("app",))
        briefings.append([Briefer(store).compose([request])[0] for request in requests])
    for embedded, clustered in zip(*briefings, strict=True):
        assert embedded.data["notices"] == [] and len(changes(embedded)) > 4
        assert embedded.text == clustered.text
        assert repr(embedded.data) == repr(clustered.data)
    whole = stage.everything()
    mixes = store.activity.mixes([whole], routine_of(whole.sources, whole.sources), 9)
    assert mixes.keys() == stage.labels.keys() | {"otlp"}
    assert any(outcome for counts in mixes.values() for _, outcome in counts)
    unasked = questions(store, BRIEFING_PARTS) - asked
    assert unasked == (set() if has_rollups else {"activity.cuts"})


NUMBERS = tuple(Label(name=name, field=name, type="number") for name in ("value", "base"))
OWN = {"alert_id": "string", "status": "string", "zone": "string"}
EVENTS = Selection((SourceView("s", NUMBERS, own=OWN),))
SUM = Rule(EVENTS, ("key_value", "zone"), "sum", "value", Predicate(">", 6), HOUR, 2 * HOUR)
OVER_3 = Filter(field="value", op="gt", value=3)
RULES = {
    "sum": SUM,
    "count": replace(SUM, aggregate="count", field=None, predicate=Predicate(">=", 3)),
    "p75": replace(SUM, aggregate="p75", predicate=Predicate("<", 2), min_count=2),
    "share": replace(SUM, aggregate="ratio", of=(OVER_3,), predicate=Predicate(">", 0.5)),
    "ratio": replace(SUM, aggregate="ratio", over="base", predicate=Predicate(">", 1)),
    "max against normal": replace(
        SUM, aggregate="max", predicate=Predicate(">", 1), times_normal=1.2
    ),
    "avg against normal": replace(
        SUM, aggregate="avg", predicate=Predicate(">", 1), times_normal=1.2
    ),
    "change": replace(
        SUM, aggregate="avg", change=True, relative=True, predicate=Predicate(">", 1)
    ),
}
START, END, LAST = NOW - DAY, NOW, 300
GRID, GROUP = Grid(END, 20 * MINUTE), ("a", "north")


@pytest.fixture(scope="module")
def stores(request):
    """A day of events that come late, tied and out of order. One value dwarfs all others."""
    rng, batches = random.Random(1), []
    for arrival in sorted(rng.sample(range(START, END, 10 * MINUTE), LAST // 6)):
        for _ in range(6):
            time = arrival - rng.choice([0, 0, 0, MINUTE, HOUR - 1, HOUR, 3 * HOUR])
            labels = {"zone": rng.choice(["north", "south"]), "alert_id": rng.choice("xyz")}
            labels["status"] = rng.choice(["firing", "Resolved"])
            numbers = {"value": rng.randint(-10, 60) / 10, "base": rng.randint(0, 4) / 1}
            if rng.random() < 0.1:
                del numbers[rng.choice(list(numbers))]
            key = rng.choice("ab")
            batches.append(Event("s", time, "", key, "", labels, numbers, "{}", arrival=arrival))
    for number in range(200):
        labels = {"operation": "get", "trace_id": f"t{number // 3}", "span_id": f"s{number % 3}"}
        labels |= rng.choice([{}, {"peer": "db"}, {"status": "error", "error": "KeyError: 7"}])
        took = {"duration_ms": rng.randint(1, 90) / 1}
        time, key = END - (200 - number) * 2_000_000, rng.choice("ab")
        batches.append(Event("spans", time, "span", key, "", labels, took, "{}", arrival=END))
    batches[20].numbers["value"], batches[20].event_time = 1e30, batches[20].arrival
    with empty_store(request, ENGINES[0]) as one, empty_store(request, ENGINES[1]) as other:
        for store in (one, other):
            store.log.append(batches, 1, END)
        yield one, other


def calls(rule):
    threshold = rule.predicate.threshold
    probes = [Probe(GROUP, end, end + MINUTE) for end in range(START, END, HOUR)]
    return {
        "windows.evaluate": (rule, Slice(10, LAST), {GROUP: START}, [threshold, threshold / 2]),
        "probes.read": (rule, LAST, probes, ["status"]),
        "charts.condition": (rule, START, GRID, [GROUP], 3),
    }


FILTERED = replace(SUM, selection=replace(EVENTS, filters=(OVER_3,)))
IN_ZONE = Filter(field="zone", op="in", value=["north"])
SPANS = SpanFields("key_value", "value", "base", "zone", "alert_id", "base")
TRACED = Selection((SourceView("spans"),))
OTHER_CALLS = {
    "weights.of": ([*RULES.values(), FILTERED], 30, LAST, [GROUP, ("c", "west")]),
    "weights.of some left out": ([SUM], 30, LAST, [GROUP], [("b", "north")]),
    "weights.arrivals": (SUM, 30, LAST),
    "margins.confirm": (
        [
            Claim(replace(rule, window=DAY, predicate=Predicate(op, -9)), LAST - 12, LAST, [GROUP])
            for rule in (*RULES.values(), FILTERED)
            for op in "<>"
        ],
    ),
    "weights.of none heavy": ([SUM], 30, LAST, []),
    "probes.funnel": (FILTERED, [Filter(field="key_value", op="eq", value="a")], START, END),
    "probes.steady_labels": (SUM, LAST, START, END, ["source", "unset"]),
    "probes.arrivals": (replace(SUM, on_time=True), LAST, START, END, HOUR),
    "probes.arrived_by": (END - HOUR, 10, LAST),
    "probes.arrived_by none": (0, 10, LAST),
    "signals.absences": (SUM, START + HOUR, END, LAST, [GROUP]),
    "signals.last_arrival": (SUM, GROUP, END - HOUR),
    "signals.messages": (FILTERED, Slice(0, LAST)),
    "signals.heard": (FILTERED, Slice(100, LAST), ["x", "y", "unknown"], START),
    "signals.labels_at": (FILTERED, [5, 300, 11], ["zone", "base", "unset"]),
    "traces.senders": (TRACED, 9),
    "traces.usual": (TRACED, 0.9, 9),
    "traces.outcomes": (TRACED, {SpanOperation("a", "", "get", "db"): 40.0}, 9),
    "traces.around": (TRACED, [LAST + 5, LAST + 50], 9),
    "calls.keys": (EVENTS, 5, 9),
    "calls.start_of_newest": (EVENTS, 40, 9),
    "calls.in_fields": (EVENTS, "zone", "alert_id", LAST, 9),
    "calls.in_spans": ([(EVENTS, SPANS), (FILTERED.selection, SPANS._replace(peer=None))], LAST, 9),
    "traffic.firsts": (EVENTS, "base", 3),
    "traffic.over_time": ([EVENTS, FILTERED.selection], GRID, [OVER_3, IN_ZONE], ["none", "base"]),
    "charts.counts": (EVENTS, GRID),
    "charts.averages": (EVENTS, "value", GRID, 1),
    "charts.silences": (SUM, START, GRID, [], 3),
    "reads.events": (EVENTS, "newest_time", 20),
    "reads.page": (FILTERED.selection, 20, 5),
    "reads.at": (EVENTS, [5, 300, 11]),
    "reads.count_by_source": (replace(EVENTS, words=("NORT",)),),
    "reads.values": (EVENTS, "base", 3),
    "reads.changes": (EVENTS, "alert_id", NOW - 5 * HOUR, 2),
}
CALLS = {
    f"{name} {kind}": given for kind, rule in RULES.items() for name, given in calls(rule).items()
} | OTHER_CALLS


def comparable(value):
    """With its types, and with sums to twelve digits, as each engine adds in its own order."""
    if isinstance(value, dict):
        return sorted((key, comparable(one)) for key, one in value.items())
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, list | tuple):
        return [comparable(one) for one in value]
    return f"{value:.12g}" if isinstance(value, float) else repr(value)


@pytest.mark.parametrize("call", CALLS)
def test_answers_are_identical(stores, call):
    part, method = call.split()[0].split(".")
    embedded, clustered = (getattr(getattr(one, part), method)(*CALLS[call]) for one in stores)
    if (part, method) == ("weights", "of"):  # each engine numbers the lots by its own hash
        embedded, clustered = (
            [
                one._replace(
                    by_lot=sorted(one.by_lot.values()),
                    touched={group: weight for group, (_, weight) in one.touched.items()},
                )
                for one in weights
            ]
            for weights in (embedded, clustered)
        )
    assert embedded and comparable(embedded) == comparable(clustered)
    if method == "confirm":
        assert None in embedded and any(embedded)
    if method == "evaluate":
        assert {one.holds for one in embedded.observations[0]} == {True, False}


def test_no_query_is_left_out_of_the_comparison(stores):
    parts = vars(stores[0]).keys() - {"_database", "log", "copies", "rollups", *BRIEFING_PARTS}
    asked = {call.split()[0] for call in CALLS} | {"windows.normals"}  # by `windows.evaluate`
    assert asked == questions(stores[0], parts)


def test_a_rule_weighs_the_same_alone_and_among_many(stores):
    rules, *bounds = CALLS["weights.of"]
    for store in stores:
        together = store.weights.of(rules, *bounds)
        assert together == [store.weights.of([rule], *bounds)[0] for rule in rules]
