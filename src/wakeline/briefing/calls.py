"""Who calls whom, from caller and callee fields, from spans, and from names in error lines."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from wakeline.briefing import vocabulary
from wakeline.briefing.change import Change, Symptom
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.scope import PAYLOADS, Scope, Surveyed
from wakeline.store.events.relations import Call
from wakeline.store.events.store import EventStore

_NAME = re.compile(r"[\w-]{3,}")


class CallGraph:
    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self._callees: dict[str, set[str]] = defaultdict(set)
        self._below: dict[str, dict[str, int]] = {}
        self.entities: set[str] = set()
        for caller, callee in calls:
            self._callees[caller].add(callee)
            self.entities |= {caller, callee}

    def below(self, entity: str) -> dict[str, int]:
        """All that the entity depends on, each with the number of calls that lead to it."""
        if entity not in self._below:
            depths: dict[str, int] = {}
            layer, depth = {entity}, 0
            while layer:
                depth += 1
                layer = {callee for one in layer for callee in self._callees.get(one, ())}
                layer -= depths.keys() | {entity}
                depths |= dict.fromkeys(layer, depth)
            self._below[entity] = depths
        return self._below[entity]


def declared_calls(store: EventStore, scope: Scope, deadline: Deadline) -> Iterator[Call]:
    for source in scope.sources.values():
        caller, callee, trace, span = (
            _field(source, regex)
            for regex in (vocabulary.CALLER, vocabulary.CALLEE, vocabulary.TRACE, vocabulary.SPAN)
        )
        whole = scope.selection(source.name)
        # Calls repeat, so the newest stretch of a busy source shows them all.
        length = (scope.at - max(source.oldest, scope.since)) * PAYLOADS // (source.in_window or 1)
        recent = replace(whole, start=max(source.start, scope.at - length - 1))
        if caller or callee:
            fields = caller or "key_value", callee or "key_value"
            declared = all(name not in source.undeclared for name in fields)
            yield from store.relations.calls(
                whole if declared else recent, *fields, deadline.left()
            )
        if span:
            parent = _parent_field(source, span)
            yield from store.relations.span_calls(recent, trace, span, parent, deadline.left())


def named_in_errors(changes: list[Change]) -> Iterator[Call]:
    """An error that names another entity ("timeout calling ledger") shows a call to it."""
    entities = {change.entity for change in changes}
    for change in changes:
        if change.symptom is Symptom.FAILING and change.example:
            own = set(change.example.labels.values())
            for name in sorted(entities.intersection(_NAME.findall(change.example.text)) - own):
                if name != change.entity:
                    yield Call(change.entity, name)


def _field(source: Surveyed, regex: re.Pattern[str]) -> str | None:
    names = (*source.labels, *source.undeclared)
    return next((name for name in names if regex.search(vocabulary.words(name))), None)


def _parent_field(source: Surveyed, span: str) -> str:
    """The newest span may be a root, which has no such field; then it is named like `span`."""
    usual = "parentSpanId" if span == "spanId" else "parent_span_id"
    return _field(source, vocabulary.PARENT) or usual
