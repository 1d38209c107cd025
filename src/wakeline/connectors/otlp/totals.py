"""What a cumulative series added since its last point."""

import threading
from array import array
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from wakeline.model.events import Identity

NANOSECONDS = 10**9  # in a second

# A series that began this shortly before its first point is counted from zero. An older one's
# first point holds days of history, which must not look like one interval's increase.
_YOUNG = 300 * NANOSECONDS
_ONE_EXPORT = NANOSECONDS // 2  # points that are closer in time were collected together
_POINTS_KEPT = 3  # so that either of the last two exports can be sent again
_MOST_BYTES = 64 * 2**20
_BYTES_A_POINT = 400  # besides its buckets


class Total(NamedTuple):
    """A counter, or a histogram with the count of each bucket."""

    time: int  # nanoseconds
    amount: float  # a counter's value, or a histogram's count
    sum: float | None = None
    bounds: Sequence[float] = ()  # the upper one of each bucket
    counts: Sequence[float] = ()
    least: float | None = None  # of all values since the series began
    most: float | None = None

    def packed(self) -> "Total":
        return self._replace(bounds=array("d", self.bounds), counts=array("d", self.counts))

    def counts_since(self, earlier: "Total") -> list[float]:
        """An exponential histogram grows and merges its buckets, so they are matched by bound."""
        counts = list(self.counts)
        for bound, count in zip(earlier.bounds, earlier.counts, strict=True):
            if count and counts:
                counts[min(bisect_left(self.bounds, bound), len(counts) - 1)] -= count
        return counts

    def continues(self, earlier: "Total") -> bool:
        """False if it was reset in between, which a busy series may hide in its count."""
        if self.amount < earlier.amount or min(self.counts_since(earlier), default=0) < 0:
            return False
        if not earlier.amount:
            return True
        has_negatives = (self.least or 0) < 0 or any(
            count and bound <= 0 for bound, count in zip(self.bounds, self.counts, strict=True)
        )
        return not (
            _is_less(self.most, earlier.most)
            or _is_less(earlier.least, self.least)
            or (_is_less(self.sum, earlier.sum) and not has_negatives)
        )


@dataclass(slots=True)
class _Series:
    instrument: Identity
    start: int
    points: tuple[Total, ...]


@dataclass(slots=True)
class _Instrument:
    """The series of one metric that share a resource and a start time."""

    exports: tuple[int, ...] = ()  # the times of its last few
    series: int = 0  # that are remembered
    is_whole: bool = True  # none of them was forgotten


class History:
    """The last few points of the series that were seen most recently."""

    def __init__(self, counted_until: int = 0, most_bytes: int = _MOST_BYTES) -> None:
        """A series that began by `counted_until` may have points that were stored and forgotten."""
        self._series: OrderedDict[Identity, _Series] = OrderedDict()
        self._instruments: dict[Identity, _Instrument] = {}
        self._counted_until = counted_until
        self._room = most_bytes
        self._lock = threading.Lock()  # small bodies are read on the loop, large ones in a thread

    def before(
        self, series: Identity, instrument: Identity, start: int, total: Total
    ) -> Total | None:
        """The point to subtract from this one, or None if its increase cannot be told.

        A point that is sent again gets the same answer. One that a later point overtook gets
        None, as the later one has counted its share.
        """
        with self._lock:
            points = self._remember(series, instrument, start, total)
        for earlier, point in pairwise(points):
            if point.time == total.time:
                return earlier if total.continues(earlier) else Total(earlier.time, 0, 0.0)
        return None

    def _remember(
        self, name: Identity, instrument_name: Identity, start: int, total: Total
    ) -> tuple[Total, ...]:
        instrument = self._instruments.setdefault(instrument_name, _Instrument())
        if series := self._series.pop(name, None):
            self._room += _size(series)
        else:
            series = _Series(instrument_name, start, self._zero(instrument, start, total.time))
            instrument.series += 1
        if not series.points or total.time > series.points[-1].time:
            series.points = (*series.points, total.packed() if total.counts else total)
            series.points = series.points[-_POINTS_KEPT:]
        if not instrument.exports or total.time > instrument.exports[-1] + _ONE_EXPORT:
            instrument.exports = (*instrument.exports, total.time)[-_POINTS_KEPT:]
        self._series[name] = series
        self._room -= _size(series)
        while self._room < 0:
            self._forget(self._series.popitem(last=False)[1])
        return series.points

    def _zero(self, instrument: _Instrument, start: int, time: int) -> tuple[Total, ...]:
        """The last time at which a new series is known to have been zero, if there is one.

        Many SDKs give all series of an instrument its start time. As each export holds them all,
        one that an earlier export lacked has begun since.
        """
        earlier = [one for one in instrument.exports if one < time - _ONE_EXPORT]
        if earlier and instrument.is_whole:
            return (Total(earlier[-1], 0, 0.0),)
        is_young = start > self._counted_until and 0 < time - start <= _YOUNG
        return (Total(start, 0, 0.0),) if is_young else ()

    def _forget(self, series: _Series) -> None:
        self._room += _size(series)
        self._counted_until = max(self._counted_until, series.start)
        instrument = self._instruments[series.instrument]
        instrument.series -= 1
        instrument.is_whole = False
        if not instrument.series:
            del self._instruments[series.instrument]


def _is_less(one: float | None, other: float | None) -> bool:
    return one is not None and other is not None and one < other


def _size(series: _Series) -> int:
    return sum(_BYTES_A_POINT + 16 * len(point.counts) for point in series.points)
