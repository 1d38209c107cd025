"""Fields that left their usual value: a target went down, a replica took over, a version moved."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import groupby, pairwise

from wakeline.briefing import vocabulary
from wakeline.briefing.detectors.changes import PRIORS
from wakeline.briefing.detectors.counts import FEW
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.reading.scope import MIN_BEFORE, ScannedSource
from wakeline.briefing.wording import pair, safe, safe_value
from wakeline.model.events import Position
from wakeline.model.filters import equal_to, one_of
from wakeline.model.paths import leaves
from wakeline.model.selection import Selection
from wakeline.model.values import as_text, counted
from wakeline.services.fields import payload_of
from wakeline.store.events.fragments import Marking
from wakeline.store.events.states import HeldValue

_SMALL = 5_000  # events; in a larger source only fields with a telling name are followed
_MAX_FIELDS = 8
_MANY = 10  # errors, whose newest may show what only a few instances run
_USUAL = 0.9  # the share of the earlier events that makes a value the usual one
_BROKE, _MOVED, _RECOVERED = 1.5, 0.6, 0.2
_SIDE_BY_SIDE = 10  # times the gap between events, by which a new version must come later
_PARTLY, _ONCE = 0.7, 0.4


def detect(readings: Readings) -> list[Evidence]:
    """A change of health is a symptom. One of a version or a setting is a deploy."""
    scope = readings.scope
    fields = [
        (selection, names)
        for _, source in sorted(scope.sources.items())
        if scope.has_history and source.in_window and source.events > MIN_BEFORE
        if (names := _fields(source)) and (selection := _selection(source, names, readings))
    ]
    held = readings.states(fields) if fields else []
    # A value that comes and goes in other entities is part of life.
    passing = Counter(
        (one.source, one.field, one.value) for one in held if one.before and one.events < FEW
    )
    changes = []
    for _, group in groupby(held, key=lambda one: one[:3]):
        values = sorted(group, key=lambda one: (-one.before, one.first_time))
        if vocabulary.is_version(values[0].field):
            # Each version follows the one before it, however briefly that ran.
            values.sort(key=lambda one: one.first_time)
            changes += [_deploy(*two, readings) for two in _successions(values)]
            continue
        usual, *others = values
        earlier = sum(one.before for one in others)
        if usual.events < MIN_BEFORE or usual.before < _USUAL * (usual.before + earlier):
            continue
        for new in others:
            if change := _change(usual, new, readings):
                if change.kind is Kind.STATE:
                    change.score /= 1 + passing[new.source, new.field, new.value]
                changes.append(change)
    return changes


def _selection(source: ScannedSource, fields: list[str], readings: Readings) -> Selection | None:
    """Of a large source whose rollup lacks a field, only the entities whose first and newest events
    of some kind differ."""
    selection = readings.scope.selection(source.name)
    if not source.is_large or readings.is_rolled_up(selection, fields):
        return selection
    own = [one for one in readings.patterns if one.source == source.name]
    positions: dict[str, list[Position]] = defaultdict(list)
    for pattern in sorted(own, key=lambda one: -one.events):
        if not positions[pattern.entity] or (pattern.severity and pattern.events > _MANY):
            first = [] if positions[pattern.entity] else [pattern.first_position]
            positions[pattern.entity] += [*first, pattern.newest[0]]
    in_payload = any(name in source.undeclared for name in fields)
    wanted = [position for some in positions.values() for position in some]
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for event in readings.events(wanted, payloads=in_payload).values():
        values = dict(leaves(payload_of(event))) | event.labels
        for name in values.keys() & set(fields):
            seen[event.key, name].add(as_text(values[name]))
    keys = sorted({key for (key, _), values in seen.items() if len(values) > 1})
    scope = readings.scope
    start = max(source.start, scope.since - 2 * MIN_BEFORE * scope.grid.width)
    return replace(selection, start=start, filters=one_of("key_value", keys)) if keys else None


def _successions(versions: list[HeldValue]) -> list[tuple[HeldValue, HeldValue]]:
    """Versions that were there from the start run side by side, as clients' do."""
    return [
        (older, newer)
        for older, newer in pairwise(versions)
        if not newer.before and older.events >= MIN_BEFORE and newer.entered
        if newer.first_time - older.first_time
        > _SIDE_BY_SIDE * (newer.last_time - newer.first_time) / newer.events
    ]


def _deploy(older: HeldValue, newer: HeldValue, readings: Readings) -> Evidence:
    field = newer.field
    was, now = safe_value(field, older.value), safe_value(field, newer.value)
    return Evidence(
        Kind.RARE_EVENT,
        Role.CHANGE,
        readings.name_of(newer.key),
        newer.source,
        f"{safe(field)} changed from {was} to {now}",
        PRIORS[Role.CHANGE],
        newer.first_time,
        title=f"deploy {now}",
        topic=newer.value,
        positions=[newer.position] if newer.position else [],
        details={"field": safe(field), "was": was, "value": now},
    )


def _fields(source: ScannedSource) -> list[str]:
    undeclared = [name for name, v in source.undeclared.items() if isinstance(v, str | bool)]
    if source.names_series:  # its connector has made labels of all that counts
        return [name for name in source.labels if vocabulary.is_setting(name)]
    if source.holds_alerts or source.types_changes:
        return []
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


def _change(usual: HeldValue, new: HeldValue, readings: Readings) -> Evidence | None:
    scope = readings.scope
    if new.entered is None or new.position is None:
        return None
    if scope.grid.bucket(usual.first_time) - scope.grid.bucket(new.entered) < MIN_BEFORE:
        return None
    field, events, replaced = new.field, new.events - new.before, usual.last_time < new.entered
    was, now = safe_value(field, usual.value), safe_value(field, new.value)
    summary = f"{safe(field)} changed from {was} to {now}"
    if not replaced:
        summary = f"{pair(field, new.value)} appeared beside {was}"
    kind, role = Kind.STATE, Role.ODD
    bad, was_bad = (vocabulary.is_bad_state(field, one.value) for one in (new, usual))
    if vocabulary.is_setting(field) and replaced and events > 1:
        kind, role, score = Kind.RARE_EVENT, Role.CHANGE, PRIORS[Role.CHANGE]
    elif new.value.isdigit():
        return None  # a request's status code is not the state of its service
    elif bad and not was_bad:
        role, score = Role.FAILING, _BROKE
        if not replaced:
            score *= _PARTLY * (1 if events >= FEW else _ONCE)
            summary += f" on {counted(events, 'event')}"
    elif replaced and vocabulary.is_state(field):
        score = _RECOVERED if was_bad and not bad else _MOVED
    elif replaced and events >= FEW and not new.before:
        kind, role, score = Kind.RARE_EVENT, Role.NEWS, PRIORS[Role.NEWS]
    else:
        return None
    change = Evidence(
        kind,
        role,
        readings.name_of(new.key),
        new.source,
        summary,
        score,
        new.entered,
        title=pair(field, new.value),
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
