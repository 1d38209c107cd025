"""Histograms of both kinds as buckets with upper bounds, and quantiles estimated from those."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from wakeline.connectors.otlp.totals import Total
from wakeline.model.errors import Invalid

QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
_SCALES = range(-10, 21)
_LARGEST_EXPONENT = 1000


def total_of(point: Any, kind: str) -> Total:
    """Raises Invalid for buckets that cannot be read."""
    total = Total(point.time_unix_nano, point.count, _stated(point, "sum"))
    if kind == "exponential_histogram":
        bounds, counts = zip(*_exponential_buckets(point), strict=True)
        return total._replace(bounds=bounds, counts=counts)
    if not point.bucket_counts:
        return total
    if len(point.bucket_counts) != len(point.explicit_bounds) + 1:
        raise Invalid("bucketCounts must be one longer than explicitBounds")
    return total._replace(bounds=(*point.explicit_bounds, math.inf), counts=[*point.bucket_counts])


def quantiles(total: Total, earlier: Total, point: Any) -> dict[str, float]:
    """Of the values that came after `earlier`, taken to be spread evenly within each bucket."""
    bounds, counts = _added(total, earlier)
    running = list(accumulate(counts))
    if not running or running[-1] <= 0 or min(counts) < 0:
        return {}
    least, most = _stated(point, "min"), _stated(point, "max")
    found = {}
    for name, share in QUANTILES.items():
        rank = share * running[-1]
        index = bisect_left(running, rank)
        high = bounds[index]
        low = bounds[index - 1] if index else min(0.0, high)
        if least is not None:
            low = max(low, least) if index else least
        high = min(high, most) if most is not None else low if high == math.inf else high
        if len(bounds) > 1 or most is not None or bounds[0] < math.inf:
            found[name] = high - (high - low) * (running[index] - rank) / counts[index]
    return found


def _added(total: Total, earlier: Total) -> tuple[list[float], list[float]]:
    """An exponential histogram grows and merges its buckets, so they are matched by bound."""
    bounds, counts = list(total.bounds), list(total.counts)
    for bound, count in zip(earlier.bounds, earlier.counts, strict=True):
        if count and (index := bisect_left(bounds, bound)) < len(bounds):
            counts[index] -= count
    return bounds, counts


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
