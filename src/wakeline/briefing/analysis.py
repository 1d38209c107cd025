"""Everything in a briefing beyond the plain timeline, for a batch of entities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wakeline.briefing import vocabulary
from wakeline.briefing.detectors.labels import FEWEST, dimensions, standing_out
from wakeline.briefing.detectors.traces import of_origin
from wakeline.briefing.evidence import Evidence, Kind
from wakeline.briefing.ranking.rank import rank
from wakeline.briefing.ranking.suspects import Focus, Ranking
from wakeline.briefing.ranking.weights import LIKELY
from wakeline.briefing.reading.related import Link, Notes, links, notes
from wakeline.briefing.reading.scope import BUSY, ScannedSource, Scope
from wakeline.briefing.reading.timeline import Timeline, firing_events, subject_of
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.scan import AnomalyScan
from wakeline.model.deadline import Deadline
from wakeline.model.durations import MINUTE, Micros
from wakeline.model.outlines import Origin, Outline
from wakeline.model.selection import Selection
from wakeline.store.events.reads import ValueChanges
from wakeline.store.events.store import EventStore

_TABLE_ROWS = 15


@dataclass(frozen=True)
class Analysis:
    scan: AnomalyScan
    ranking: Ranking
    links: list[Link]
    notes: Notes
    tables: dict[str, ValueChanges]  # a schedule's counts, by label


def analyse(
    store: EventStore,
    scan: AnomalyScan,
    requests: Sequence[BriefingRequest],
    timelines: Sequence[Timeline],
    deadline: Deadline,
) -> list[Analysis]:
    labels = _behind_firing(store, scan, requests, timelines, deadline)
    origins = _origins(store, scan, requests, deadline)
    views = []
    for request, timeline, own, origin in zip(requests, timelines, labels, origins, strict=True):
        deadline.left()
        if request.incident:
            focus = _incident_focus(request.incident, origin, scan)
        else:
            focus = _focus(request, timeline, own, scan)
        views.append((timeline, focus, rank(scan, focus)))
    linked = links(store, scan.scope, scan.calls.entities, views, scan.links, deadline)
    causes = [ranking.cause.entity if ranking.cause else "" for *_, ranking in views]
    earlier = notes(store, requests, causes, deadline)
    tables = _tables(store, requests[0], deadline)
    return [
        Analysis(scan, ranking, own_links, own_notes, tables)
        for (*_, ranking), own_links, own_notes in zip(views, linked, earlier, strict=True)
    ]


def _behind_firing(
    store: EventStore,
    scan: AnomalyScan,
    requests: Sequence[BriefingRequest],
    timelines: Sequence[Timeline],
    deadline: Deadline,
) -> list[list[Evidence]]:
    """For each entity that many events made fire, the label values that those events share."""
    first, scope, name_of = requests[0], scan.scope, scan.services.name_of
    marking = firing_events(first.cause.trigger) if first.cause else None
    # Where a symptom's own events were compared, or a callee is to blame, there is no more to say.
    explained = {one.entity for one in scan.details}
    for one in scan.symptoms:
        symptom = one.evidence
        if one.follows or (not symptom.marking and symptom.kind in (Kind.ORIGIN, Kind.LABEL)):
            explained.add(symptom.entity)
        if symptom.kind is Kind.ORIGIN and symptom.score >= LIKELY and not symptom.until:
            explained.update(symptom.victims)
    asked = [
        index
        for index, timeline in enumerate(timelines)
        if sum(entry.count for entry in timeline.fired) >= FEWEST
        and name_of(requests[index].entity) not in explained
    ]
    found: list[list[Evidence]] = [[] for _ in requests]
    for name in marking.sources if marking and asked else ():
        if not (marking and (source := scope.sources.get(name))):
            continue
        # A value that the marking itself asks for is no news.
        fields = dimensions(source, {*first.selector, *(rule.field for rule in marking.filters)})
        if source.is_large or source.names_series:
            fields = [field for field in fields if field not in source.undeclared]
        if not fields:
            continue
        subjects = [subject_of(requests[index]) for index in asked]
        since = min(one.marked_until for one in subjects) - marking.window
        contrasts = store.relations.contrasts(
            _to_compare(scope, source, since),
            subjects,
            list(first.selector),
            marking,
            fields,
            deadline.left(),
        )
        for index, subject, own in zip(asked, subjects, contrasts, strict=True):
            entity, onset = name_of(requests[index].entity), subject.marked_until - marking.window
            found[index] += standing_out(own, entity, "firing", onset)
    return found


def _to_compare(scope: Scope, source: ScannedSource, since: Micros) -> list[Selection]:
    """Of a busy source, the events that fired and as many of its oldest, which are the calmest."""
    whole = scope.selection(source.name)
    calm_until = source.oldest + max(scope.at - since, MINUTE)
    if source.events <= BUSY or calm_until >= since:
        return [whole]
    return [replace(whole, end=calm_until), replace(whole, start=since)]


def _origins(
    store: EventStore, scan: AnomalyScan, requests: Sequence[BriefingRequest], deadline: Deadline
) -> list[Evidence | None]:
    """For each incident that traces have placed, the scan's evidence of that, or else its own."""
    traced = [
        one.incident.origin if one.incident and one.incident.origin.evidence == "traces" else None
        for one in requests
    ]
    known = {one: _scanned(one, scan) for one in traced if one}
    positions = sorted({one.example for one in known if one.example and not known[one]})
    selection = Selection(requests[0].evidence)
    events = store.reads.at(selection, positions, payloads=True, seconds=deadline.left())
    examples = {event.position: event for event in events}
    at = requests[0].at
    return [
        (known[one] or of_origin(one, examples.get(one.example or 0), at)) if one else None
        for one in traced
    ]


