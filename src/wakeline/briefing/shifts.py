"""Numbers that shifted."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from wakeline.briefing import vocabulary
from wakeline.briefing.change import WEAKEST, Change, Kind, Symptom
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.scope import Scope, Surveyed
from wakeline.briefing.steps import MIN_BEFORE, Habit, Step, find_step
from wakeline.briefing.vocabulary import Meaning
from wakeline.briefing.wording import figure, pair, safe
from wakeline.model.durations import SECOND, Micros
from wakeline.model.filters import Filter
from wakeline.model.times import iso
from wakeline.model.values import as_number
from wakeline.store.events.fragments import Marking
from wakeline.store.events.series import SPLIT, Crossing, Numbers, Series, SeriesName
from wakeline.store.events.store import EventStore

MAX_SERIES = 1_500
_MAX_SHIFTS = 150
_MAX_PAYLOAD_NUMBERS = 3
_CHART_POINTS = 40
_ENOUGH_FOR_A_TAIL = 10
_WAITING = 0.5

# How much a move matters: (for the worse, the other way), and what the worse one is a sign of.
_WEIGHTS = {
    Meaning.FAILURES: (1.0, 0.1, Symptom.FAILING),
    Meaning.AVAILABILITY: (1.0, 0.1, Symptom.FAILING),
    Meaning.LATENCY: (1.0, 0.1, Symptom.SLOW),
    Meaning.SATURATION: (1.2, 0.1, Symptom.STRAINED),
    Meaning.TRAFFIC: (0.35, 0.25, Symptom.ODD),
    Meaning.OTHER: (0.6, 0.6, Symptom.ODD),
}


class _Track(NamedTuple):
    """One reading of a series: its medians, its tails, or its rate if it is a counter."""

    statistic: str
    times: list[Micros]
    values: list[float]
    scaled: list[float]
    first: int  # the index of the first point in the window


class _Measured(NamedTuple):
    series: Series
    labels: dict[str, str]
    metric: str
    meaning: Meaning
    tracks: list[_Track]


def find_shifts(
    store: EventStore, scope: Scope, watched: str | None, deadline: Deadline
) -> tuple[list[Change], int]:
    """The shifts, and how many series were not examined. `watched` is the trigger's number."""
    numbers = Numbers(
        scope.selections(),
        {name: _split_by(source) for name, source in scope.sources.items()},
        {name: _payload_numbers(source, watched) for name, source in scope.sources.items()},
    )
    series, total = store.series.of(
        numbers,
        scope.grid,
        scope.since,
        min_buckets=MIN_BEFORE + 1,
        limit=MAX_SERIES,
        seconds=deadline.left(),
    )
    measured = [_measured(one, scope, numbers) for one in series if _is_quantity(one.name.name)]
    earlier = defaultdict(list)
    for one in measured:
        for track in one.tracks:
            earlier[one.metric, track.statistic].append(track.scaled[: track.first])
    habits = {metric: Habit(peers) for metric, peers in earlier.items()}
    found = [shift for one in measured if (shift := _shift(one, habits, scope))]
    found = sorted(found, key=lambda shift: -shift[0].score)[:_MAX_SHIFTS]
    positions = store.series.crossings(numbers, [asked for _, asked in found], deadline.left())
    for (change, _), position in zip(found, positions, strict=True):
        change.positions = [] if position is None else [position]
    return [change for change, _ in found], total - len(series)


def _split_by(source: Surveyed) -> list[str]:
    """Where a label names the metric, each set of label values is a series, as in Prometheus."""
    if not source.is_metrics:
        return []
    return [
        name
        for name in source.labels
        if name != source.key_label and not vocabulary.is_per_request(name)
    ]


def _payload_numbers(source: Surveyed, watched: str | None) -> list[str]:
    telling = [
        name
        for name, value in source.affordable.items()
        if as_number(value) is not None
        and vocabulary.meaning_of(name) not in (Meaning.TRAFFIC, Meaning.OTHER)
        and not vocabulary.is_identifier(name)
    ]
    names = [watched] if watched and watched in source.undeclared else []
    return list(dict.fromkeys(names + telling))[:_MAX_PAYLOAD_NUMBERS]


def _is_quantity(name: str) -> bool:
    return not (
        vocabulary.is_identifier(name) or vocabulary.words(name).endswith(("status", "code"))
    )


def _measured(series: Series, scope: Scope, numbers: Numbers) -> _Measured:
    name = series.name
    labels = dict(zip(numbers.split_by[name.source], name.split.split(SPLIT), strict=False))
    metric = _metric(name, labels)
    meaning = vocabulary.meaning_of(metric)
    tracks = [
        _Track(
            statistic,
            times,
            values,
            _scaled(values, metric, meaning),
            bisect_right(times, scope.since),
        )
        for statistic, times, values in _readings(series, metric, meaning)
    ]
    return _Measured(series, labels, metric, meaning, tracks)


