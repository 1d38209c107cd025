"""Whether a failure rate rose, and in which part of the whole, by a likelihood ratio."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from wakeline.store.events.series import Subtotal

LEAST_BEFORE = 3  # buckets
_LEAST_GROWTH = 1.2
_WORTH_TELLING, _SURE = 4.0, 10.0  # nats
_CONFINED = 0.6  # how much of a value's rise the rest may share, on a log scale


class Rise(NamedTuple):
    subtotal: Subtotal
    onset: int
    before: float  # as a share
    after: float
    fit: float  # how much better it explains the counts than no rise does, in nats
    evidence: float  # the same, divided by how far real counts scattered beyond chance before

    @property
    def is_sure(self) -> bool:
        return self.evidence > _SURE


def failures_of(successes: Subtotal) -> Subtotal:
    parts = {bucket: successes.wholes[bucket] - part for bucket, part in successes.parts.items()}
    return successes._replace(parts=parts)


def steepest(subtotal: Subtotal, window: int, is_share: bool) -> Rise | None:
    """Of the rises that begin within that many buckets."""
    buckets = sorted(bucket for bucket, whole in subtotal.wholes.items() if whole > 0)
    rises = (_rise(subtotal, onset, is_share) for onset in buckets if onset < window)
    steep = (one for one in rises if one and one.after > _LEAST_GROWTH * one.before)
    return max(steep, key=lambda one: one.evidence, default=None)


def at_fault(
    values: Sequence[Subtotal], total: Subtotal, window: int, is_share: bool
) -> Rise | None:
    """The value whose rise explains the most, and leaves the least of a rise in the rest."""
    found = []
    for value in values:
        rise = steepest(value, window, is_share)
        if not rise or rise.evidence < _WORTH_TELLING:
            continue
        rest = _rise(_without(total, value), rise.onset, is_share)
        floor = rise.after / 100
        if rest and _growth(rest, floor) < _CONFINED * _growth(rise, floor):
            found.append((rise.fit - rest.fit * (rest.after > rest.before), rise))
    return max(found, key=lambda one: one[0])[1] if found else None


def _without(total: Subtotal, value: Subtotal) -> Subtotal:
    return total._replace(
        parts={bucket: part - value.parts.get(bucket, 0) for bucket, part in total.parts.items()},
        wholes={bucket: n - value.wholes.get(bucket, 0) for bucket, n in total.wholes.items()},
    )


def _growth(rise: Rise, floor: float) -> float:
    return math.log((rise.after + floor) / (rise.before + floor))


def _rise(subtotal: Subtotal, onset: int, is_share: bool) -> Rise | None:
    parts, wholes = subtotal.parts, subtotal.wholes
    later = [bucket for bucket in sorted(wholes) if wholes[bucket] > 0 and bucket <= onset]
    earlier = [bucket for bucket in sorted(wholes) if wholes[bucket] > 0 and bucket > onset]
    if not later or len(earlier) < LEAST_BEFORE:
        return None
    (bad, trials), (was_bad, were_trials) = (
        (max(0.0, sum(parts[one] for one in some)), sum(wholes[one] for one in some))
        for some in (later, earlier)
    )
    after, before = bad / trials, was_bad / were_trials
    pooled = (bad + was_bad) / (trials + were_trials)
    if after == before or (is_share and max(after, before) > 1):
        return Rise(subtotal, onset, before, after, 0, 0)
    fit = trials * _divergence(after, pooled, is_share)
    fit += were_trials * _divergence(before, pooled, is_share)
    variance = (before * (1 - before) if is_share else before) or pooled
    gaps = [(parts[one] - before * wholes[one]) ** 2 / (variance * wholes[one]) for one in earlier]
    return Rise(subtotal, onset, before, after, fit, fit / max(1.0, sum(gaps) / (len(gaps) - 1)))


def _divergence(rate: float, expected: float, is_share: bool) -> float:
    failing = rate * math.log(rate / expected) if rate else 0
    if not is_share:
        return failing - rate + expected
    return failing + ((1 - rate) * math.log((1 - rate) / (1 - expected)) if rate < 1 else 0)
