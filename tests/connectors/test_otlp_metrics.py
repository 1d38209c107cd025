"""Metric points as numbers that a threshold can be put on."""

import math
from bisect import bisect_left

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.otlp import Reader, metric, nanos
from wakeline.connectors.otlp.totals import History, Total

LONG_AGO = -86_400


@pytest.fixture
def reader():
    return Reader()


def test_a_gauge_and_a_sum_that_can_fall_are_their_readings(reader):
    queue = metric("queue", "sum", 0, asInt="0", attributes={"shard": 2, "name": "mail"})
    queue["sum"]["isMonotonic"] = False
    gauge, level = reader.items(
        "metrics", metric("pool.usage", "gauge", 0, asDouble=0.98) | {"unit": "1"}, queue
    )
    assert (gauge.event_type, gauge.text) == ("pool.usage", "pool.usage=0.98 1")
    assert (gauge.numbers, level.numbers) == ({"value": 0.98}, {"value": 0})
    assert level.labels == {"service": "cart", "metric": "queue", "series": "name=mail,shard=2"}


def test_a_counter_is_a_rate_from_its_second_point_on(reader):
    assert reader.numbers("errors", "sum", 0, LONG_AGO, asInt=9000) == {"total": 9000}
    [record] = reader.items("metrics", metric("errors", "sum", 10, LONG_AGO, asInt=9050))
    assert record.numbers == {"total": 9050, "increase": 50, "value": 5}
    assert record.text == "errors=9050 (5/s)"


def test_a_new_series_of_a_known_instrument_counts_from_zero(reader):
    def increases(reader, at, start=LONG_AGO, **totals):
        points = [
            metric("hits", "sum", at + place / 1000, start, asInt=total, attributes={"is": name})
            for place, (name, total) in enumerate(totals.items())
        ]
        return [record.numbers.get("increase") for record in reader.items("metrics", *points)]

    assert increases(reader, 0, ok=1000, slow=70) == [None, None]
    assert increases(reader, 60, ok=1100, slow=70, failed=400) == [100, 0, 400]
    assert increases(reader, 60, ok=1100, slow=70, failed=400) == [100, 0, 400]
    assert increases(reader, 90, LONG_AGO + 1, ok=5000) == [None]  # another worker
    assert increases(Reader(), 120, ok=1200, slow=70, failed=400) == [None] * 3


def test_a_restart_counts_from_zero_with_or_without_a_new_start_time(reader):
    reader.numbers("errors", "sum", 0, LONG_AGO, asInt=9000)
    assert reader.numbers("errors", "sum", 10, LONG_AGO, asInt=20)["value"] == 2
    assert reader.numbers("errors", "sum", 20, 15, asInt=30)["value"] == 6


def test_series_that_differ_in_attributes_resource_or_start_do_not_mix(reader):
    def increases(at, *totals):
        records = [
            *reader.items("metrics", metric("hits", "sum", at, asInt=totals[0])),
            *reader.items("metrics", metric("hits", "sum", at, asInt=totals[1]), pod="b"),
            *reader.items("metrics", metric("hits", "sum", at, 1, asInt=totals[2])),
            *reader.items(
                "metrics", metric("hits", "sum", at, asInt=totals[3], attributes={"a": 1})
            ),
        ]
        return [record.numbers["increase"] for record in records]

    assert increases(10, 400, 300, 200, 100) == [400, 300, 200, 100]
    assert increases(20, 401, 302, 203, 104) == [1, 2, 3, 4]


def test_a_delta_is_a_rate_over_its_own_interval(reader):
    assert reader.numbers("errors", "sum", 30, 20, delta=True, asInt=5) == {
        "increase": 5,
        "value": 0.5,
    }


@settings(max_examples=60)
@given(st.lists(st.integers(1, 8), min_size=1, max_size=20))
def test_in_any_order_and_with_repeats_the_increases_add_up_to_the_total(arrivals):
    reader, stored = Reader(), {}
    for step in arrivals:
        [record] = reader.items("metrics", metric("errors", "sum", step, asInt=step**2))
        stored.setdefault(record.identity, record.numbers.get("increase", 0))
    assert sum(stored.values()) == max(arrivals) ** 2


def test_the_series_that_was_seen_longest_ago_is_forgotten_and_gives_no_false_increase():
    history = History(most_bytes=2000)
    for series in range(100):
        history.before(series, 7, 0, Total(int(nanos(0)), 10))
    assert history.before(99, 7, 0, Total(int(nanos(1)), 11)).amount == 10
    assert history.before(0, 7, 0, Total(int(nanos(1)), 11)) is None


def test_a_cumulative_histogram_tells_of_its_last_interval_alone(reader):
    shape = {"explicitBounds": [0.1, 1], "min": 0.01, "max": 3}
    first = {"count": 1000, "sum": 50, "bucketCounts": [1000, 0, 0], **shape}
    later = {"count": 1010, "sum": 58, "bucketCounts": [1000, 9, 1], **shape}
    assert reader.numbers("wait", "histogram", 0, LONG_AGO, **first) == {}
    assert reader.numbers("wait", "histogram", 10, LONG_AGO, **later) == pytest.approx(
        {"count": 10, "value": 0.8, "p50": 0.6, "p95": 2, "p99": 2.8}
    )
    assert reader.numbers("wait", "histogram", 20, LONG_AGO, **later) == {"count": 0}


