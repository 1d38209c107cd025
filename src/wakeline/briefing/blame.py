"""A rare event matters as far as it came shortly before trouble, and is tied to it."""

import re
from collections import defaultdict
from functools import lru_cache

from wakeline.briefing import rare, vocabulary
from wakeline.briefing.change import Change, Kind, Symptom
from wakeline.briefing.scope import Scope
from wakeline.briefing.survey import Survey
from wakeline.briefing.suspects import Focus, Suspect, by_score
from wakeline.model.durations import Micros

_NAMED = 2.0  # the trouble itself names the event's entity, version or tenant
_WENT_WRONG = 1.5
_UNTIED = 0.8
_TOO_LATE = 0.2
_TOKEN = re.compile(r"(?<![\w.-])\w++(?:[.-]\w++)*+(?!=|\":)")
# `v2.4.1`, `tax_rate` or a commit; not a plain word, a number or a date.
_NAME_OF_A_THING = re.compile(
    r"(?!\d{4}-\d\d-|\d\d\w\d\d$)(?=.{5})(?=.*[A-Za-z]|.*\..*\.).*[\d_.-]"
)
_CHARACTERS = 400


def add_rare_events(suspects: dict[str, Suspect], survey: Survey, focus: Focus) -> None:
    weights = _weights(
        [one for one in by_score(suspects.values()) if one.stands_out], survey, focus
    )
    best = max(weights.values(), default=0)
    by_entity: dict[str, list[Change]] = defaultdict(list)
    for event in sorted(weights, key=lambda event: (-weights[event], -event.onset)):
        by_entity[event.entity].append(event)
    for entity, events in by_entity.items():
        first, weight = events[0], weights[events[0]]
        # One incident has one start, so the likeliest event makes the others less likely.
        gain = weight * weight / best
        suspect = suspects.setdefault(entity, Suspect(entity))
        telling = [event for event in events[:2] if weights[event] >= weight / 3]
        if first.score > rare.ODDITY and gain >= suspect.score / 2:
            suspect.changes[:0] = telling[:1]
            suspect.changes[3:3] = telling[1:]
        elif first.score == rare.CHANGE or gain >= suspect.score / 4:
            suspect.changes[3:3] = telling
        suspect.score += gain


def _weights(troubled: list[Suspect], survey: Survey, focus: Focus) -> dict[Change, float]:
    own = {suspect.entity: suspect for suspect in troubled}
    onset, stakes = focus.fired_at, 1.0
    if troubled:
        onset, stakes = min(onset, _onset(troubled[0])), max(1, troubled[0].score)
    values, words = _clues(troubled[:3], focus)
    depended_on = {name for key in (*focus.keys, *own) for name in survey.calls.below(key)}
    weights = {}
    for event in survey.rare_events:
        if not (example := event.example) or example.position in focus.fired:
            continue
        entity, labels = event.entity, {example.key, *example.labels.values()}
        named = entity in words and entity not in own and entity not in focus.keys
        if named or labels & values or _names_in(example.text) & (words | values):
            tie = _NAMED * stakes
        elif entity in own:
            tie = own[entity].score
        elif focus.keys & labels:
            tie = stakes if troubled or focus.fired or event.score == rare.CHANGE else 0
        elif event.score == rare.CHANGE:
            tie = stakes if entity in depended_on else _UNTIED
        else:
            tie = _UNTIED if focus.fired and event.score == rare.NEWS else 0
        if tie:
            start = _onset(own[entity]) if entity in own else onset
            tie *= _WENT_WRONG if vocabulary.tells_of_failure(example.text) else 1
            weights[event] = event.score * tie * _timing(event.onset, start, survey.scope)
    return weights


def _onset(suspect: Suspect) -> Micros:
    return suspect.changes[0].onset


def _timing(time: Micros, onset: Micros, scope: Scope) -> float:
    """1 just before the onset, a half at a third of a window before it, and little after it."""
    if time > onset + scope.grid.width:
        return _TOO_LATE
    return 1 / (1 + 3 * max(0, onset - time) / (scope.at - scope.since))


def _clues(troubled: list[Suspect], focus: Focus) -> tuple[set[str], set[str]]:
    """The label values that the trouble carries, and the words of its error lines."""
    values, words = set(focus.values), set(_words_in(focus.text))
    for change in (change for suspect in troubled for change in suspect.changes):
        if change.kind is Kind.LABEL:
            values.add(change.topic)
        elif change.symptom is Symptom.FAILING and change.kind is not Kind.SHIFT and change.example:
            words |= _words_in(change.example.text) - set(change.example.labels.values())
    return values - focus.keys, words - focus.keys


@lru_cache(maxsize=1024)
def _words_in(text: str) -> frozenset[str]:
    """Without the names of fields, which unrelated lines share."""
    return frozenset(_TOKEN.findall(text, 0, _CHARACTERS))


@lru_cache(maxsize=1024)
def _names_in(text: str) -> frozenset[str]:
    return frozenset(filter(_NAME_OF_A_THING.match, _words_in(text)))
