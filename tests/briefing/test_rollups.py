"""Rollups change what a briefing costs, and not what it says."""

from dataclasses import replace
from itertools import pairwise
from time import sleep

import pytest

from tests.briefing.stage import NOW, SERVICES, Stage, changes, section
from tests.briefing.test_traces import zoned_failures
from tests.services.traces import send_shop
from tests.support.event_stores import ENGINES
from tests.support.server import eventually
from wakeline.briefing import roller
from wakeline.briefing.reading import numbers, readings, scope
from wakeline.model.durations import HOUR, MINUTE, SECOND
from wakeline.model.errors import QueryTooCostly
from wakeline.model.filters import Filter
from wakeline.model.labels import Label
from wakeline.store.events import routine
from wakeline.store.events.folds import Folding
from wakeline.store.events.fragments import Grid, Marking, Subject
from wakeline.store.events.log import DeleteFilter


def traffic(stage, start, end, count=1500):
    """Some of it late, by seconds or by minutes."""
    draw = stage.random
    for number in range(count):
        time = start + (end - start) * number / count - draw.choice([0, 0, 0, 0, 0, 7, 200])
        status, version = draw.choice(["ok"] * 9 + ["error"]), "2" if time > -500 else "1"
        text, key = f"GET /orders/{number} {status}", draw.choice(SERVICES[:2])
        stage.add("app", time, key, text, status=status, version=version, took_ms=draw.random())


def events_in(stage, **bounds):
    selection = replace(stage.everything(), **bounds)
    volumes = stage.store.activity.volumes(selection, Grid(NOW, 15 * MINUTE), 9)
    return sum(one.events for one in volumes), sum(one.rolled_up for one in volumes)


@pytest.mark.parametrize("engine", ENGINES)
def test_counts_and_timelines_are_exact_for_any_window(new_event_store, monkeypatch, engine):
    stage = Stage(store := new_event_store(engine))
    for start in (-1800, -1200, -600):
        traffic(stage, start, start + 550)
        assert "app" in stage.roll_up(monkeypatch)
    traffic(stage, -50, 0, 100)
    whole, draw, used = stage.everything(), stage.random, 0

    def answers(selection, marked_until):
        slow = Marking(("app",), MINUTE, (Filter(field="took_ms", op="gt", value=0.5),))
        folding = Folding(selection.start, 20, ("service",), slow, (("status", False),))
        [folded] = store.folds.of(selection, [Subject(("web",), marked_until)], folding, 9)
        volumes = store.activity.volumes(selection, Grid(NOW, 45 * SECOND), 9)
        return (
            folded.totals,
            sorted((one.events, one.first, one.newest[0], one.marked) for one in folded.folds),
            sum(one.events for one in volumes),
            [one[:5] + one[6:8] for one in store.states.of([(selection, ["version"])], 0, 1, 9)],
        )

    for _ in range(6 if engine == ENGINES[0] else 2):
        start, end = (
            NOW - draw.randrange(20 * MINUTE, 35 * MINUTE),
            NOW - draw.randrange(9 * MINUTE),
        )
        filters = draw.choice([(), (Filter(field="status", op="eq", value="error"),)])
        upto = draw.randrange(3000, stage.stored)
        selection = replace(whole, start=start, end=end, upto=upto, filters=filters)
        used += bool(store.rollups.covers([selection]))
        found = answers(selection, end)
        with monkeypatch.context() as patch:
            patch.setattr(store.rollups, "current", dict)
            assert found == answers(selection, end)
    assert used >= 2


def test_the_cause_is_named_as_it_is_from_the_events(stage, monkeypatch):
    stage.spans(*zoned_failures(stage))
    stage.alert("front")
    assert "otlp" in stage.roll_up(monkeypatch, least_gain=1)
    briefing = stage.brief("front")
    assert briefing.headline == "payments: KeyError for cloud.zone=west after deploy 2.0"