def _scanned(origin: Origin, scan: AnomalyScan) -> Evidence | None:
    """One service can fail in two ways at once."""
    found = (one.evidence for one in scan.symptoms if one.evidence.kind is Kind.ORIGIN)
    topic = of_origin(origin, None, 0).topic
    return next((one for one in found if one.topic == topic and not one.until), None)


def _incident_focus(incident: Outline, origin: Evidence | None, scan: AnomalyScan) -> Focus:
    members, name_of = incident.members, scan.services.name_of
    own = {incident.origin.service, *incident.origin.victims, *(one.service for one in members)}
    return Focus(
        entities=frozenset(map(name_of, own - {""})),
        fired_at=min((one.joined_at for one in members), default=scan.scope.at),
        fired={position for one in members for position in one.events},
        origin=origin,
        elsewhere=frozenset(incident.elsewhere) - {incident.origin.service},
        is_incident=True,
    )


def _focus(
    request: BriefingRequest, timeline: Timeline, labels: list[Evidence], scan: AnomalyScan
) -> Focus:
    cause, fired = request.cause, [event for entry in timeline.fired for event in entry.events]
    values = [
        {
            value
            for name, value in event.labels.items()
            if not (vocabulary.is_outcome(name) or vocabulary.is_surroundings(name))
            and not (event.event_type == "span" and vocabulary.is_setting(name))
        }
        for event in fired
    ]
    return Focus(
        entities=frozenset(map(scan.services.name_of, request.selector.values())),
        fired_at=request.cause.window_end if request.cause else request.at,
        fired={event.position for event in fired},
        values=frozenset(set.intersection(*values) - {""} if fired else ()),
        text=fired[0].text if fired else "",
        labels=tuple(labels),
        fellows=frozenset(
            (scan.services.name_of(key), source)
            for key, _ in (cause.ranked if cause else ())
            for source in (cause.trigger.sources if cause else ())
        ),
    )


def _tables(
    store: EventStore, request: BriefingRequest, deadline: Deadline
) -> dict[str, ValueChanges]:
    if request.incident or not (request.cause and request.cause.trigger.condition.every):
        return {}
    trigger, split = request.cause.trigger, request.at - request.window
    selection = Selection(
        tuple(source for source in request.sources if source.name in trigger.sources),
        split - request.window,
        request.at,
        upto=request.upto,
        filters=tuple(trigger.filters),
    )
    return {
        label: store.reads.changes(selection, label, split, _TABLE_ROWS, deadline.left())
        for label in trigger.condition.summary_by or [trigger.key_field or "key_value"]
    }