@settings(max_examples=60)
@given(st.lists(st.floats(-50, 500), min_size=1, max_size=40))
def test_a_quantile_lies_in_the_bucket_of_the_true_one(values):
    bounds = [-10, 0, 1, 10, 100]
    places = sorted(bisect_left(bounds, value) for value in values)
    point = {"count": len(values), "min": min(values), "max": max(values), "explicitBounds": bounds}
    point["bucketCounts"] = [places.count(place) for place in range(6)]
    numbers = Reader().numbers("wait", "histogram", 10, delta=True, **point)
    place = places[(len(values) - 1) // 2]
    edges = [min(values), *bounds, max(values)]
    assert edges[place] - 0.001 <= numbers["p50"] <= edges[place + 1] + 0.001
    assert numbers["p50"] <= numbers["p95"] <= numbers["p99"] <= max(values) + 0.001


BOUNDS = [1, 10]


def histogram(values, extremes=True):
    places = [bisect_left(BOUNDS, value) for value in values]
    point = {"count": len(values), "sum": sum(values), "explicitBounds": BOUNDS}
    point["bucketCounts"] = [places.count(place) for place in range(3)]
    return point | ({"min": min(values), "max": max(values)} if extremes else {})


@pytest.mark.parametrize("requests", [1, 100])
@pytest.mark.parametrize("extremes", [False, True])
def test_an_old_maximum_is_not_a_new_intervals(reader, requests, extremes):
    before = [0.5] * 50 + [900]
    reader.numbers("wait", "histogram", 0, LONG_AGO, **histogram(before, extremes))
    later = histogram(before + [11] * requests, extremes)
    numbers = reader.numbers("wait", "histogram", 10, LONG_AGO, **later)
    assert 11 <= numbers["p95"] <= numbers["p99"] <= 12


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.booleans(), st.lists(st.integers(0, 4000), min_size=1, max_size=12)),
        min_size=2,
        max_size=4,
    ),
    st.booleans(),
)
def test_no_run_of_points_and_resets_gives_an_impossible_value(intervals, extremes):
    reader, lifetime, has_reset = Reader(), [], False
    for at, (is_reset, steps) in enumerate(intervals, start=1):
        values = sorted(step**2 / 16384 for step in steps)
        lifetime, has_reset = [*([] if is_reset else lifetime), *values], is_reset and at > 1
        numbers = reader.numbers("wait", "histogram", at, **histogram(lifetime, extremes))
        found = [numbers[name] for name in ("p50", "p95", "p99") if name in numbers]
        assert found == sorted(found)
        assert all(
            0 <= one <= max(10, sum(lifetime)) * 1.001
            for one in numbers.values()
            if one != numbers["count"]
        )
        if not has_reset:
            assert numbers["value"] == pytest.approx(sum(values) / len(values), rel=1e-4)
            true = values[math.ceil(0.95 * len(values)) - 1]
            low, high = [0, *BOUNDS, math.inf][bisect_left(BOUNDS, true) :][:2]
            assert low <= numbers["p95"] <= min(high, sum(values)) * 1.001


def test_a_reset_that_the_count_hides_gives_no_negative_mean(reader):
    reader.numbers("wait", "summary", 0, LONG_AGO, count=4, sum=1000)
    assert reader.numbers("wait", "summary", 10, LONG_AGO, count=5, sum=10)["value"] == 2


def test_an_exponential_histogram_may_merge_its_buckets_between_two_points(reader):
    def numbers(at, scale, offset, counts, **more):
        positive = {"offset": offset, "bucketCounts": counts}
        point = {"count": sum(counts) + 4, "scale": scale, "positive": positive, **more}
        return reader.numbers("wait", "exponentialHistogram", at, **point)

    below = {"zeroCount": 1, "negative": {"bucketCounts": [3]}}
    assert numbers(10, 1, 0, [1, 1], **below)["p50"] == -1
    assert numbers(20, 0, 0, [2, 0, 0, 2], **below) == pytest.approx(
        {"count": 2, "p50": 12, "p95": 15.6, "p99": 15.92}
    )


def test_a_summary_keeps_its_own_quantiles(reader):
    stated = [{"quantile": 0.99, "value": 7}, {"quantile": 0.9, "value": 3}]
    numbers = reader.numbers("wait", "summary", 10, count=4, sum=10, quantileValues=stated)
    assert numbers == {"count": 4, "value": 2.5, "p99": 7}


def test_no_recorded_value_and_nan_are_not_zero(reader):
    records = reader.items(
        "metrics",
        metric("up", "gauge", 0, asInt=0, flags=1),
        metric("up", "sum", 0, asDouble="NaN"),
    )
    assert [(record.text, record.numbers) for record in records] == [("up=none", {})] * 2
    assert records[1].item.value["asDouble"] == "NaN"


def test_points_that_mean_nothing_are_rejected_and_the_rest_kept(reader):
    records = reader.items(
        "metrics",
        metric("", "gauge", 0, asInt=1),
        metric("valueless", "gauge", 0),
        metric("ragged", "histogram", 0, explicitBounds=[1], bucketCounts=[1]),
        metric("scaled", "exponentialHistogram", 0, scale=5000),
        metric("fine", "histogram", 1, count=2, bucketCounts=[2]),
    )
    assert [(record.event_type, record.numbers) for record in records] == [("fine", {"count": 2})]
    assert reader.problems["rejected_item"].count == 4