def gauges(stage, service, names, times, level=40):
    for time in times:
        at = {"timeUnixNano": (NOW + time * SECOND) * 1000}
        points = {name: at | {"asDouble": stage.around(level)} for name in names}
        metrics = [{"name": name, "gauge": {"dataPoints": [one]}} for name, one in points.items()]
        version = {"service.version": "2.0" if time > -300 else "1.0"}
        stage.otlp("metrics", *metrics, service=service, **version)


@pytest.mark.parametrize("engine", ENGINES)
def test_many_series_of_metrics_crowd_out_no_other_line(new_event_store, monkeypatch, engine):
    monkeypatch.setattr(readings, "MAX_SHAPES", 20)
    stage = Stage(new_event_store(engine))
    stage.spans(*zoned_failures(stage))
    names = [f"pool.{stage.word()}.size" for _ in range(30)]
    gauges(stage, "payments", names, range(-900, 0, 15))
    gauges(stage, "payments", ["retries.failed.total"], range(-60, 0, 15))
    stage.alert("payments")
    from_events = section(stage.brief("payments"), "Timeline")
    assert "otlp" in stage.roll_up(monkeypatch)
    briefing = stage.brief("payments")
    assert briefing.headline == "payments: KeyError for cloud.zone=west after deploy 2.0"
    assert "line shapes" not in briefing.text
    assert "retries.failed.total" in section(briefing, "What changed")
    assert section(briefing, "Timeline") == from_events and "first of 59 alike" in from_events
    assert "first of 59 alike" in stage.compose(stage.reading({"event_type": names[0]})).text


def test_a_counter_of_failed_requests_is_merged_with_no_other_points(stage, monkeypatch):
    monkeypatch.setattr(scope, "PAYLOADS", 10)
    for time in range(-1800, 0, 15):
        for status in ("200", "503")[: 1 + (time > -100)]:
            fields = {"metric": "requests_total", "status": status, "value": 5}
            stage.add("counters", time, "cart", "cart requests_total=5", **fields)
    [view] = stage.everything().sources
    briefing = stage.brief("cart", views=(replace(view, own={"series": "string"}),))
    assert "new error (503)" in section(briefing, "What changed")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_crowd_of_series_is_thinned_to_the_same_ones(new_event_store, monkeypatch, engine):
    monkeypatch.setattr(readings, "MAX_SERIES", 3)
    stage = Stage(new_event_store(engine))
    gauges(stage, "cart", [f"pool.{stage.word()}.size" for _ in range(9)], range(-1800, 0, 30))
    gauges(stage, "cart", ["queue.depth"], range(-1800, -200, 30))
    gauges(stage, "cart", ["queue.depth"], range(-180, 0, 30), level=900)
    for half in range(-3600, 0):  # one early timeout must not count as its usual range
        took = 30_000 if half == -3000 else stage.around(900 if half > -400 else 50)
        stage.add("app", half / 2, "cart", "GET /", latency_ms=took)
    in_one_step = section(stage.read("cart"), "What changed")
    assert all(one in in_one_step for one in ("depth rose", "latency_ms rose", "8 more series"))
    monkeypatch.setattr(numbers, "_MANY_READINGS", 0)
    assert section(stage.read("cart"), "What changed") == in_one_step


@pytest.mark.parametrize("in_payload", [False, True])
def test_a_number_that_rose_is_found_in_cells(stage, monkeypatch, in_payload):
    for tenth in range(-18000, 0, 5):
        took = {"latency_ms": stage.around(900 if tenth > -2000 else 50)}
        stage.add("app", tenth / 10, "cart", "GET /", **({"raw": took} if in_payload else took))
    stage.alert()
    [from_events] = stage.brief().data["suspects"][0]["changes"]
    stage.roll_up(monkeypatch)
    [from_cells] = stage.brief().data["suspects"][0]["changes"]
    assert from_cells["after"] == pytest.approx(from_events["after"], rel=0.05)
    assert from_cells["before"] == pytest.approx(from_events["before"], rel=0.05)


