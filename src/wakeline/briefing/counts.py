"""What the judges of event counts share: how much history a source has, and what luck explains.

Evidence is in nats: the log of how unlikely the counts are if nothing had changed.
"""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from wakeline.briefing.change import CHART_POINTS
from wakeline.briefing.patterns import Pattern
from wakeline.briefing.scope import Scope
from wakeline.model.durations import MINUTE
from wakeline.model.times import iso

_LEAST_RIVALS = 20
_DECISIVE = 3.0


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
