"""Causes that traces show: a dependency, a caller's load, a zone, a customer; and large sources."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from tests.briefing.stage import Call, changes, section
from wakeline.briefing import sharing
from wakeline.briefing.compose import Briefer
from wakeline.briefing.reading import mixes, scope

QUERY = {
    "db.system": "postgresql",
    "server.address": "db.internal",
    "db.statement": "UPDATE stock SET n = 0",
}


def requests(stage, call_at, every=4):
    times = range(-900, 0, every)
    return [span for time in times for span in stage.request_trace(time, call_at(time))]


def zoned_failures(stage):
    """Some minutes after a new version, `payments` fails in one zone."""

    def call_at(time):
        zone = {"cloud.zone": stage.random.choice(["north", "south", "west"])}
        error = "KeyError: 'EUR'" if time > -260 and zone["cloud.zone"] == "west" else None
        version = "2.0" if time > -300 else "1.0"
        pay = Call("payments", "charge", stage.around(20), (), error, zone, version=version)
        return Call("front", "buy", stage.around(30), (pay,), error and "", zone)

    return requests(stage, call_at, every=3)


def test_a_database_is_the_suspect_with_its_query_and_the_row_that_blocks_it(stage):
    def call_at(time):
        took = 2000 if time > -40 else stage.around(5)
        query = Call("cart", "UPDATE", took, attributes=QUERY, kind=3)
        return Call("web", "buy", took + 20, (Call("cart", "reserve", took + 10, (query,)),))

    stage.spans(*requests(stage, call_at))
    stage.add("deploys", -240, "cart", "rolled back to v1")
    stage.add("deploys", -45, "web", "deployed v9")
    stage.add("sessions", -42, "4711", "ALTER TABLE stock ADD note text", by="pid")
    stage.alert()
    briefing = stage.brief()
    first = briefing.data["suspects"][0]
    assert (first["entity"], first["stands_out"]) == ("db.internal", True)
    row, origin = (change["text"] for change in first["changes"])
    assert "ALTER TABLE stock" in row and "query “UPDATE stock SET n = 0”" in origin
    assert [span["service"] for span in briefing.data["trace"]] == ["web", "cart", "cart"]
    assert "span_id" not in briefing.text


@pytest.mark.parametrize("since", [-40, -5])
def test_a_caller_that_asks_for_six_times_as_much_is_the_cause_of_its_callees_load(stage, since):
    def call_at(time):
        times, took = (6, 700) if time > since else (1, stage.around(20))
        reserve = (Call("stock", "reserve", took),) * times
        return Call("web", "buy", times * took + 9, (Call("cart", "order", times * took, reserve),))

    stage.spans(*requests(stage, call_at))
    stage.add("flags", since - 5, "cart", "split-shipments on")
    stage.alert()
    briefing = stage.brief()
    assert briefing.headline == "cart: 6 times the calls to stock after split-shipments on"
    assert {one["entity"]: one["follows"] for one in briefing.data["suspects"]}["stock"] == "cart"


def test_the_same_from_a_caller_field(stage):
    for time in range(-1800, 0, 3):
        stage.add("calls", time, "cart", "order", caller="web")
        for _ in range(6 if time > -200 else 1):
            took = stage.around(700 if time > -200 else 20)
            stage.add("calls", time, "stock", "reserve", caller="cart", took_ms=took)
    stage.alert()
    first = changes(stage.brief())[0]
    assert (first["entity"], first["kind"]) == ("cart", "load")


@pytest.mark.parametrize("is_large", [False, True])
def test_the_version_and_the_zone_are_named_in_a_source_of_any_size(stage, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(scope, "PAYLOADS", 100)
    stage.spans(*zoned_failures(stage))
    stage.alert("front")
    briefing = stage.brief("front")
    assert briefing.headline == "payments: KeyError for cloud.zone=west after deploy 2.0"
    assert "since T-4m" in section(briefing, "What changed").splitlines()[2]


def test_errors_that_are_logged_as_well_leave_the_fault_its_beginning(stage):
    spans = zoned_failures(stage)
    stage.spans(*spans)
    failed = (span for (service, _), span in spans if service == "payments" and "status" in span)
    line = {"severityText": "ERROR", "body": {"stringValue": "the charge failed"}}
    logs = [line | {"timeUnixNano": span["startTimeUnixNano"] - 1000} for span in failed]
    stage.otlp("logs", *logs, service="payments", **{"service.version": "2.0"})
    stage.alert("front")
    briefing = stage.brief("front")
    assert briefing.headline.endswith("after deploy 2.0")
    assert "the trouble began at 07:55:" in briefing.text


def test_firings_of_different_triggers_at_one_moment_share_one_scan(stage, monkeypatch):
    monkeypatch.setattr(mixes, "BUSY", 100)
    stage.spans(*zoned_failures(stage))
    stage.alert("front")
    first = stage.request("front")
    stage.spans(*stage.request_trace(0, Call("front", "buy", 30)))
    later = replace(stage.request("front", sources=("otlp",)), at=first.at + 1)
    scans, shapes = [], stage.store.activity.shapes
    monkeypatch.setattr(stage.store.activity, "shapes", lambda *a: scans.append(a) or shapes(*a))
    folds, timelines = [], sharing.timelines
    monkeypatch.setattr(sharing, "timelines", lambda *a: folds.append(a) or timelines(*a))
    with closing(Briefer(stage.store)) as briefer, ThreadPoolExecutor(4) as threads:
        found = [*threads.map(briefer.compose, [[first], [later]] * 2)]
        assert len(scans) == 1 and len({one.headline for [one] in found}) == 1
        assert len(folds) == 2  # one timeline for each trigger's own events
        stage.add("alerts", 0, "payments", "another alert", value=1)
        briefer.compose([stage.request("payments")])
        assert len(scans) == 2