def test_a_field_that_no_cell_keeps_is_read_from_the_events(stage, monkeypatch):
    traffic(stage, -1200, 0)
    stage.roll_up(monkeypatch)
    slow = (Filter(field="took_ms", op="gt", value=0.5),)
    events, rolled_up = events_in(stage, filters=slow)
    assert 600 < events < 900 and not rolled_up


def test_a_young_source_gets_slots_for_its_narrow_buckets(stage, monkeypatch):
    for number in range(3000):
        stage.add("app", -60 + number / 50, "web", "GET /")
    [stretch] = stage.roll_up(monkeypatch)["app"].stretches
    assert (stretch.slot, stretch.cells) == (SECOND, 60)


def sign_ins(stage, start, end, **fields):
    for half in range(2 * start, 2 * end):
        stage.add("app", half / 2, "web", f"user {stage.word()} signed in", **fields)


@pytest.mark.parametrize(
    ("engine", "line", "level"),
    [
        (ENGINES[1], "user root was denied", None),
        (ENGINES[0], "user GET /cart 500", None),
        (ENGINES[0], "user table is locked", "error"),
    ],
)
def test_lines_that_differ_in_a_name_are_one_crowd_and_hide_no_error(
    new_event_store, monkeypatch, engine, line, level
):
    stage = Stage(new_event_store(engine))
    sign_ins(stage, -1200, -100)
    stage.add("app", -110, "web", line, **({"level": level} if level else {}))
    [stretch] = stage.roll_up(monkeypatch)["app"].stretches
    sign_ins(stage, -100, 0)
    stage.alert()
    briefing = stage.brief()
    assert stretch.events == 2201 and stretch.cells < 100
    [change] = changes(briefing)
    assert line in change["text"]
    assert " similar, " in section(briefing, "Timeline") and " alike" not in briefing.text


@pytest.mark.parametrize("times", [range(-1790, 0, 40), [-1500, *range(-800, 0, 40)]])
def test_a_crowd_makes_no_line_of_its_family_gone_or_new(stage, monkeypatch, times):
    monkeypatch.setattr(routine, "_MANY_RARE", 50)
    for start, end in pairwise([-1800, -900, *range(-600, 1, 60)]):
        sign_ins(stage, start, end)
        for time in (one for one in times if start <= one < end):
            stage.add("app", time, "web", "user table was refreshed")
        stage.roll_up(monkeypatch)
    stage.alert()
    briefing = stage.brief()
    assert changes(briefing) == []
    assert f"first of {sum(one > -900 for one in times)} alike" in section(briefing, "Timeline")


def test_lines_that_a_cell_would_cut_join_no_crowd(stage, monkeypatch):
    monkeypatch.setattr(routine, "LONGEST_TEXT", 20)
    sign_ins(stage, -1200, 0)
    assert stage.roll_up(monkeypatch) == {}


def test_a_source_whose_lines_all_differ_gets_no_rollup(stage, monkeypatch):
    for time in range(-1000, 0):
        stage.add("app", time, "web", stage.word())
    assert stage.roll_up(monkeypatch) == {}


def test_a_source_with_other_labels_is_rolled_up_anew(stage, monkeypatch):
    traffic(stage, -1200, 0)
    before = stage.roll_up(monkeypatch)["app"]
    stage.labels["app"]["level"] = Label(name="level", field="status")
    assert events_in(stage) == (1500, 0)
    after = stage.roll_up(monkeypatch)["app"]
    assert after.id != before.id and "level" in after.recipe.labels


def test_deleted_events_leave_the_rollup(stage, monkeypatch):
    for start in (-1800, -600):
        traffic(stage, start, start + 550)
        stage.roll_up(monkeypatch)
    stage.store.log.delete(DeleteFilter("app", 700), range(1, 701))
    stage.roll_up(monkeypatch)
    events, rolled_up = events_in(stage)
    assert events == 2300 and 0 < rolled_up <= 1500


