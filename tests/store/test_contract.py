"""What every event store must do."""

import json
from decimal import Decimal

import pytest

from tests.support.event_stores import ENGINES, empty_store
from wakeline.briefing.reading.scope import routine_of
from wakeline.model.durations import DAY
from wakeline.model.errors import QueryTooCostly, Unavailable
from wakeline.model.events import Event, StoredEvent
from wakeline.model.filters import Filter
from wakeline.model.labels import Label
from wakeline.model.selection import Selection, SourceView
from wakeline.store.events.log import DeleteFilter, SourceTotal

T = 20_000 * DAY
ODD = "it's \\ \"$1\" {p0:String} %s \n\t\0 ; -- \\N \\' \u00a0\u2028 é🔥"
EXACT = '{"id": 123456789012345678901234567890, "price": 0.10000000000000000001,\r\n "a": [1]}'
DECLARED = (Label(name="tier", field="tier"), Label(name="ms", field="ms", type="number"))
APP = SourceView("app", DECLARED)


def event(source="app", *, time=None, text="", labels=None, numbers=None, payload="{}", **more):
    return Event(source, time, "log", "web", text, labels or {}, numbers or {}, payload, **more)


def positions(store, *filters, source=APP, **bounds):
    selection = Selection((source,), filters=filters, **bounds)
    return [one.position for one in store.reads.events(selection, "oldest_arrival", 100)]


@pytest.fixture(params=ENGINES)
def store(request, new_event_store):
    return new_event_store(request.param)


@pytest.fixture(scope="module", params=ENGINES)
def filled(request):
    first = {"user": {"plan": "pro", "a.b": 1}, "ids": [7, {"0": "x"}], "n": " 1_000 ", "f": 2.0}
    second = {"user.plan": "free", "ids": {"0": 8}, "n": "many", "f": 2, "ok": True, ODD: ODD}
    third = {"user": None, "n": "inf", "path": "/a/12\n/b/3", "a/b~": "slash", "project": "shop"}
    events = [
        event(labels={"tier": "Gold"}, numbers={"ms": 0.3}, payload=json.dumps(first), time=T - 9),
        event(labels={"tier": ""}, numbers={"ms": 500.0}, payload=json.dumps(second), text=ODD),
        event(text="ÄRGER", payload=json.dumps(third), time=T - 5),
        event("other", labels={"tier": "Gold"}),
    ]
    with empty_store(request, request.param) as store:
        store.log.append(events, 1, T)
        yield store


@pytest.mark.parametrize(
    ("field", "op", "value", "expected"),
    [
        ("tier", "eq", "Gold", [1]),
        ("tier", "eq", "", [2]),
        ("tier", "neq", "Gold", [2]),
        ("tier", "in", ["GOLD", "tin"], [1]),
        ("ms", "gte", 0.3, [1, 2]),
        ("ms", "lt", 0.3, []),
        ("ms", "neq", 500, [1]),
        ("ms", "contains", "500", [2]),
        ("text", "contains", "ärg", [3]),
        ("text", "eq", ODD, [2]),
        (ODD, "eq", ODD, [2]),
        ("user.plan", "in", ["pro", "free"], [1, 2]),
        ("user.a.b", "eq", 1, [1]),
        ("user", "neq", "x", [1]),
        ("ids.0", "gt", 0, [1, 2]),
        ("ids.1.0", "eq", "x", [1]),
        ("a/b~", "eq", "slash", [3]),
        ("n", "gte", 1000, [1]),
        ("f", "eq", "2.0", [1]),
        ("ok", "eq", True, [2]),
    ],
)
def test_filters(filled, field, op, value, expected):
    assert positions(filled, Filter(field=field, op=op, value=value)) == expected


def test_bounds_orders_and_projects(filled):
    assert positions(filled, start=T - 9, end=T - 5) == [3]
    assert positions(filled, after=1, upto=2) == [2]
    assert positions(filled, source=SourceView("app", project="shop")) == [3]
    newest = filled.reads.events(Selection((APP,)), "newest_time", 2, offset=1)
    assert [one.position for one in newest] == [3, 1]
    assert filled.reads.count_by_source(Selection(())) == {}


def test_labels_declared_later_are_read_from_the_payload(filled):
    labels = (
        Label(name="plan", field="user.plan", primary=True, map={"pro": ODD}),
        Label(name="route", field="path", pattern=r"/(\w)/\d.*", replace="<$1>"),
        Label(name="tier", const="fixed"),
        Label(name="size", field="n", type="number"),
    )
    selection = Selection((SourceView("app", labels, relabel_before=1),))
    assert [
        (one.key, one.labels, one.numbers) for one in filled.reads.at(selection, [1, 2, 3])
    ] == [
        (ODD, {"plan": ODD, "tier": "fixed"}, {"ms": 0.3, "size": 1000}),
        ("free", {"plan": "free", "tier": "fixed"}, {"ms": 500}),
        ("web", {"route": "<a>\n<b>", "tier": "fixed"}, {}),
    ]


def test_a_pattern_that_can_match_nothing_replaces_once_and_splits_no_character(filled):
    labels = (
        Label(name="whole", field="absent", pattern="(.*)", replace="<$1>"),
        Label(name="between", field="absent", pattern=r"\d*", replace="-"),
    )
    view = SourceView("app", labels, relabel_before=1, fallbacks={"absent": "é12é"})
    [found] = filled.reads.at(Selection((view,)), [3])
    assert found.labels == {"whole": "<é12é>", "between": "-é-é-"}


