"""Numbers that shifted, and those that only seem to."""

import pytest

from tests.briefing.stage import NOW, SERVICES, changes, suspects
from wakeline.briefing.reading import numbers
from wakeline.model.durations import SECOND
from wakeline.model.times import iso


def test_a_shift_on_another_entity_comes_with_before_after_onset_and_evidence(stage):
    for service in SERVICES:
        stage.gauge(service, "cpu_pct", 20, 90 if service == "ledger" else None, since=-170)
    stage.alert()
    briefing = stage.brief()
    [shift] = changes(briefing)
    assert (shift["kind"], shift["entity"], shift["field"]) == ("shift", "ledger", "cpu_pct")
    assert (shift["before"], shift["after"]) == pytest.approx((20, 90), rel=0.1)
    assert shift["onset"] == iso(NOW - 170 * SECOND)
    assert shift["series"][0][1] < 25 < 75 < shift["series"][-1][1]
    [event] = stage.store.reads.at(stage.everything(), [int(shift["event_ids"][0][1:])])
    assert event.key == "ledger" and event.numbers["cpu_pct"] > 75
    assert f"\n1. ledger: cpu_pct rose from {shift['before']:.3g} to " in briefing.text


def test_flat_spiky_sparse_and_cumulative_series_do_not_win_by_accident(stage):
    for step, time in enumerate(range(-1790, 0, 30)):
        spike = 900 if step % 7 == 3 else 10
        stage.add("metrics", time, "spiky", "sample", wait_ms=spike)
        stage.add("metrics", time, "flat", "sample", latency_ms=1.4 if time > -100 else 1)
        stage.add("metrics", time, "growing", "sample", handled=step * 1000)
    for time, value in ((-1500, 1), (-700, 2), (-10, 5000)):
        stage.add("metrics", time, "sparse", "sample", latency_ms=value)
    stage.gauge("ledger", "latency_ms", 100, 300)
    assert suspects(stage.read()) == ["ledger"]


def test_a_counter_is_judged_by_its_rate_and_survives_a_restart(stage):
    total = 50_000
    for time in range(-1790, 0, 30):
        total = 0 if time == -1190 else total + (600 if time > -200 else 30)
        stage.add("metrics", time, "cart", "sample", metric="http_errors_total", value=total)
        stage.add("metrics", time, "cart", "sample", metric="memory", value=stage.around(500))
    [shift] = changes(stage.read())
    assert (shift["field"], shift["statistic"]) == ("http_errors_total", "per second")
    assert (shift["before"], shift["after"]) == pytest.approx((1, 20))


@pytest.mark.parametrize("named_by", ["__name__", "type"])
def test_series_are_told_apart_by_a_name_label_or_by_event_type(stage, named_by):
    for time in range(-1790, 0, 30):
        levels = {"queue_depth": 900 if time > -200 else 40, "heap": 5000, "threads": 1e6}
        for name, level in levels.items():
            fields = {named_by: name, "value": stage.around(level)}
            stage.add("metrics", time, "mail", "sample", **fields)
    [shift] = changes(stage.read())
    assert shift["field"].startswith("queue_depth")


def test_each_set_of_labels_is_a_series_also_among_the_spans_of_the_same_source(stage):
    for time in range(-1790, 0, 30):
        for disk in "abc":
            free = stage.around(1 if disk == "b" and time > -200 else 500)
            stage.add("otel", time, "mail", "sample", metric="disk_free", disk=disk, value=free)
        stage.add("otel", time, "mail", "span", duration_ms=stage.around(50))
    [shift] = changes(stage.read())
    assert shift["text"].startswith("disk_free fell") and " for disk=b, since" in shift["text"]


def test_a_shift_that_many_share_is_told_once_and_below_a_lone_one(stage):
    for number in range(9):
        stage.gauge(f"pod-{number}", "host_cpu_pct", 20, 80)
    stage.gauge("ledger", "latency_ms", 100, 400)
    briefing = stage.read()
    assert suspects(briefing)[0] == "ledger" and len(suspects(briefing)) == 2
    assert "8 other entities changed in the same way" in briefing.text


def test_a_change_for_the_better_does_not_stand_out(stage):
    stage.gauge("cart", "latency_ms", 900, 50)
    stage.gauge("search", "disk_free_pct", 5, 60)
    stage.gauge("mail", "availability", 0.9, 1, jitter=0)
    stage.gauge("ledger", "availability", 1, 0.9, jitter=0)
    assert suspects(stage.read()) == ["ledger"]


def test_a_fault_that_lasts_outranks_one_that_is_over(stage):
    for time in range(-1790, 0, 30):
        stage.add("metrics", time, "cart", "s", lag=stage.around(90 if -700 < time < -400 else 9))
    stage.gauge("mail", "lag", 9, 90)
    lasting, over = changes(stage.read())
    assert (lasting["entity"], lasting["until"]) == ("mail", None)
    assert (over["entity"], over["until"]) == ("cart", iso(NOW - 410 * SECOND))


def test_a_latency_that_no_label_declares_is_read_from_the_payload(stage):
    for time in range(-1790, 0, 10):
        took = stage.around(900 if time > -200 else 30)
        stage.add("logs", time, "cart", "request", raw={"http": {"duration_ms": took}})
    assert [shift["field"] for shift in changes(stage.read())] == ["http.duration_ms"]


def test_rows_under_too_many_keys_and_values_are_one_sampled_series(stage, monkeypatch):
    monkeypatch.setattr(numbers, "_MAX_KEYS", 100)
    monkeypatch.setattr(numbers, "_MAX_VALUES", 1000)
    for number in range(2400):
        time = -1800 + number * 0.75
        took = stage.around(900 if time > -180 else 30)
        stage.add("jobs", time, str(number), "done", by="id", duration_ms=took)
    [shift] = changes(stage.read())
    assert (shift["entity"], shift["after"]) == ("jobs", pytest.approx(900, rel=0.1))


def test_a_source_younger_than_the_window_is_compared_with_its_own_start(stage):
    for time in range(-120, 0):
        took = stage.around(900 if time > -30 else 30)
        stage.add("requests", time, "cart", "request", duration_ms=took)
    [shift] = changes(stage.read())
    assert shift["onset"] == iso(NOW - 29 * SECOND)


def test_a_disk_that_filled_slowly_stands_out_once_it_is_full(stage):
    for time in range(-5990, 0, 30):
        stage.add("metrics", time, "ledger", "sample", disk_used_pct=100 + time / 200)
        stage.add("metrics", time, "cart", "sample", disk_used_pct=70 + time / 200)
    assert suspects(stage.read()) == ["ledger"]


def test_a_leak_is_told_with_its_deploy_and_its_latest_value(stage):
    for time in range(-1790, 0, 10):
        stage.add("metrics", time, "search", "sample", memory_mb=200 + 3 * max(0, time + 400))
    stage.add("deploys", -405, "search", "deployed 4.2.0", version="4.2.0")
    stage.alert("search")
    briefing = stage.brief("search")
    assert briefing.headline == "search: memory_mb rose after deploy 4.2.0"
    assert "rose from 200 to 1,370 (x6.85) so far" in briefing.text
