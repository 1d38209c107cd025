"""Numbers that shifted."""

import math
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from wakeline.briefing import vocabulary
from wakeline.briefing.change import CHART_POINTS, WEAKEST, Change, Kind, Symptom
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.scope import Scope, Surveyed
from wakeline.briefing.steps import MIN_BEFORE, Habit, Step, find_step, true_start
from wakeline.briefing.tracks import MEDIAN, RATE, TAIL, Metric, Track, metric_of
from wakeline.briefing.vocabulary import Meaning
from wakeline.briefing.wording import figure, pair, safe
from wakeline.model.filters import Filter
from wakeline.model.times import iso
from wakeline.model.values import as_number
from wakeline.store.events.fragments import Marking
from wakeline.store.events.series import Crossing, Numbers
from wakeline.store.events.store import EventStore

MAX_SERIES = 1_500
_MAX_KEYS = 5_000
_MAX_VALUES = 3_000_000  # exact quantiles hold them all in memory
_MAX_SHIFTS = 150
_MAX_PAYLOAD_NUMBERS = 3
_MAX_LABELS = 4
_WAITING = 0.5  # time spent in other services says less of this one
_ONLY_THE_TAIL = 0.8
_FULL = 98  # percent

# How much a move matters: (for the worse, the other way), and what the worse one is a sign of.
_WEIGHTS = {
    Meaning.FAILURES: (1.0, 0.1, Symptom.FAILING),
    Meaning.AVAILABILITY: (1.0, 0.1, Symptom.FAILING),
    Meaning.LATENCY: (1.0, 0.1, Symptom.SLOW),
    Meaning.SATURATION: (1.2, 0.1, Symptom.STRAINED),
    Meaning.TRAFFIC: (0.35, 0.25, Symptom.ODD),
    Meaning.OTHER: (0.6, 0.6, Symptom.ODD),
}


class _Shift(NamedTuple):
    score: float
    metric: Metric
    track: Track
    step: Step


def find_shifts(
    store: EventStore, scope: Scope, watched: str | None, deadline: Deadline
) -> tuple[list[Change], int]:
    """The shifts, and how many series were not examined."""
    if not scope.has_history or all(one.events <= MIN_BEFORE for one in scope.sources.values()):
        return [], 0
    numbers = _numbers(scope, watched)
    series, total = store.series.of(
        numbers,
        scope.grid,
        scope.since,
        min_buckets=MIN_BEFORE + 1,
        limit=MAX_SERIES,
        seconds=deadline.left(),
    )
    metrics = [metric_of(one, scope.since) for one in series if _is_quantity(one.name.number)]
    earlier = defaultdict(list)
    for metric in metrics:
        for track in metric.tracks:
            earlier[metric.name, track.statistic].append(track.scaled[: track.first])
    habits = {name: Habit(peers) for name, peers in earlier.items()}
    shifts = [shift for metric in metrics if (shift := _strongest(metric, habits))]
    shifts.sort(key=lambda shift: -shift.score)
    found = [_describe(shift, scope) for shift in shifts[:_MAX_SHIFTS]]
    positions = store.series.crossings(numbers, [asked for _, asked in found], deadline.left())
    for (change, _), position in zip(found, positions, strict=True):
        change.positions = [] if position is None else [position]
    return [change for change, _ in found], total - len(series)


def _numbers(scope: Scope, watched: str | None) -> Numbers:
    """Where a label names the metric, each set of labels is a series, as in Prometheus."""
    named = [source for source in scope.sources.values() if source.names_metrics]
    labels = {name for source in named for name in source.labels}
    return Numbers(
        scope.selections(),
        by_labels=[source.name for source in named],
        by_series=[source.name for source in named if source.names_series],
        plain=vocabulary.PLAIN_NUMBERS,
        ignored_labels=sorted(filter(vocabulary.is_per_request, labels)),
        keyless=[name for name, one in scope.sources.items() if one.variety.keys > _MAX_KEYS],
        one_in={
            name: one_in
            for name, source in scope.sources.items()
            if (one_in := math.ceil(source.events * len(source.numbers) / _MAX_VALUES)) > 1
        },
        from_payload={name: _in_payload(one, watched) for name, one in scope.sources.items()},
    )


