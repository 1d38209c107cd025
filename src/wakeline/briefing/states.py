"""Fields that left their usual value: a target went down, a replica took over, a version moved."""

from collections import Counter
from itertools import groupby

from wakeline.briefing import rare, vocabulary
from wakeline.briefing.change import Change, Kind, Symptom
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.frequency import FEW
from wakeline.briefing.scope import BUSY, Scope, Surveyed
from wakeline.briefing.steps import MIN_BEFORE
from wakeline.briefing.wording import pair, safe, safe_value
from wakeline.model.filters import equal_to
from wakeline.model.values import counted
from wakeline.store.events.fragments import Marking
from wakeline.store.events.states import Held
from wakeline.store.events.store import EventStore

_SMALL = 5_000  # events; in a larger source only fields with a telling name are followed
_MAX_FIELDS = 8
_USUAL = 0.9  # the share of the earlier events that makes a value the usual one
_BROKE, _MOVED, _RECOVERED = 1.5, 0.6, 0.2
_PARTLY, _ONCE = 0.7, 0.4


def find_state_changes(store: EventStore, scope: Scope, deadline: Deadline) -> list[Change]:
    """A change of health is a symptom. One of a version or a setting is a rare event."""
    fields = [
        (scope.selection(name), names)
        for name, source in sorted(scope.sources.items())
        if source.in_window and MIN_BEFORE < source.events <= BUSY and (names := _fields(source))
    ]
    if not fields or not scope.has_history:
        return []
    held = store.states.of(fields, scope.since, MIN_BEFORE + 1, deadline.left())
    # A value that comes and goes in other entities is part of life.
    passing = Counter(
        (one.source, one.field, one.value) for one in held if one.before and one.events < FEW
    )
    changes = []
    for _, group in groupby(held, key=lambda one: one[:3]):
        usual, *others = sorted(group, key=lambda one: (-one.before, one.first_time))
        earlier = sum(one.before for one in others)
        if usual.events < MIN_BEFORE or usual.before < _USUAL * (usual.before + earlier):
            continue
        for new in others:
            if change := _change(usual, new, scope):
                if change.kind is Kind.STATE:
                    change.score /= 1 + passing[new.source, new.field, new.value]
                changes.append(change)
    return changes


def told_once(states: list[Change], patterns: list[Change], scope: Scope) -> list[Change]:
    """A new state also makes a new line and ends an old one. Whichever says more is kept."""
    failing = {(one.source, one.entity) for one in patterns if one.symptom is Symptom.FAILING}
    states = [
        one
        for one in states
        if one.kind is Kind.STATE and not (one.marking and (one.source, one.entity) in failing)
    ]
    by_entity = {(one.source, one.entity): one for one in states}
    others = []
    for pattern in patterns:
        state = by_entity.get((pattern.source, pattern.entity))
        if state and pattern.positions[:1] == state.positions:
            if Symptom.FAILING in (state.symptom, pattern.symptom):
                state.score = max(state.score, pattern.score)
        elif not (
            state
            and pattern.kind is Kind.GONE_PATTERN
            and abs(pattern.onset - state.onset) <= 2 * scope.grid.width
        ):
            others.append(pattern)
    return states + others


def _fields(source: Surveyed) -> list[str]:
    undeclared = [name for name, v in source.affordable.items() if isinstance(v, str | bool)]
    telling = [
        name
        for name in (*source.labels, *undeclared)
        if vocabulary.is_setting(name) or (vocabulary.is_state(name) and not source.is_metrics)
    ]
    others = source.labels if source.events <= _SMALL and not source.is_metrics else ()
    return [
        name
        for name in dict.fromkeys((*telling, *others))
        if name != source.key_label
        and (name not in source.coded or vocabulary.is_setting(name))
        and not vocabulary.is_severity(name)
        and not vocabulary.is_incidental(name)
    ][:_MAX_FIELDS]


def _change(usual: Held, new: Held, scope: Scope) -> Change | None:
    if new.entered is None or new.position is None:
        return None
    if scope.grid.bucket(usual.first_time) - scope.grid.bucket(new.entered) < MIN_BEFORE:
        return None
    field, events, replaced = new.field, new.events - new.before, usual.last_time < new.entered
    was, now = safe_value(field, usual.value), safe_value(field, new.value)
    summary = f"{safe(field)} changed from {was} to {now}"
    if not replaced:
        summary = f"{pair(field, new.value)} appeared beside {was}"
    kind, symptom = Kind.STATE, Symptom.ODD
    bad, was_bad = (vocabulary.is_bad_state(field, one.value) for one in (new, usual))
    rolled_out = vocabulary.is_version(field) and (replaced or not new.before)
    if rolled_out or (vocabulary.is_setting(field) and replaced and events > 1):
        kind, symptom, score = Kind.RARE_EVENT, Symptom.NONE, rare.CHANGE
    elif new.value.isdigit():
        return None  # a request's status code is not the state of its service
    elif bad and not was_bad:
        symptom, score = Symptom.FAILING, _BROKE
        if not replaced:
            score *= _PARTLY * (1 if events >= FEW else _ONCE)
            summary += f" on {counted(events, 'event')}"
    elif replaced and vocabulary.is_state(field):
        score = _RECOVERED if was_bad and not bad else _MOVED
    elif replaced and events >= FEW and not new.before:
        kind, symptom, score = Kind.RARE_EVENT, Symptom.NONE, rare.NEWS
    else:
        return None
    change = Change(
        kind,
        symptom,
        new.key,
        new.source,
        summary,
        score,
        new.entered,
        topic=f"{field} {new.value}",
        positions=[new.position],
        details={"field": safe(field), "was": was, "value": now},
    )
    if kind is Kind.STATE and not replaced:
        filters = equal_to({field: new.value})
        change.marking = Marking((new.source,), scope.at - new.entered + 1, filters)
        gap = (usual.last_time - usual.first_time) // usual.events
        if usual.last_time - new.last_time > max(scope.grid.width, 2 * gap):
            change.until, change.score = new.last_time, score * _ONCE
    return change
