"""Patterns that are new, surging or gone, and entities that fell silent.

Log lines come in bursts, so the evidence rests on the buckets that hold a pattern more than on the
number of lines.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import accumulate

from wakeline.briefing.change import Change, Kind, Symptom
from wakeline.briefing.counts import Setting, Span, chart, setting_of
from wakeline.briefing.lulls import drop, silence
from wakeline.briefing.patterns import Pattern
from wakeline.briefing.scope import Scope
from wakeline.briefing.steps import MIN_BEFORE
from wakeline.briefing.wording import figure, safe
from wakeline.model.durations import MINUTE
from wakeline.model.values import counted
from wakeline.store.events.fragments import Marking

FEW = 3  # a pattern with fewer events is a rare event, not a trend
_SURGE = 3
_REMINDERS = 10  # an alert and its reminders are no trend
_SOURCE_MAY_BE_NEW = 0.5
_COMPANIONS = 20


def find_frequency_changes(patterns: list[Pattern], scope: Scope) -> Iterator[Change]:
    by_entity: dict[str, list[Pattern]] = defaultdict(list)
    for pattern in patterns:
        by_entity[pattern.entity].append(pattern)
    setting = setting_of(patterns, scope)
    logs = {name for name, source in scope.sources.items() if not source.is_metrics}
    for own in by_entity.values():
        own.sort(key=lambda pattern: (-pattern.events, pattern.first_position))
        if silent := silence(own, setting):
            yield silent
        else:
            sources = sorted(logs & {pattern.source for pattern in own})
            in_each = ([one for one in own if one.source == source] for source in sources)
            yield from filter(None, (drop(part, setting) for part in in_each))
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


def _rise(pattern: Pattern, own: list[Pattern], setting: Setting) -> Change | None:
    scope, span = setting.scope, setting.spans[pattern.source]
    oldest = pattern.buckets.bit_length() - 1
    in_window = oldest < scope.window_buckets
    # An alert can come long after the errors began.
    lingers = (
        pattern.failing and 2 * oldest < span.length and min(pattern.counts) < scope.window_buckets
    )
    if (in_window or lingers) and span.length - oldest > MIN_BEFORE:
        return _new(pattern, own, span, setting)
    # A source that gets only errors is empty until there is trouble.
    history = scope.grid.bucket(scope.oldest) + 1
    if pattern.failing and span.length <= scope.window_buckets < history - MIN_BEFORE:
        change = _surge(pattern, setting)
        return change or _first_of_its_source(pattern, own, span._replace(length=history), setting)
    return _surge(pattern, setting)


def _first_of_its_source(
    pattern: Pattern, own: list[Pattern], span: Span, setting: Setting
) -> Change | None:
    change = _new(pattern, own, span, setting) if pattern.events > _REMINDERS else None
    if change:
        change.summary = (
            f"{_noun(pattern)} seen {pattern.events:,} times, in a source with nothing earlier"
        )
        change.score *= _SOURCE_MAY_BE_NEW
    return change


def _new(pattern: Pattern, own: list[Pattern], span: Span, setting: Setting) -> Change | None:
    scope, onset = setting.scope, max(pattern.counts)
    bursts = sum(1 + math.log(count) for count in pattern.counts.values())
    evidence = bursts * math.log(span.length / (onset + 1))
    known = any(other.buckets >> onset + 2 for other in own)
    score = setting.strength(evidence) * (1 if pattern.failing else 0.6 if known else 0.25)
    if not score:
        return None
    summary = f"new {_noun(pattern)}, {counted(pattern.events, 'time')} and none before"
    return _risen(Kind.NEW_PATTERN, pattern, summary, min(score, 2), onset, span, scope)


def _surge(pattern: Pattern, setting: Setting) -> Change | None:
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
    kind: Kind, pattern: Pattern, summary: str, score: float, onset: int, span: Span, scope: Scope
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
        chart=partial(chart, pattern.counts, onset, span.length, scope),
    )
    if pattern.shapes and (pattern.failing or kind is Kind.SURGE):
        change.marking = Marking((pattern.source,), scope.at - time + 1, shapes=pattern.shapes)
    return change


def _gone(pattern: Pattern, own: list[Pattern], setting: Setting) -> Change | None:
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
        f"{_noun(pattern)} is gone while related lines go on, "
        f"after {counted(pattern.events, 'time')}",
        score,
        scope.grid.start_of(last - 1),
        topic=f"gone {pattern.words}",
        positions=[pattern.newest[0]],
        chart=partial(chart, pattern.counts, last - 1, history, scope),
    )


def _noun(pattern: Pattern) -> str:
    return f"line ({safe(pattern.outcome)})" if pattern.outcome else "line"