def _shift(
    measured: _Measured, habits: dict[tuple[str, str], Habit], scope: Scope
) -> tuple[Change, Crossing] | None:
    series, labels, metric, meaning, tracks = measured
    name = series.name
    worse, better, symptom = _WEIGHTS[meaning]
    if meaning is Meaning.LATENCY and vocabulary.is_waiting(metric):
        worse *= _WAITING
    best: tuple[float, _Track, Step] | None = None
    for track in tracks:
        step = find_step(track.scaled, track.first, habits[metric, track.statistic])
        if step:
            score = step.strength * (worse if step.effect > 0 else better)
            score *= 0.8 if track.statistic == "p95" else 1
            if score > (best[0] if best else WEAKEST):
                best = score, track, step
    if best is None:
        return None
    score, track, step = best
    before = median(track.values[: step.start])
    after = median(track.values[step.start : step.stop])
    onset = scope.grid.start_of(scope.grid.bucket(track.times[step.start]))
    field = safe(metric) + (f" ({track.statistic})" if track.statistic != "median" else "")
    summary = f"{field} {'rose' if after > before else 'fell'} from {figure(before)} to "
    summary += figure(after) + (f" (x{figure(after / before)})" if 0 < 2 * before < after else "")
    if others := [pair(*label) for label in labels.items() if label[1] not in ("", metric)]:
        summary += f" for {' '.join(others[:4])}"
    change = Change(
        Kind.SHIFT,
        symptom if step.effect > 0 else Symptom.ODD,
        name.key,
        name.source,
        summary,
        score,
        onset,
        until=track.times[step.stop - 1] if step.stop < len(track.times) else None,
        topic=f"{metric} {step.effect > 0}",
        amount=after - before,
        details={
            "field": safe(metric),
            "statistic": track.statistic,
            "before": before,
            "after": after,
            "series": [
                [iso(time), value]
                for time, value in [*zip(track.times, track.values, strict=True)][-_CHART_POINTS:]
            ],
        },
    )
    if track.statistic == "per second":
        return change, Crossing(name, onset, min(series.medians), upward=True)
    level = (before + after) / 2
    if symptom is Symptom.SLOW and after > before > 0 and not labels:
        level = math.sqrt(before * after)
        slow = Filter(field=name.name, op="gte", value=level)
        change.marking = Marking((name.source,), scope.at - onset, (slow,))
    return change, Crossing(name, onset, level, after > before)


def _metric(name: SeriesName, labels: dict[str, str]) -> str:
    """What the series measures: `value` says nothing, so a label or the event type must."""
    if not vocabulary.is_plain_number(name.name):
        return name.name
    named = (value for label, value in labels.items() if vocabulary.is_metric_name(label))
    return next(filter(None, named), None) or (
        name.name if name.event_type in ("event", "metric") else f"{name.event_type}.{name.name}"
    )


def _readings(
    series: Series, metric: str, meaning: Meaning
) -> Iterator[tuple[str, list[Micros], list[float]]]:
    if _is_cumulative(series.tails, metric, meaning):
        rates = [
            (time, (value - earlier) * SECOND / (time - then))
            for (then, earlier), (time, value) in pairwise(
                zip(series.times, series.tails, strict=True)
            )
            if value >= earlier  # a fall is a restart
        ]
        yield ("per second", [time for time, _ in rates], [rate for _, rate in rates])
        return
    yield ("median", series.times, series.medians)
    if meaning is not Meaning.AVAILABILITY and median(series.counts) >= _ENOUGH_FOR_A_TAIL:
        yield ("p95", series.times, series.tails)


def _is_cumulative(values: list[float], metric: str, meaning: Meaning) -> bool:
    """Whether it only grows, but for a restart."""
    falls = [(earlier, value) for earlier, value in pairwise(values) if value < earlier]
    if len(falls) > 2 or any(value > earlier / 2 for earlier, value in falls) or min(values) < 0:
        return False
    if vocabulary.is_counter(metric):
        return True
    rises = sum(value > earlier for earlier, value in pairwise(values))
    return rises >= 0.75 * len(values) and meaning not in (Meaning.SATURATION, Meaning.LATENCY)


def _scaled(values: list[float], metric: str, meaning: Meaning) -> list[float]:
    """On a log scale on which up is worse. The floor keeps a move near zero from looking huge."""
    largest = max(map(abs, values), default=0)
    if meaning is Meaning.AVAILABILITY and largest <= 100:
        whole = 100 if largest > 1 else 1
        values, floor = [whole - value for value in values], whole / 200
    elif meaning is Meaning.SATURATION and vocabulary.is_percent(metric):
        # The last tenth counts as much as the first: it is the room that is left.
        return [math.log((max(v, 0) + 5) / (120 - min(v, 100))) for v in values]
    elif meaning is Meaning.LATENCY and (units := vocabulary.units_per_second(metric)):
        floor = units / 200
    else:
        floor = (abs(median(values or [0])) / 20 or largest / 10) or 1
    return [math.copysign(math.log1p(abs(value) / floor), value) for value in values]
