"""Events that may have set an incident off: a deploy, a flag, a changed row, a lone failure."""

from collections import Counter
from collections.abc import Set

from wakeline.briefing import vocabulary
from wakeline.briefing.change import Change, Kind, Symptom
from wakeline.briefing.frequency import FEW
from wakeline.briefing.patterns import Pattern
from wakeline.briefing.scope import Scope
from wakeline.briefing.steps import MIN_BEFORE
from wakeline.briefing.vocabulary import Tone
from wakeline.model.durations import Micros
from wakeline.model.events import Position

# These scores say only what kind of event it is; ranking weighs when and where it happened.
CHANGE, NEWS, ODDITY = 1.0, 0.6, 0.3
_NAMES = {CHANGE: "change", NEWS: "rare event", ODDITY: "one-off line"}

# A source, or a type of event in it, with no more events than this is one in which each is news.
_QUIET = 30
_OFTEN = 10
_MAX_EVENTS = 100


def find_rare_events(patterns: list[Pattern], scope: Scope, told: Set[Position]) -> list[Change]:
    """Their times are those of their buckets, until the events themselves have been fetched.

    `told` are the events that already stand for another change.
    """
    of_its_type: Counter[tuple[str, str]] = Counter()
    in_any_entity: Counter[tuple[str, str]] = Counter()
    for pattern in patterns:
        of_its_type[pattern.source, pattern.event_type] += pattern.events
        in_any_entity[pattern.source, pattern.words] += pattern.events
    scores = {}
    for pattern in patterns:
        if pattern.tone is Tone.CHANGE and _is_a_change(pattern):
            scores[pattern] = CHANGE
        elif pattern.first_position in told:
            continue
        elif pattern.events <= FEW and in_any_entity[pattern.source, pattern.words] <= _OFTEN:
            quiet = of_its_type[pattern.source, pattern.event_type] <= _QUIET
            scores[pattern] = NEWS if quiet else ODDITY
    # Where one-off lines are many, none of them is rare.
    oddities = Counter((one.source, one.failing) for one in scores if scores[one] == ODDITY)
    found = [
        Change(
            Kind.RARE_EVENT,
            Symptom.NONE,
            pattern.entity,
            pattern.source,
            _NAMES[score],
            score,
            time,
            positions=[position],
        )
        for pattern, score in scores.items()
        if (score > ODDITY or oddities[pattern.source, pattern.failing] <= _OFTEN)
        and not scope.sources[pattern.source].is_metrics
        and (time := scope.grid.start_of(min(pattern.counts) - 1)) > _since(score, scope)
        for position in dict.fromkeys([*pattern.newest, pattern.first_position])
    ]
    return sorted(found, key=lambda c: (-c.score, -c.onset, -c.positions[0]))[:_MAX_EVENTS]


def is_timely(event: Change, scope: Scope) -> bool:
    return event.onset > _since(event.score, scope)


def _is_a_change(pattern: Pattern) -> bool:
    """A log line that speaks of deploys all day is not one."""
    if any(map(vocabulary.tells_of_change, (pattern.source, pattern.event_type))):
        return len(pattern.counts) <= _OFTEN
    return len(pattern.counts) <= MIN_BEFORE and pattern.events <= _OFTEN


def _since(score: float, scope: Scope) -> Micros:
    """A deploy can take a while to bite, so those of the window before count too."""
    return 2 * scope.since - scope.at if score == CHANGE else scope.since
