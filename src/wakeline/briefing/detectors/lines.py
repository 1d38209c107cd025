"""Ordinary lines that are new, surging or gone.

Log lines come in bursts, so the evidence rests on the buckets that hold a pattern more than on the
number of lines.
"""

import math
from collections.abc import Iterator
from functools import partial

from wakeline.briefing.detectors.counts import (
    FEW,
    Setting,
    by_entity,
    chart,
    setting_of,
    surge,
    surge_text,
)
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.patterns import Pattern
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.reading.scope import MIN_BEFORE
from wakeline.briefing.reading.severity import Severity
from wakeline.briefing.wording import safe
from wakeline.model.values import counted
from wakeline.store.events.fragments import RARE, Marking

_NEW, _SURGING = 0.3, 0.3  # against an error, which is about 1
_COMPANIONS = 20
_NEVER_RARE = 3 * RARE  # events a bucket; a line with fewer may at times be counted in a crowd


def detect(readings: Readings) -> Iterator[Evidence]:
    setting, sources = setting_of(readings.patterns, readings.scope), readings.scope.sources
    lines = [
        one
        for one in readings.patterns
        if not one.is_reading and not sources[one.source].holds_alerts
        if not sources[one.source].variety.has_crowds or one.events > _NEVER_RARE * len(one.counts)
    ]
    for own in by_entity(lines).values():
        for pattern in own:
            if pattern.events >= FEW and pattern.severity <= Severity.WARNING:
                is_plain = pattern.severity is Severity.PLAIN
                risen = is_plain and (_new(pattern, own, setting) or _surge(pattern, setting))
                if found := risen or _gone(pattern, own, setting):
                    yield found


def _new(pattern: Pattern, own: list[Pattern], setting: Setting) -> Evidence | None:
    """All that a newcomer writes is new, and a line that came and went explains nothing."""
    scope, span, onset = setting.scope, setting.spans[pattern.source], max(pattern.counts)
    if onset >= scope.window_buckets or _has_ended(pattern, onset, setting):
        return None
    known = 0
    for other in own:
        known |= other.buckets >> onset + 1 if other.source == pattern.source else 0
    if known.bit_count() < MIN_BEFORE:
        return None
    evidence = len(pattern.counts) * math.log(span.length / (onset + 1)) + math.log(pattern.events)
    return Evidence(
        Kind.NEW_PATTERN,
        Role.ODD,
        pattern.entity,
        pattern.source,
        f"new {_noun(pattern)}, {counted(pattern.events, 'time')} and none before",
        _NEW * setting.strength(evidence),
        pattern.first_time,
        title="a new line",
        topic=f"new {pattern.words}",
        positions=[pattern.first_position, pattern.newest[0]],
        chart=partial(chart, pattern.counts, onset, span.length, scope),
    )


def _surge(pattern: Pattern, setting: Setting) -> Evidence | None:
    scope, span = setting.scope, setting.spans[pattern.source]
    if not (found := surge(pattern.counts, span.length, setting)):
        return None
    rise, growth, strength = found
    if _has_ended(pattern, rise.onset, setting):
        return None
    onset = pattern.times[rise.onset]
    return Evidence(
        Kind.SURGE,
        Role.BUSY,
        pattern.entity,
        pattern.source,
        f"{_noun(pattern)} surged {surge_text(rise, growth, scope)}",
        _SURGING * strength,
        onset,
        title="a surge",
        topic=f"surge {pattern.words}",
        positions=pattern.newest[:1],
        marking=Marking((pattern.source,), scope.at - onset + 1, shapes=pattern.shapes),
        chart=partial(chart, pattern.counts, rise.onset, span.length, scope),
    )


def _has_ended(pattern: Pattern, onset: int, setting: Setting) -> bool:
    latest, active = min(pattern.counts), sum(bucket <= onset for bucket in pattern.counts)
    return latest - setting.spans[pattern.source].newest > 3 * (onset - latest + 1) / active


def _gone(pattern: Pattern, own: list[Pattern], setting: Setting) -> Evidence | None:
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
        later = sum(count for bucket, count in companion.counts.items() if bucket < last)
        goes_on = min(1.0, 2 * (later / alone) / ((companion.events - later) / earlier))
        evidence = max(evidence, -sum(map(math.log, chances)) * (closeness * goes_on) ** 2)
    score = setting.strength(evidence)
    if not score:
        return None
    history = max(pattern.counts) + 1
    return Evidence(
        Kind.GONE_PATTERN,
        Role.ODD,
        pattern.entity,
        pattern.source,
        f"{_noun(pattern)} is gone while related lines go on, "
        f"after {counted(pattern.events, 'time')}",
        score,
        scope.grid.start_of(last - 1),
        title="a line is gone",
        topic=f"gone {pattern.words}",
        positions=[pattern.newest[0]],
        chart=partial(chart, pattern.counts, last - 1, history, scope),
    )


def _noun(pattern: Pattern) -> str:
    return f"line ({safe(pattern.outcome)})" if pattern.outcome else "line"
