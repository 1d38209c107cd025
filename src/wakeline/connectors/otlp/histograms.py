"""Histograms of both kinds as buckets with upper bounds, and quantiles estimated from those."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from wakeline.connectors.otlp.totals import Total
from wakeline.model.errors import Invalid

QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_SCALES = range(-10, 21)
_LARGEST_EXPONENT = 1000
_ROUNDING = 1e-9  # of a cumulative sum, as a share


class _Bucket(NamedTuple):
    """Values of one interval, with the limits that they are known to lie in."""

    size: float
    low: float
    high: float


def total_of(point: Any, kind: str) -> Total:
    """Raises Invalid for buckets that cannot be read."""
    total = Total(point.time_unix_nano, point.count, _stated(point, "sum"))
    total = total._replace(least=_stated(point, "min"), most=_stated(point, "max"))
    if kind == "exponential_histogram":
        bounds, counts = zip(*_exponential_buckets(point), strict=True)
        return total._replace(bounds=bounds, counts=counts)
    if not point.bucket_counts:
        return total
    if len(point.bucket_counts) != len(point.explicit_bounds) + 1:
        raise Invalid("bucketCounts must be one longer than explicitBounds")
    return total._replace(bounds=(*point.explicit_bounds, math.inf), counts=[*point.bucket_counts])


def mean(total: Total, earlier: Total) -> float | None:
    """Of the values that came after `earlier`. None if their buckets rule it out."""
    added = _added_sum(total, earlier, _buckets(total, earlier))
    return None if added is None else added / (total.amount - earlier.amount)


def quantiles(total: Total, earlier: Total) -> dict[str, float]:
    """Of the values that came after `earlier`, taken to be spread evenly within each bucket."""
    buckets = _buckets(total, earlier)
    if not buckets or (total.bounds[0] == math.inf and total.most is None):
        return {}
    running = list(accumulate(bucket.size for bucket in buckets))
    added = _added_sum(total, earlier, buckets)
    likely = buckets
    if total.bounds[-1] == math.inf and total.counts_since(earlier)[-1]:
        own_most = None if total.most == earlier.most else total.most
        likely = [*buckets[:-1], _overflow(buckets, added, own_most)]
    found = {}
    for name, share in QUANTILES.items():
        rank = share * running[-1]
        index = bisect_left(running, rank)
        size, low, high = likely[index]
        found[name] = high - (high - _finite(low, high)) * (running[index] - rank) / size
        if added is not None and _allows(buckets, added, 0):
            least, most = _limits(buckets, index, math.floor(running[index] - rank), added)
            found[name] = min(max(found[name], least), most)
    return found


def _buckets(total: Total, earlier: Total) -> list[_Bucket]:
    """Those that gained values."""
    least = total.least
    if least is None:  # by the protocol, only values that cannot be negative have a sum
        least = 0.0 if total.sum is not None and min(total.bounds, default=0) >= 0 else -math.inf
    most = math.inf if total.most is None else total.most
    lows = [-math.inf, *total.bounds]
    return [
        _Bucket(size, max(low, least), min(high, most))
        for size, low, high in zip(total.counts_since(earlier), lows, total.bounds, strict=False)
        if size > 0
    ]


def _added_sum(total: Total, earlier: Total, buckets: list[_Bucket]) -> float | None:
    if total.sum is None or earlier.sum is None:
        return None
    added = total.sum - earlier.sum
    # A difference that the buckets do not allow lies across a reset that nothing else showed.
    is_possible = not (earlier.amount and buckets) or _allows(buckets, added, abs(total.sum))
    return added if is_possible else None


def _allows(buckets: list[_Bucket], added: float, magnitude: float) -> bool:
    margin = _ROUNDING * max(magnitude, abs(added))
    least = sum(one.size * one.low for one in buckets)
    return least - margin <= added <= sum(one.size * one.high for one in buckets) + margin


def _overflow(buckets: list[_Bucket], added: float | None, own_most: float | None) -> _Bucket:
    """The bucket without an upper bound. A cumulative `max` may be days old, so the sum decides."""
    *others, (size, low, high) = buckets
    if added is None:
        return _Bucket(size, low, own_most or (low if low > -math.inf else high))
    rest = added - sum(one.size * (_finite(one.low, one.high) + one.high) / 2 for one in others)
    low = _finite(low, high)
    return _Bucket(size, low, min(high, max(low, 2 * rest / size - low)))


def _finite(low: float, high: float) -> float:
    return min(0.0, high) if low == -math.inf else low


def _limits(buckets: list[_Bucket], index: int, above: int, added: float) -> tuple[float, float]:
    """What the sum leaves possible for the value of a bucket that has so many above it there."""
    size, low, high = buckets[index]
    others = buckets[:index] + buckets[index + 1 :]
    below = size - above - 1
    at_most = added - sum(one.size * one.low for one in others) - (below and below * low)
    at_least = added - sum(one.size * one.high for one in others) - (above and above * high)
    return at_least / (below + 1), at_most / (above + 1)


def _exponential_buckets(point: Any) -> Iterator[tuple[float, float]]:
    """In rising order. Each range begins with an empty bucket, which gives its lower bound."""
    if point.scale not in _SCALES:
        raise Invalid(f"the scale must be from {_SCALES[0]} to {_SCALES[-1]}")

    def edge(index: int) -> float:
        return math.exp2(min(index / 2**point.scale, _LARGEST_EXPONENT))

    negative, positive = point.negative, point.positive
    if negative.bucket_counts:
        for index, count in reversed([*enumerate([*negative.bucket_counts, 0], negative.offset)]):
            yield -edge(index), count
    yield -math.ulp(0), 0
    yield 0.0, point.zero_count
    if positive.bucket_counts:
        for index, count in enumerate([0, *positive.bucket_counts], positive.offset):
            yield edge(index), count


def _stated(point: Any, name: str) -> float | None:
    return float(getattr(point, name)) if point.HasField(name) else None