def test_a_query_takes_many_texts_and_long_ones(filled):
    many = [
        Filter(field="tier", op="in", value=[*(f"{ODD}{row} {n}" for n in range(99)), "gold"])
        for row in range(11)
    ]
    assert positions(filled, *many, Filter(field="text", op="neq", value="🔥" * 40_000)) == [1]


def test_a_query_past_its_deadline_is_stopped(filled):
    slow = """SELECT count(*) FROM unnest(range(100000)) AS a(x), unnest(range(100000)) AS b(y)
              WHERE hash(x, y) = 1"""
    with pytest.raises(QueryTooCostly):
        filled._database.rows(slow, seconds=0.05)
    assert positions(filled) == [1, 2, 3]


@pytest.mark.parametrize("others", [0, 4000], ids=["in a small batch", "in a large one"])
def test_an_event_comes_back_as_it_went_in(store, others):
    assert (store.log.last_position(), store.log.totals()) == (0, {})
    labels, numbers = {"z": ODD, ODD: ""}, {"tiny": 5e-324, "third": 1 / 3}
    sent = [
        Event(ODD, T + 1, ODD, ODD, ODD, labels, numbers, EXACT),
        event(ODD, time=-DAY, arrival=T - DAY, waited=None),
    ]
    store.log.append([*sent, *[Event("other", T, "", "", "", {}, {}, EXACT)] * others], 7, T)
    assert store.reads.at(Selection((SourceView(ODD),)), [7, 8, 9], payloads=True) == [
        StoredEvent(7, ODD, T, T, ODD, ODD, ODD, labels, numbers, EXACT),
        StoredEvent(8, ODD, -DAY, T - DAY, "log", "web", "", {}, {}, "{}"),
    ]
    assert store.log.last_position() == 8 + others
    store.close()
    with pytest.raises(Unavailable):
        store.log.totals()


def test_totals_identities_and_arrivals(store):
    lowest, imported = -(2**63), event(identity=9, waited=None, time=T - 9, arrival=T - 9)
    store.log.append([event(identity=lowest), event("other", identity=5), imported], 1, T)
    store.log.append([event(), event(identity=2), event(identity=3)], 4, T + 1)
    log = store.log
    assert log.totals() == {"app": SourceTotal(5, 6, T + 1), "other": SourceTotal(1, 2, T)}
    assert log.totals(after=2, upto=4) == {"app": SourceTotal(2, 4, T + 1)}
    assert log.identities("app", limit=9) == [(lowest, T), (2, T + 1), (3, T + 1)]
    assert log.identities("app", after=1, limit=1) == [(3, T + 1)]
    assert log.first_arrival(["app"], after=2) == T + 1
    assert log.first_arrival(["other"], after=2) is None
    assert log.matches([imported], []) == [(9, 3, T - 9)]
    assert log.matches([event(identity=0, time=T + 1, arrival=T + 1)], [4]) == [(None, 4, T + 1)]


def test_expiry_deletes_what_matches_and_no_position_returns(store):
    def delete(to_delete):
        return sum(
            store.log.delete(to_delete, stretch) for stretch in store.log.stretches(to_delete)
        )

    store.log.append([event("other"), event(ODD), event(ODD, identity=1)], 1, T)
    store.log.append([event(ODD), event(ODD, identity=2)], 4, T + DAY)
    store.log.append([event(ODD)], 6, T + DAY + 1)
    assert delete(DeleteFilter(ODD, 6, arrived_before=T + DAY + 1, remembered_upto=3)) == 3
    assert positions(store, source=SourceView(ODD)) == [5, 6]
    assert delete(DeleteFilter(ODD, 6)) == 2
    store.log.reclaim()
    assert (store.log.totals(), store.log.last_position()) == ({"other": SourceTotal(1, 1, T)}, 6)


@pytest.mark.parametrize("engines", [ENGINES, ENGINES[::-1]], ids=" to ".join)
def test_events_move_between_engines_and_export_alike(new_event_store, tmp_path, engines):
    old, new = map(new_event_store, engines)
    path, everything = tmp_path / "it's a part", Selection((APP,))
    first = event(text="took 12ms", labels={ODD: ODD}, numbers={"ms": 2.0}, payload=EXACT)
    old.log.append([first, event(text=ODD, identity=-4), event(waited=None)], 1, T)
    old.log.append([event(text="took 7ms"), event()], 100_000, T + DAY)
    assert [new.copies.load(path) for _ in old.copies.as_stored(3, path)] == [3]
    assert [new.copies.load(path) for _ in old.copies.as_stored(100_000, path, after=3)] == [1]
    assert new.log.identities("app", limit=9) == [(-4, T)]
    new.log.append([event(text="took 99ms")], 100_001, T + DAY)
    assert new.activity.variety([everything], routine_of((), ()), 20)["app"].shapes == 3
    exports = [
        [path.read_text() for _ in store.copies.as_ndjson(Selection((APP,), upto=3), path)]
        for store in (old, new)
    ]
    assert exports[0] == exports[1]
    line = json.loads(exports[0][0].split("\n")[0], parse_float=Decimal)
    assert (line["id"], line["labels"]) == ("e1", {ODD: ODD})
    assert line["payload"] == json.loads(EXACT, parse_float=Decimal)
    assert list(tmp_path.iterdir()) == [path]
