"""What a cumulative series added since its last point."""

import threading
from array import array
from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from wakeline.model.events import Identity

NANOSECONDS = 10**9  # in a second

# A series that began this shortly before its first point is counted from zero. An older one's
# first point holds days of history, which must not look like one interval's increase.
_YOUNG = 300 * NANOSECONDS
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

    def packed(self) -> "Total":
        return self._replace(bounds=array("d", self.bounds), counts=array("d", self.counts))


class History:
    """The last few points of the series that were seen most recently."""

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._series: OrderedDict[Identity, tuple[Total, ...]] = OrderedDict()
        self._room = most_bytes
        self._lock = threading.Lock()  # small bodies are read on the loop, large ones in a thread

    def before(self, series: Identity, start: int, total: Total) -> Total | None:
        """The point to subtract from this one, or None if its increase cannot be told.

        A point that is sent again gets the same answer. One that a later point overtook gets
        None, as the later one has counted its share.
        """
        with self._lock:
            points = self._series.pop(series, ())
            self._room += _size(points)
            if not points and 0 < total.time - start <= _YOUNG:
                points = (Total(start, 0, 0.0),)
            if not points or total.time > points[-1].time:
                points = (*points, total.packed() if total.counts else total)[-_POINTS_KEPT:]
            self._series[series] = points
            self._room -= _size(points)
            while self._room < 0:
                self._room += _size(self._series.popitem(last=False)[1])
        for earlier, point in pairwise(points):
            if point.time == total.time:
                was_reset = total.amount < earlier.amount
                return Total(earlier.time, 0, 0.0) if was_reset else earlier
        return None


def _size(points: tuple[Total, ...]) -> int:
    return sum(_BYTES_A_POINT + 16 * len(point.counts) for point in points)
