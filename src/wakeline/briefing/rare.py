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
from wakeline.model.durations import Micros

# A source, or a type of event in it, with no more events than this is one in which each is news.
_QUIET = 30
_MAX_EVENTS = 100
_MANY_LONE_FAILURES = 10
CHANGE, NEWS, LONE_FAILURE = 1.0, 0.6, 0.3


def find_rare_events(patterns: list[Pattern], scope: Scope) -> list[Change]:
    """Scores say only what kind of event it is; ranking weighs when and where it happened."""
    kinds: Counter[tuple[str, str]] = Counter()
    for pattern in patterns:
        kinds[pattern.source, pattern.event_type] += pattern.events
    found = [
        change
        for pattern in patterns
        if (pattern.tone is Tone.CHANGE or len(pattern.counts) <= MIN_BEFORE)
        and not scope.sources[pattern.source].is_metrics
        for change in _rare(pattern, kinds[pattern.source, pattern.event_type] <= _QUIET, scope)
    ]
    # Where one-off failures are many, none of them is rare.
    lone = Counter(change.source for change in found if change.score == LONE_FAILURE)
    found = [c for c in found if c.score > LONE_FAILURE or lone[c.source] <= _MANY_LONE_FAILURES]
    return sorted(found, key=lambda c: (-c.score, -c.onset, c.positions))[:_MAX_EVENTS]


def _rare(pattern: Pattern, quiet: bool, scope: Scope) -> Iterator[Change]:
    buckets = sorted(pattern.counts)
    routine = len(buckets) > MIN_BEFORE
    declared = any(map(vocabulary.tells_of_change, (pattern.source, pattern.event_type)))
    if pattern.tone is Tone.CHANGE and (not routine or (declared and len(buckets) < 10)):
        score, summary = CHANGE, "change"
    elif quiet and not routine:
        score, summary = NEWS, "rare event"
    elif pattern.failing and pattern.events < FEW:
        score, summary = LONE_FAILURE, "rare failure"
    else:
        return
    if scope.grid.start_of(buckets[0] - 1) > _since(score, scope):
        few = [pattern.first_position] if pattern.events <= FEW else []
        for position in dict.fromkeys([*pattern.newest, *few]):
            # The event's own time replaces this one once it has been fetched.
            time = scope.grid.start_of(buckets[0])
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


def is_timely(event: Change, scope: Scope) -> bool:
    return event.onset > _since(event.score, scope)


def _since(score: float, scope: Scope) -> Micros:
    """A deploy can take a while to bite, so those of the window before count too."""
    return 2 * scope.since - scope.at if score == CHANGE else scope.since