def _in_payload(source: Surveyed, watched: str | None) -> list[str]:
    telling = [
        name
        for name, value in source.affordable.items()
        if as_number(value) is not None
        and vocabulary.meaning_of(name) not in (Meaning.TRAFFIC, Meaning.OTHER)
        and _is_quantity(name)
    ]
    names = [watched] if watched and watched in source.undeclared else []
    return list(dict.fromkeys(names + telling))[:_MAX_PAYLOAD_NUMBERS]


def _is_quantity(name: str) -> bool:
    is_code = vocabulary.words(name).endswith(("status", "code"))
    return not (is_code or vocabulary.is_identifier(name))


def _strongest(metric: Metric, habits: dict[tuple[str, str], Habit]) -> _Shift | None:
    worse, better, _ = _WEIGHTS[metric.meaning]
    if metric.meaning is Meaning.LATENCY and vocabulary.is_waiting(metric.name):
        worse *= _WAITING
    best = None
    for track in metric.tracks:
        if step := find_step(track.scaled, track.first, habits[metric.name, track.statistic]):
            score = step.strength * (worse if step.effect > 0 else better)
            score *= _ONLY_THE_TAIL if track.statistic == TAIL else 1
            if step.effect > 0 and _is_full(metric, track):
                score = max(score, worse)
            if score > (best.score if best else WEAKEST):
                best = _Shift(score, metric, track, step)
    return best


def _is_full(metric: Metric, track: Track) -> bool:
    """A disk fills slowly, so the move is small, and it is full all the same."""
    if metric.meaning is not Meaning.SATURATION or not vocabulary.is_percent(metric.name):
        return False
    return not vocabulary.is_headroom(metric.name) and _FULL <= track.values[-1] <= 100


def _describe(shift: _Shift, scope: Scope) -> tuple[Change, Crossing]:
    """The change, and the question that finds the first event to show it."""
    score, metric, track, step = shift
    name = metric.series.name
    start = true_start(track.scaled, step) if step.start == track.first else step.start
    before = median(track.values[:start])
    after = median(track.values[step.start : step.stop])
    onset = scope.grid.start_of(scope.grid.bucket(track.times[start]))
    points = [*zip(track.times, track.values, strict=True)][-CHART_POINTS:]
    change = Change(
        Kind.SHIFT,
        _WEIGHTS[metric.meaning][2] if step.effect > 0 else Symptom.ODD,
        name.key,
        name.source,
        _summary(metric, track.statistic, before, after),
        score,
        onset,
        until=track.times[step.stop - 1] if step.stop < len(track.times) else None,
        topic=f"{metric.name} {step.effect > 0}",
        amount=after - before,
        reach=max(_moved(one, start, step) for one in metric.tracks),
        details={
            "field": safe(metric.name),
            "statistic": track.statistic,
            "before": before,
            "after": after,
        },
        chart=lambda: {"series": [[iso(time), value] for time, value in points]},
    )
    if track.statistic == RATE:
        return change, Crossing(name, onset, 0, upward=True)
    level = (before + after) / 2
    if change.symptom is Symptom.SLOW and after > before > 0 and not name.labels:
        level = math.sqrt(before * after)
        slow = Filter(field=name.number, op="gte", value=level)
        change.marking = Marking((name.source,), scope.at - onset, (slow,))
    return change, Crossing(name, onset, level, after > before)


def _moved(track: Track, start: int, step: Step) -> float:
    return median(track.values[step.start : step.stop]) - median(track.values[:start])


def _summary(metric: Metric, statistic: str, before: float, after: float) -> str:
    name = metric.series.name
    text = safe(metric.name) + ("" if statistic == MEDIAN else f" ({statistic})")
    text += f" {'rose' if after > before else 'fell'} from {figure(before)} to {figure(after)}"
    if 0 < 2 * before < after:
        text += f" (x{figure(after / before)})"
    labels = [pair(n, v) for n, v in name.labels.items() if v not in ("", metric.name, name.key)]
    return f"{text} for {' '.join(labels[:_MAX_LABELS])}" if labels else text
