"""The survey's changes as a list of suspects, for the entity that fired."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from wakeline.briefing import rare
from wakeline.briefing.change import WEAKEST, Change, Kind, Symptom
from wakeline.briefing.origins import Weighed
from wakeline.briefing.survey import Survey
from wakeline.model.durations import Micros
from wakeline.model.events import Position

STANDS_OUT = 0.5
_WEAK_LEADS = 3
_MAX_SUSPECTS = 8
_MAX_CHANGES = 5
_OF_A_SORT = 2
_UNRELATED = 0.5
_SHARED_BY_MANY = 4
_TOKEN = re.compile(r"(?<![\w.-])\w++(?:[.-]\w++)*+(?!=|\":)")
_NAME_OF_A_THING = re.compile(r"(?!\d{4}-\d\d-)(?=.{5})(?=.*[A-Za-z]|.*\..*\.).*[\d_.-]")


@dataclass
class Suspect:
    entity: str
    score: float
    changes: list[Change] = field(default_factory=list)  # the most telling first
    follows: str | None = None
    followers: int = 0
    alike: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Focus:
    """The entity that the briefing is about."""

    keys: frozenset[str]
    fired_at: Micros
    fired: Collection[Position] = ()  # its own alarm is no explanation of itself
    values: frozenset[str] = frozenset()  # those that its firing events carry
    names: frozenset[str] = frozenset()  # those in its firing events' text
    labels: tuple[Change, ...] = ()


def rank(survey: Survey, focus: Focus) -> list[Suspect]:
    symptoms: dict[str, list[Weighed]] = defaultdict(list)
    for one in survey.symptoms:
        if len(one.alike) < _SHARED_BY_MANY or not _told(one, symptoms, focus):
            symptoms[one.change.entity].append(one)
    suspects = {entity: _suspect(entity, own) for entity, own in symptoms.items()}
    for suspect in suspects.values():
        suspect.score *= _relevance(suspect.entity, survey, focus)
    _add_labels(suspects, [*survey.labels, *focus.labels])
    _add_rare_events(suspects, survey, focus)
    ranked = sorted(suspects.values(), key=lambda suspect: (-suspect.score, suspect.entity))
    for suspect in ranked:
        del suspect.changes[_MAX_CHANGES:]
    clear = [suspect for suspect in ranked if suspect.score >= STANDS_OUT][:_MAX_SUSPECTS]
    # After a firing something is known to be wrong, so a weak lead is better than none.
    leads = [suspect for suspect in ranked[:_WEAK_LEADS] if suspect.score >= WEAKEST]
    return max(clear, leads, key=len) if focus.fired else clear


def _told(one: Weighed, symptoms: dict[str, list[Weighed]], focus: Focus) -> bool:
    """A change that many share is told once, and again only of the entity in focus."""
    return one.change.entity not in focus.keys and any(
        other.change.topic == one.change.topic
        for entity in one.alike
        for other in symptoms.get(entity, ())
    )


def _suspect(entity: str, symptoms: list[Weighed]) -> Suspect:
    """Each further sign counts half as much as the last, and a sign of the same sort still less."""
    seen: dict[object, int] = defaultdict(int)
    signs = []
    for one in symptoms:
        sort = one.change.kind, one.change.symptom
        signs.append((one.weight * 0.5 ** seen[sort], seen[sort], one.change))
        seen[sort] += 1
    signs.sort(key=lambda sign: -sign[0])
    top = symptoms[0]
    # Strain says why an entity is slow, so even a slight one is worth its line.
    telling = [
        change
        for _, repeat, change in signs
        if repeat < _OF_A_SORT
        and (change.score >= top.change.score / 4 or change.symptom is Symptom.STRAINED)
    ]
    return Suspect(
        entity,
        sum(weight * 0.5**place for place, (weight, *_) in enumerate(signs)),
        telling,
        follows=top.follows,
        followers=len(top.followers),
        alike=top.alike,
    )


def _relevance(entity: str, survey: Survey, focus: Focus) -> float:
    """An entity that the one in focus is known not to depend on is a less likely cause."""
    calls = survey.calls
    callers = [key for key in focus.keys if calls.below(key)]
    if not callers or entity in focus.keys or entity not in calls.entities:
        return 1
    return 1 if any(entity in calls.below(key) for key in callers) else _UNRELATED


def _add_labels(suspects: dict[str, Suspect], labels: list[Change]) -> None:
    told = set()
    for label in labels:
        if (label.entity, label.topic) not in told:
            suspect = suspects.setdefault(label.entity, Suspect(label.entity, 0))
            earlier = sum(change.kind is Kind.LABEL for change in suspect.changes)
            suspect.changes.insert(1 + earlier, label)
            suspect.score = max(suspect.score, STANDS_OUT)
            told.add((label.entity, label.topic))


def _add_rare_events(suspects: dict[str, Suspect], survey: Survey, focus: Focus) -> None:
    """A rare event matters as far as it came shortly before trouble, and is tied to it."""
    troubled = sorted(
        (suspect for suspect in suspects.values() if suspect.score >= STANDS_OUT),
        key=lambda suspect: (-suspect.score, suspect.entity),
    )
    onsets = {suspect.entity: suspect.changes[0].onset for suspect in troubled}
    scores = {suspect.entity: suspect.score for suspect in troubled}
    onset, stakes = focus.fired_at, 1.0
    if troubled:
        onset, stakes = min(onset, troubled[0].changes[0].onset), max(1, troubled[0].score)
    clues = (focus.values | focus.names | _clues(troubled[:3])) - focus.keys
    gains: dict[str, list[tuple[float, Change]]] = defaultdict(list)
    for event in survey.rare_events:
        if event.positions[0] in focus.fired:
            continue
        entity = event.entity
        timing = _timing(event.onset, onsets.get(entity, onset), survey)
        marks = _marks(event)
        if event.score > rare.LONE_FAILURE and clues & marks:
            gain = 1.5 * stakes
        elif entity in onsets:
            gain = scores[entity]
        elif focus.keys & marks:
            gain = stakes
        elif event.score == rare.CHANGE:
            near = any(entity in survey.calls.below(key) for key in (*focus.keys, *onsets))
            gain = stakes if near else 0.8
        else:
            gain = 1.0 if focus.fired else 0
        gains[entity].append((event.score * timing * gain, event))
    for entity, events in gains.items():
        events.sort(key=lambda pair: (-pair[0], -pair[1].onset))
        gain = events[0][0]
        suspect = suspects.setdefault(entity, Suspect(entity, 0))
        telling = [event for weight, event in events[:2] if weight >= gain / 2]
        if events[0][1].score > rare.LONE_FAILURE and gain >= suspect.score / 2:
            suspect.changes[:0] = telling[:1]
            suspect.changes[3:3] = telling[1:]
        elif gain >= suspect.score / 5:
            suspect.changes += telling
        suspect.score += gain


def _timing(time: Micros, onset: Micros, survey: Survey) -> float:
    """1 just before the onset, a half at a third of a window before it, and little after it."""
    scope = survey.scope
    if time > onset + scope.grid.width:
        return 0.2
    return 1 / (1 + 3 * max(0, onset - time) / (scope.at - scope.since))


def _clues(troubled: list[Suspect]) -> set[str]:
    """The values and names that the trouble carries: a tenant, a version, a column."""
    clues = set()
    for change in (change for suspect in troubled for change in suspect.changes):
        if change.kind is Kind.LABEL:
            clues.add(change.topic)
        elif change.kind in (Kind.NEW_PATTERN, Kind.SURGE) and change.example:
            own = change.example.labels.values()
            clues |= names_in(change.example.text).difference(own)
    return clues


def _marks(event: Change) -> set[str]:
    if not (example := event.example):
        return set()
    return {example.key, *example.labels.values(), *names_in(example.text)}


def names_in(text: str) -> set[str]:
    """Words that name one thing, such as `v2.4.1`, `tax_rate` or a commit; not a field's name."""
    return set(filter(_NAME_OF_A_THING.match, _TOKEN.findall(text, 0, 400)))
