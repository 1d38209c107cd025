"""Patterns that are new, surging or gone, and entities that fell silent.

Evidence is in nats: the log of how unlikely the counts are if nothing had changed. Log lines come
in bursts, so it rests on the buckets that hold a pattern more than on the number of lines.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from wakeline.briefing.change import CHART_POINTS, Change, Kind, Symptom
from wakeline.briefing.patterns import Pattern
from wakeline.briefing.scope import Scope
from wakeline.briefing.steps import MIN_BEFORE
from wakeline.briefing.wording import counted, figure, safe
from wakeline.model.durations import MINUTE, SECOND
from wakeline.model.times import iso
from wakeline.store.events.fragments import Marking

FEW = 3  # a pattern with fewer events is a rare event, not a trend
_LEAST_RIVALS = 20
_DECISIVE = 3.0
_SHORTEST_SILENCE = 30 * SECOND  # senders batch, and polls are 10 s apart or more
_SURGE = 3
_COMPANIONS = 20


class _Span(NamedTuple):
    """The buckets from a source's newest event, which a late poll leaves behind, to its oldest."""

    newest: int
    length: int


class _Setting(NamedTuple):
    scope: Scope
    spans: dict[str, _Span]
    chance: float  # among so many patterns, one will have this much evidence by luck

    def strength(self, evidence: float) -> float:
        return math.log1p(max(0.0, evidence - self.chance) / _DECISIVE)


def find_frequency_changes(patterns: list[Pattern], scope: Scope) -> Iterator[Change]:
    by_entity: dict[str, list[Pattern]] = defaultdict(list)
    by_source: dict[str, int] = defaultdict(int)
    for pattern in patterns:
        by_entity[pattern.entity].append(pattern)
        by_source[pattern.source] |= pattern.buckets
    spans = {
        source: _Span((buckets & -buckets).bit_length() - 1, buckets.bit_length())
        for source, buckets in by_source.items()
    }
    setting = _Setting(scope, spans, math.log(len(patterns) + _LEAST_RIVALS))
    logs = {name for name, source in scope.sources.items() if not source.is_metrics}
    for own in by_entity.values():
        own.sort(key=lambda pattern: (-pattern.events, pattern.first_position))
        if silence := _silence(own, setting):
            yield silence
        for pattern in own:
            if pattern.events < FEW:
                continue
            change = None
            if pattern.source in logs:
                change = _rise(pattern, own, setting) or _gone(pattern, own, setting)
            elif pattern.failing:  # an error counter is often exported only once it has counted
                change = _rise(pattern, own, setting)
            if change:
                yield change


def _rise(pattern: Pattern, own: list[Pattern], setting: _Setting) -> Change | None:
    oldest, history = pattern.buckets.bit_length() - 1, setting.spans[pattern.source].length
    if oldest < setting.scope.window_buckets and history - oldest > MIN_BEFORE:
        return _new(pattern, own, setting)
    return _surge(pattern, setting)


def _new(pattern: Pattern, own: list[Pattern], setting: _Setting) -> Change | None:
    scope, span = setting.scope, setting.spans[pattern.source]
    onset = max(pattern.counts)
    bursts = sum(1 + math.log(count) for count in pattern.counts.values())
    evidence = bursts * math.log(span.length / (onset + 1))
    known = any(other.buckets >> onset + 2 for other in own)
    score = setting.strength(evidence) * (1 if pattern.failing else 0.6 if known else 0.25)
    if not score:
        return None
    summary = f"new {_noun(pattern)}, {counted(pattern.events, 'time')} and never before"
    return _risen(Kind.NEW_PATTERN, pattern, summary, min(score, 2), onset, span, scope)


def _surge(pattern: Pattern, setting: _Setting) -> Change | None:
    """The ending whose rate differs most from the rate before it, by a Poisson likelihood."""
    scope, span = setting.scope, setting.spans[pattern.source]
    counts, total, history = pattern.counts, pattern.events, span.length
    if max(counts.values()) < _SURGE:
        return None
    best, onset, later = 0.0, 0, 0
    recent = (counts.get(b, 0) for b in range(min(scope.window_buckets, history - MIN_BEFORE)))
    for length, running in enumerate(accumulate(recent), start=1):
        earlier = total - running
        if earlier and running * (history - length) > _SURGE * earlier * length:
            ratio = running * math.log(running * history / (total * length))
            ratio += earlier * math.log(earlier * history / (total * (history - length)))
            if ratio > best:
                best, onset, later = ratio, length - 1, running
    if best <= setting.chance:
        return None
    before = [count for bucket, count in counts.items() if bucket > onset]
    # A line that comes every few buckets is not surging each time that it comes.
    if later < 2 * max(before):
        return None
    usual = sum(before) / (history - onset - 1)
    burstiness = max(1.0, sum(count**2 for count in before) / sum(before) - usual)
    growth = later / (onset + 1) / usual
    score = min(setting.strength(best / burstiness), math.log(growth) / 2, 2)
    per_minute = usual * MINUTE / scope.grid.width
    summary = (
        f"{_noun(pattern)} surged from {figure(per_minute)} to {figure(per_minute * growth)} "
        "a minute"
    )
    score *= 0.8 if pattern.failing else 0.3
    return _risen(Kind.SURGE, pattern, summary, score, onset, span, scope) if score else None


