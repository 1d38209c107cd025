"""Events that may have set an incident off: a deploy, a flag, a changed row, a lone failure."""

from collections import Counter
from collections.abc import Iterator

from wakeline.briefing import vocabulary
from wakeline.briefing.change import Change, Kind, Symptom
from wakeline.briefing.frequency import FEW
from wakeline.briefing.patterns import Pattern
from wakeline.briefing.scope import Scope
from wakeline.briefing.steps import MIN_BEFORE
from wakeline.briefing.vocabulary import Tone

# A source, or a type of event in it, with no more events than this is one in which each is news.
_QUIET = 30
_MAX_EVENTS = 100
CHANGE, NEWS, LONE_FAILURE = 1.0, 0.6, 0.3


def find_rare_events(patterns: list[Pattern], scope: Scope) -> list[Change]:
    """Scores say only what kind of event it is; ranking weighs when and where it happened."""
    kinds: Counter[tuple[str, str]] = Counter()
    for pattern in patterns:
        kinds[pattern.source, pattern.event_type] += pattern.events
    found = [
        change
        for pattern in patterns
        if not scope.sources[pattern.source].is_metrics
        for change in _rare(pattern, kinds[pattern.source, pattern.event_type] <= _QUIET, scope)
    ]
    return sorted(found, key=lambda c: (-c.score, -c.onset, c.positions))[:_MAX_EVENTS]


def _rare(pattern: Pattern, quiet: bool, scope: Scope) -> Iterator[Change]:
    buckets = sorted(pattern.counts)
    routine = len(buckets) > MIN_BEFORE
    declared = any(map(vocabulary.tells_of_change, (pattern.source, pattern.event_type)))
    since = scope.since
    if pattern.tone is Tone.CHANGE and (not routine or (declared and len(buckets) < 10)):
        # A deploy can take a while to bite, so those of the window before count too.
        score, summary, since = CHANGE, "change", 2 * scope.since - scope.at
    elif quiet and not routine:
        score, summary = NEWS, "rare event"
    elif pattern.failing and pattern.events < FEW:
        score, summary = LONE_FAILURE, "rare failure"
    else:
        return
    events = {position: time for time, position in map(pattern.firsts.__getitem__, buckets[:3])}
    if pattern.events <= FEW:
        events.setdefault(pattern.last_position, pattern.firsts[buckets[0]][0])
    for position, time in events.items():
        if time > since:
            yield Change(
                Kind.RARE_EVENT,
                Symptom.NONE,
                pattern.entity,
                pattern.source,
                summary,
                score,
                time,
                positions=[position],
            )
