"""What the judges of event counts share: how much history a source has, and what luck explains.

Evidence is in nats: the log of how unlikely the counts are if nothing had changed.
"""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from wakeline.briefing.evidence import CHART_POINTS
from wakeline.briefing.reading.patterns import Pattern
from wakeline.briefing.reading.scope import MIN_BEFORE, Scope
from wakeline.briefing.wording import figure
from wakeline.model.durations import MINUTE
from wakeline.model.times import iso

_LEAST_RIVALS = 20
_DECISIVE = 3.0
FEW = 3  # fewer events are no trend
SURGE = 3  # times the usual rate


class Span(NamedTuple):
    """The buckets from a source's newest event, which a late poll leaves behind, to its oldest."""

    newest: int
    length: int


class Setting(NamedTuple):
    scope: Scope
    spans: dict[str, Span]
    chance: float  # among so many patterns, one will have this much evidence by luck

    def strength(self, evidence: float) -> float:
        return math.log1p(max(0.0, evidence - self.chance) / _DECISIVE)


def setting_of(patterns: list[Pattern], scope: Scope) -> Setting:
    by_source: dict[str, int] = defaultdict(int)
    for pattern in patterns:
        by_source[pattern.source] |= pattern.buckets
    spans = {
        source: Span((buckets & -buckets).bit_length() - 1, buckets.bit_length())
        for source, buckets in by_source.items()
    }
    return Setting(scope, spans, math.log(len(patterns) + _LEAST_RIVALS))


class Rise(NamedTuple):
    onset: int  # its first bucket
    later: int  # events from then on
    earlier: int
    evidence: float


def steepest_rise(counts: dict[int, int], history: int, oldest: int) -> Rise | None:
    """The ending whose rate is most above the rate before it, by a Poisson likelihood.

    It begins no earlier than the bucket `oldest`.
    """
    total, later, best = sum(counts.values()), 0, None
    for bucket in sorted(counts):
        length = bucket + 1
        if bucket > oldest or history - length < MIN_BEFORE:
            break
        later += counts[bucket]
        earlier = total - later
        if later * (history - length) > earlier * length:
            evidence = later * math.log(later * history / (total * length))
            if earlier:
                evidence += earlier * math.log(earlier * history / (total * (history - length)))
            if not best or evidence > best.evidence:
                best = Rise(bucket, later, earlier, evidence)
    return best


def surge(
    counts: dict[int, int], history: int, setting: Setting
) -> tuple[Rise, float, float] | None:
    """A rise to several times a rate that was there before: with that factor, and its strength."""
    if max(counts.values()) < SURGE:
        return None
    rise = steepest_rise(counts, history, setting.scope.window_buckets - 1)
    if not rise or not rise.earlier:
        return None
    before = [count for bucket, count in counts.items() if bucket > rise.onset]
    usual = rise.earlier / (history - rise.onset - 1)
    growth = rise.later / (rise.onset + 1) / usual
    # What comes every few buckets is not surging each time that it comes.
    if growth < SURGE or rise.later < 2 * max(before):
        return None
    burstiness = max(1.0, sum(count**2 for count in before) / rise.earlier - usual)
    strength = min(setting.strength(rise.evidence / burstiness), math.log(growth) / 2, 2)
    return (rise, growth, strength) if strength else None


def surge_text(rise: Rise, growth: float, scope: Scope) -> str:
    per_minute = rise.later / (rise.onset + 1) * MINUTE / scope.grid.width
    return f"from {figure(per_minute / growth)} to {figure(per_minute)} a minute"


def by_entity(patterns: list[Pattern]) -> dict[str, list[Pattern]]:
    """Each one's most frequent pattern first."""
    found: dict[str, list[Pattern]] = defaultdict(list)
    for pattern in sorted(patterns, key=lambda one: (-one.events, one.first_time, one.text)):
        found[pattern.entity].append(pattern)
    return found


def chart(counts: dict[int, int], onset: int, history: int, scope: Scope) -> dict[str, Any]:
    """Rates a minute, before the onset's bucket and from it on."""
    scale = MINUTE / scope.grid.width
    later = sum(count for bucket, count in counts.items() if bucket <= onset)
    return {
        "before": (sum(counts.values()) - later) / max(1, history - onset - 1) * scale,
        "after": later / (onset + 1) * scale,
        "series": [
            [iso(scope.grid.start_of(bucket - 1)), counts.get(bucket, 0) * scale]
            for bucket in reversed(range(min(history, CHART_POINTS)))
        ],
    }
