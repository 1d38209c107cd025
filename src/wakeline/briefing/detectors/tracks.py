"""Reading a series for what it measures, on a scale on which its moves can be compared."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from wakeline.briefing import vocabulary
from wakeline.briefing.vocabulary import Meaning
from wakeline.model.durations import SECOND, Micros
from wakeline.store.events.series import Series

MEDIAN, TAIL, RATE = "median", "p95", "per second"
_ENOUGH_FOR_A_TAIL = 10
_MAX_RESTARTS = 2


class Track(NamedTuple):
    """One reading of a series: its medians, its tails, or its rate if it is a counter."""

    statistic: str
    times: list[Micros]
    values: list[float]
    scaled: list[float]  # on a log scale on which up is worse
    first: int  # the index of the first point in the window


class Metric(NamedTuple):
    series: Series
    name: str
    meaning: Meaning
    tracks: list[Track]


def metric_of(series: Series, since: Micros) -> Metric:
    name = _name(series)
    meaning = vocabulary.meaning_of(name)
    tracks = [
        Track(statistic, times, values, _scaled(values, name, meaning), bisect_right(times, since))
        for statistic, times, values in _readings(series, name, meaning)
    ]
    return Metric(series, name, meaning, tracks)


def _name(series: Series) -> str:
    """`value` says nothing of what is measured, so a label or the event type must."""
    number, event_type = series.name.number, series.name.event_type
    if not vocabulary.is_plain_number(number):
        return number
    named = (v for label, v in series.name.labels.items() if vocabulary.is_metric_name(label))
    by_type = number if event_type in ("event", "metric") else f"{event_type}.{number}"
    return next(filter(None, named), by_type)


def _readings(
    series: Series, name: str, meaning: Meaning
) -> Iterator[tuple[str, list[Micros], list[float]]]:
    if _is_cumulative(series.tails, name, meaning):
        points = zip(series.times, series.tails, strict=True)
        rates = {
            time: (value - earlier) * SECOND / (time - then)
            for (then, earlier), (time, value) in pairwise(points)
            if value >= earlier
        }
        yield RATE, list(rates), list(rates.values())
        return
    yield MEDIAN, series.times, series.medians
    if meaning is not Meaning.AVAILABILITY and median(series.counts) >= _ENOUGH_FOR_A_TAIL:
        yield TAIL, series.times, series.tails


def _is_cumulative(values: list[float], name: str, meaning: Meaning) -> bool:
    """Whether it only grows, but for a restart."""
    falls = [(earlier, value) for earlier, value in pairwise(values) if value < earlier]
    if len(falls) > _MAX_RESTARTS or min(values) < 0 or any(2 * to > was for was, to in falls):
        return False
    if vocabulary.is_counter(name):
        return True
    rises = sum(value > earlier for earlier, value in pairwise(values))
    return rises >= 0.75 * len(values) and meaning not in (Meaning.SATURATION, Meaning.LATENCY)


def _scaled(values: list[float], name: str, meaning: Meaning) -> list[float]:
    """The floors keep a move that is small in itself, such as 0.1 ms to 0.4, from looking huge."""
    largest, sign = max(map(abs, values), default=0), 1
    floor = abs(median(values or [0])) / 20 or largest / 10 or 1
    if meaning is Meaning.AVAILABILITY and largest <= 100:
        whole = 100 if largest > 1 else 1
        values, floor = [whole - value for value in values], whole / 200
    elif meaning is Meaning.SATURATION:
        sign = -1 if vocabulary.is_headroom(name) else 1
        if vocabulary.is_percent(name):
            # Points near 100 count for more, as little room is left there.
            return [sign * math.log((max(v, 0) + 5) / (120 - min(v, 100))) for v in values]
    elif meaning is Meaning.LATENCY and (units := vocabulary.units_per_second(name)):
        floor = units / 200
    return [sign * math.copysign(math.log1p(abs(value) / floor), value) for value in values]