def _risen(
    kind: Kind, pattern: Pattern, summary: str, score: float, onset: int, span: _Span, scope: Scope
) -> Change:
    time, positions = scope.grid.start_of(onset), pattern.newest[:1]
    if kind is Kind.NEW_PATTERN:
        time, positions = pattern.first_time, [pattern.first_position, *positions]
    latest, active = min(pattern.counts), sum(bucket <= onset for bucket in pattern.counts)
    ended = latest - span.newest > 3 * (onset - latest + 1) / active
    change = Change(
        kind,
        Symptom.FAILING if pattern.failing else Symptom.ODD,
        pattern.entity,
        pattern.source,
        summary,
        score * (0.4 if ended else 1),
        time,
        until=scope.grid.start_of(latest - 1) if ended else None,
        topic=f"{kind} {pattern.words}",
        positions=positions,
        details=_chart(pattern.counts, onset, span.length, scope),
    )
    if pattern.shapes and (pattern.failing or kind is Kind.SURGE):
        change.marking = Marking((pattern.source,), scope.at - time + 1, shapes=pattern.shapes)
    return change


def _gone(pattern: Pattern, own: list[Pattern], setting: _Setting) -> Change | None:
    """A line that stopped while another, which it used to come with, goes on.

    When the two stop together the work is no longer asked for, which says little of the entity.
    """
    scope, last = setting.scope, min(pattern.counts)
    if not 1 < last <= scope.window_buckets or len(pattern.counts) < MIN_BEFORE:
        return None
    evidence, since = 0.0, (1 << last) - 1
    for companion in own[:_COMPANIONS]:
        alone = (companion.buckets & since).bit_count()
        together = (companion.buckets & pattern.buckets).bit_count()
        earlier = len(companion.counts) - alone
        missed = earlier - together
        if alone < 2 or 2 * together < len(pattern.counts) + missed:
            continue
        chances = ((missed + run + 0.5) / (earlier + run + 1) for run in range(alone))
        closeness = together / (len(pattern.counts) + missed)
        evidence = max(evidence, -sum(map(math.log, chances)) * closeness**2)
    score = setting.strength(evidence) * (0.2 if pattern.failing else 1)
    if not score:
        return None
    history = max(pattern.counts) + 1
    return Change(
        Kind.GONE_PATTERN,
        Symptom.ODD,
        pattern.entity,
        pattern.source,
        f"{_noun(pattern)} stopped after {counted(pattern.events, 'time')}, while others go on",
        score,
        scope.grid.start_of(last - 1),
        topic=f"gone {pattern.words}",
        positions=[pattern.newest[0]],
        details=_chart(pattern.counts, last - 1, history, scope),
    )


def _silence(own: list[Pattern], setting: _Setting) -> Change | None:
    scope, spans = setting.scope, setting.spans
    if any(pattern.buckets & 1 for pattern in own):
        return None
    counts: Counter[int] = Counter()
    for pattern in own:
        counts.update(pattern.counts)
    buckets = sorted(counts)
    last = buckets[0]
    if len(buckets) <= MIN_BEFORE or not 0 < last < 2 * scope.window_buckets:
        return None
    gaps = [older - newer for newer, older in pairwise(buckets)]
    if last < 2 * max(gaps) or last * scope.grid.width < _SHORTEST_SILENCE:
        return None
    newest = max(own, key=lambda pattern: (-min(pattern.counts), pattern.newest[0]))
    # If nothing at all comes from its source, the source may only be behind.
    alone = spans[newest.source].newest < last / 2
    evidence = min(last / max(gaps), 6) * math.log(len(buckets))
    return Change(
        Kind.SILENCE,
        Symptom.FAILING if alone else Symptom.ODD,
        newest.entity,
        newest.source,
        f"silent after {counted(counts.total(), 'event')}"
        + ("" if alone else f", like all of {safe(newest.source)}"),
        setting.strength(evidence) * (1 if alone else 0.4),
        scope.grid.start_of(last - 1),
        topic="silence",
        positions=[newest.newest[0]],
        details=_chart(counts, last - 1, buckets[-1] + 1, scope),
    )


def _noun(pattern: Pattern) -> str:
    return f"line ({safe(pattern.outcome)})" if pattern.outcome else "line"


def _chart(counts: dict[int, int], onset: int, history: int, scope: Scope) -> dict[str, Any]:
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
