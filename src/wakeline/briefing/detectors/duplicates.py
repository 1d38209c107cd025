"""One change that several detectors found is told once, by the one that says most."""

from collections import defaultdict

from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.scope import Scope
from wakeline.briefing.wording import safe
from wakeline.model.durations import MINUTE
from wakeline.services.faults import PAUSE
from wakeline.services.tracing import RECENT

_ROLLBACK = 0.4
_LINES = (Kind.NEW_PATTERN, Kind.SURGE)


def told_once(found: list[Evidence], scope: Scope) -> list[Evidence]:
    by_entity: dict[str, list[Evidence]] = defaultdict(list)
    for one in found:
        by_entity[one.entity].append(one)
    for one in found:
        if one.kind is Kind.ORIGIN and one.onset < scope.at - RECENT + PAUSE:
            _date_back(one, by_entity)
    kept = []
    for own in by_entity.values():
        _discount_rollbacks(own)
        for one in list(own):
            if fuller := next((o for o in own if o is not one and _says_it(o, one, scope)), None):
                own.remove(one)
                if one.role is fuller.role:
                    fuller.score = max(fuller.score, one.score)
                if one.kind is Kind.RARE_EVENT and "was" in one.details:
                    fuller.title, fuller.onset = one.title, min(one.onset, fuller.onset)
                if one.thrown and one.thrown.frame and not (fuller.thrown and fuller.thrown.frame):
                    fuller.thrown, fuller.title = one.thrown, one.title
        kept += own
    return kept


def _date_back(origin: Evidence, by_entity: dict[str, list[Evidence]]) -> None:
    """Only the last minutes' traces are followed. The counts say since when it has been so."""
    sender = origin.path[-1].operation.key if origin.path else origin.entity
    alike = [
        one
        for one in by_entity.get(origin.entity, []) + by_entity.get(sender, [])
        if one.role is origin.role and one.kind is not Kind.ORIGIN and not one.until
        if one.example and one.example.event_type == "span"
    ]
    if alike:
        origin.onset = min(origin.onset, max(alike, key=lambda one: one.score).onset)


def _discount_rollbacks(own: list[Evidence]) -> None:
    """A version that ran before is less likely to be the fault."""
    changes = [one for one in own if one.role is Role.CHANGE and one.topic]
    for one in changes:
        earlier = (other for other in changes if other.onset < one.onset)
        if any(other.details.get("was") == one.topic for other in earlier):
            one.score, one.title = one.score * _ROLLBACK, f"rollback to {safe(one.topic)}"


def _says_it(fuller: Evidence, one: Evidence, scope: Scope) -> bool:
    is_at_once = abs(fuller.onset - one.onset) <= 2 * scope.grid.width
    is_same_event = bool(one.positions) and one.positions[:1] == fuller.positions[:1]
    if one.kind is Kind.RARE_EVENT:
        return _is_the_same_deploy(fuller, one) or (
            is_same_event
            and one.role is Role.NEWS
            and (fuller.kind in (Kind.STATE, Kind.RARE_EVENT) or fuller.thrown is not None)
        )
    if fuller.kind is Kind.ORIGIN:
        # A failing span is also a new line, and its exception is often logged too.
        is_span = one.example and one.example.event_type == "span" and one.role is Role.FAILING
        is_logged = one.thrown and fuller.thrown and one.thrown.type == fuller.thrown.type
        is_failing = fuller.role is Role.FAILING and not one.until
        return (
            is_failing
            and one.kind in (*_LINES, Kind.NAMED)
            and bool((is_span and is_at_once) or is_logged)
        )
    if one.kind in _LINES and fuller.kind in _LINES and one.thrown and fuller.thrown:
        return one.thrown[:2] == fuller.thrown[:2] and fuller.score >= one.score
    if fuller.source != one.source:
        return False
    if fuller.kind is Kind.LABEL and one.kind is Kind.SHIFT:
        return one.role not in (Role.SLOW, Role.STRAINED)
    # A new state makes a new line and ends an old one. One beside the usual is a request's outcome.
    if fuller.kind is Kind.STATE and not fuller.marking:
        return is_at_once and (is_same_event or one.kind is Kind.GONE_PATTERN)
    if one.kind is Kind.STATE and one.marking and fuller.kind in _LINES:
        return fuller.role is Role.FAILING and not is_same_event
    return fuller.kind is Kind.STATE and one.kind in _LINES and is_same_event


def _is_the_same_deploy(announced: Evidence, seen: Evidence) -> bool:
    """A deploy's own event says more than the new version in the service's telemetry."""
    if "was" not in seen.details or announced.role is not Role.CHANGE or not announced.example:
        return False
    if "was" in announced.details:
        return announced.topic == seen.topic and abs(announced.onset - seen.onset) <= MINUTE
    is_named = seen.topic == announced.topic or seen.topic in announced.example.text
    return is_named and abs(announced.onset - seen.onset) <= 10 * MINUTE
