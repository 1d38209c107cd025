"""What the events say of some alerts, and of the project's calls, at one moment."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from wakeline.connectors import conventions as names
from wakeline.incidents.mentions import NamedServices, mentions_in
from wakeline.model.deadline import Deadline
from wakeline.model.durations import MINUTE, Micros
from wakeline.model.errors import QueryTooCostly, Unavailable
from wakeline.model.events import Position, StoredEvent
from wakeline.model.incidents import AlertChange
from wakeline.model.outlines import Severity
from wakeline.model.redaction import redact
from wakeline.model.selection import Selection
from wakeline.model.services import Service, ServiceMap
from wakeline.model.severities import severity_of
from wakeline.model.values import one_line
from wakeline.services.faults import Fault
from wakeline.services.tracing import Findings, Tracer, span_sources
from wakeline.store.control.database import in_chunks
from wakeline.store.events.store import EventStore

log = logging.getLogger(__name__)

CURRENT = MINUTE  # a fault that was last seen longer ago than this explains no alert
FEW_CALLS = 3  # fewer may have failed by chance
_SHORT = 80

_Mentions = dict[tuple[str, tuple[Position, ...]], NamedServices]  # by service and events


@dataclass(frozen=True)
class Clue:
    """What one alert is about, and where it points."""

    service: Service
    name: str
    says: str  # what is wrong, in a few words
    severity: Severity
    mentions: NamedServices
    symptom: str  # `failing` or `slow` if its events are spans
    faults: Sequence[Fault] = ()  # that its service's bad calls lead to, the likeliest first
    source: str = ""  # of its newest event


@dataclass(frozen=True)
class GroupingAnalysis:
    at: Micros
    services: ServiceMap
    clues: Mapping[int, Clue] = field(default_factory=dict)  # by the index of the change
    faults: Sequence[Fault] = ()  # the current ones, the largest first
    senders: Collection[str] = ()  # the services that have sent spans of late
    has_failed: bool = False  # the traces could not be followed

    def without_evidence(self) -> "GroupingAnalysis":
        clues = {
            i: replace(one, mentions=NamedServices(), faults=()) for i, one in self.clues.items()
        }
        return GroupingAnalysis(self.at, self.services, clues, has_failed=True)


class Analyst:
    """It blocks. If the store is slow or failing, the analysis says so and has what there is."""

    def __init__(self, store: EventStore, seconds: float = 3, tracer: Tracer | None = None) -> None:
        self._store = store
        self._tracer = tracer or Tracer(store)
        self._seconds = seconds

    def analyse(
        self,
        events: Selection,
        services: ServiceMap,
        changes: Sequence[AlertChange],
        in_trouble: Collection[str] = (),
    ) -> GroupingAnalysis:
        """`events` are the project's, and end now. `in_trouble` are services to look at anyway."""
        now = events.end or 0
        raised = {index: one for index, one in enumerate(changes) if one.is_about_events}
        # Spans that came late are looked at where they lie.
        newest = max((one.window_end for one in raised.values()), default=now)
        end = newest if newest < now - CURRENT else now
        shown: dict[int, list[StoredEvent]] = {index: [] for index in raised}
        findings, has_failed = Findings(services), False
        try:
            shown = self._events_of(raised, events, Deadline(self._seconds))
            deadline = Deadline(self._seconds)
            seeds = [e.position for own in shown.values() for e in own if e.event_type == "span"]
            spans = replace(events, sources=span_sources(events.sources), end=end)
            alerted = (_service(raised[i], own, services).name for i, own in shown.items())
            if seeds or self._is_traced(chain(alerted, in_trouble), spans, services, deadline):
                findings = self._tracer.trace(spans, services, deadline.left, seeds, now)
        except Exception as error:
            is_expected = isinstance(error, QueryTooCostly | Unavailable)
            log.warning("alerts are grouped without traces: %s", error, exc_info=not is_expected)
            has_failed = True
        services = findings.services
        faults = [one for one in findings.faults if one.origin.last >= end - CURRENT or one.seeds]
        # Several triggers often fire on the same events, and each tells of them twice.
        mentions: _Mentions = {}
        clues = {i: _clue(raised[i], own, services, faults, mentions) for i, own in shown.items()}
        return GroupingAnalysis(now, services, clues, faults, findings.senders, has_failed)

    def _events_of(
        self, changes: Mapping[int, AlertChange], events: Selection, deadline: Deadline
    ) -> dict[int, list[StoredEvent]]:
        wanted = sorted({position for one in changes.values() for position in one.events})
        found = {
            event.position: event
            for some in in_chunks(wanted)
            for event in self._store.reads.at(
                Selection(events.sources), some, seconds=deadline.left()
            )
        }
        return {i: [found[p] for p in one.events if p in found] for i, one in changes.items()}

    def _is_traced(
        self,
        services_at_issue: Iterable[str],
        spans: Selection,
        services: ServiceMap,
        deadline: Deadline,
    ) -> bool:
        """An alert about anything else need not wait for the traces of a busy system."""
        if not (spans.sources and (concerned := set(services_at_issue))):
            return False

        def concerns(keys: Collection[str]) -> bool:
            senders = {*map(services.name_of, keys)}
            called = {callee for sender in senders for callee in services.calls.get(sender, ())}
            return not concerned.isdisjoint(senders | called)

        tracer = self._tracer
        return concerns(tracer.usual_senders(spans)) or concerns(
            tracer.senders(spans, deadline.left)
        )


def _service(change: AlertChange, events: Sequence[StoredEvent], services: ServiceMap) -> Service:
    """An entity that is no key, such as a customer, is about a service if all its events are."""
    labels = {
        name: value
        for name, value in (events[0].labels.items() if events else ())
        if all(one.labels.get(name) == value for one in events)
    } | change.selector
    key = labels.get("key_value") or labels.get(names.SERVICE) or change.key or ""
    return Service("") if key == names.UNKNOWN else services.resolve(key, labels)


def _clue(
    change: AlertChange,
    events: Sequence[StoredEvent],
    services: ServiceMap,
    faults: list[Fault],
    known: _Mentions,
) -> Clue:
    service = _service(change, events, services)
    if (about := (service.name, tuple(change.events))) not in known:
        lines = [one for one in events if one.event_type != "span"]
        known[about] = mentions_in(lines, service.name, services)
    labels = events[0].labels if events else {}
    spans = [one for one in events if one.event_type == "span"]
    have_failed = all(one.labels.get(names.STATUS) == "error" for one in spans)
    name = redact(labels.get(names.ALERTNAME, "")) if change.sender_id else ""
    text = events[0].text if events and not spans else ""
    says = name or (text if text[:1] not in "{[" else f"{change.trigger} ({change.condition})")
    # In a log line, that label is the line's level.
    severity = severity_of(labels.get(names.SEVERITY)) if names.ALERTNAME in labels else None
    return Clue(
        service,
        name or change.trigger,
        one_line(redact(says), _SHORT),
        severity or change.severity,
        known[about],
        ("failing" if have_failed else "slow") if spans else "",
        _leads(service, change, faults),
        events[0].source if events else "",
    )


def _leads(service: Service, change: AlertChange, faults: list[Fault]) -> list[Fault]:
    def reached(fault: Fault) -> tuple[int, bool, bool, float]:
        own = len(fault.seeds.intersection(change.events))
        # A new fault may have no hit yet, if the spans that were sampled are all too young.
        return own, fault.is_unusual, fault.calls >= FEW_CALLS, fault.hits.get(service.name, 0)

    found = [one for one in faults if reached(one)[0] or one.reaches(service)]
    return sorted(found, key=reached, reverse=True)