def test_a_rollup_is_dropped_when_old_or_after_the_clock_went_back(stage, monkeypatch):
    traffic(stage, -1200, 0)
    for now in (NOW - 2 * HOUR, NOW + 2 * HOUR):
        stage.roller = roller.Roller(stage.store, None)
        assert "app" in stage.roll_up(monkeypatch)
        monkeypatch.setattr(stage.roller, "_begin", lambda *_: None)
        assert stage.roll_up(monkeypatch, now=now) == {}


def test_memory_is_bounded_and_freed(new_event_store, monkeypatch):
    stage = Stage(store := new_event_store(ENGINES[0]))
    for start in (-1800, -600):
        traffic(stage, start, start + 550)
        _, newer = (None, *stage.roll_up(monkeypatch)["app"].stretches)[-2:]
    monkeypatch.setattr(stage.roller, "_most_bytes", newer.size)
    assert stage.roll_up(monkeypatch)["app"].stretches == (newer,)
    for _ in range(2):
        store.rollups.prune()
    assert store._database.rows("SELECT count(*) FROM rollups.lines") == [(newer.cells,)]
    assert events_in(stage)[0] == 3000


def test_a_reopened_store_has_lost_its_rollups_and_gets_new_ones(new_event_store, monkeypatch):
    stage = Stage(store := new_event_store(ENGINES[0]))
    traffic(stage, -1200, 0)
    stage.roll_up(monkeypatch)
    store._database._is_broken = True
    assert events_in(stage) == (1500, 0)
    traffic(stage, -10, 0, 10)
    stage.roll_up(monkeypatch)
    events, rolled_up = events_in(stage)
    assert events == 1510 and rolled_up > 1000


def test_the_cells_of_numbers_count_toward_the_memory(stage, monkeypatch):
    for time in range(-600, 0):
        stage.add("narrow", time, "web", "sample", took_0=1)
        stage.add("wide", time, "web", "sample", **{f"took_{n}": 1 for n in range(40)})
    narrow, wide = (one.stretches[0] for one in stage.roll_up(monkeypatch).values())
    assert wide.cells == narrow.cells and wide.size > 10 * narrow.size


@pytest.fixture
def all_busy(monkeypatch):
    for name, value in {"BUSY": 0, "LEAST_STEP": 1, "_LEAST_GAIN": 0, "_REST": 0}.items():
        monkeypatch.setattr(roller, name, value)


async def follow(deps):
    await deps.roller.follow(deps.catalog_manager.current, deps.writer.head, deps.writer.now())


async def test_giving_way_to_a_wake_is_no_failure(server, all_busy, monkeypatch):
    interrupted = []

    def give_way(*_):
        interrupted.append(True)
        raise QueryTooCostly("the query gave way to a wake")

    deps = server.deps
    await deps.chores.stop()
    await send_shop(server)
    for part, name in ((deps.events.reads, "count_by_source"), (deps.events.traces, "senders")):
        with monkeypatch.context() as patch:
            patch.setattr(part, name, give_way)
            await follow(deps)
        assert interrupted.pop()
    assert deps.events.rollups.current()


async def test_a_calm_that_is_not_kept_is_not_read_at_every_turn(server, all_busy, monkeypatch):
    deps, asked = server.deps, []
    await deps.chores.stop()
    await send_shop(server)
    monkeypatch.setattr(deps.roller._tracer, "prepare", lambda *_: asked.append(sleep(0.1)))
    for pause, times in (("1s", 1), ("2s", 1), ("1m", 2)):
        server.clock.advance(pause)
        await follow(deps)
        assert len(asked) == times


async def test_the_server_rolls_up_by_itself_and_again_after_a_restart(server, all_busy):
    await send_shop(server)
    for _ in range(2):
        assert not server.deps.events.rollups.current()
        server.clock.advance("2s")
        await eventually(server.deps.events.rollups.current)
        await server.restart()
