"""Everything in a briefing beyond the plain timeline, for a batch of entities."""

from collections.abc import Sequence
from dataclasses import dataclass

from wakeline.briefing import vocabulary
from wakeline.briefing.change import Change
from wakeline.briefing.contrasts import FEWEST, over_represented
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.ranking import rank
from wakeline.briefing.related import Link, Notes, links, notes
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.survey import Survey, Surveyor
from wakeline.briefing.suspects import Focus, Suspect
from wakeline.briefing.timeline import Timeline, firing_events, subject_of
from wakeline.model.selection import Selection
from wakeline.store.events.reads import Changes
from wakeline.store.events.store import EventStore

_TABLE_ROWS = 15


@dataclass(frozen=True)
class Analysis:
    survey: Survey
    suspects: list[Suspect]
    links: list[Link]
    notes: Notes
    tables: dict[str, Changes]  # a schedule's counts, by label


def survey_for(surveyor: Surveyor, request: BriefingRequest, deadline: Deadline) -> Survey:
    window = Selection(request.evidence, request.at - request.window, request.at, upto=request.upto)
    watched = request.cause.trigger.condition.field if request.cause else None
    return surveyor.survey(window, watched, deadline)


def analyse(
    store: EventStore,
    surveyed: Survey,
    requests: Sequence[BriefingRequest],
    timelines: Sequence[Timeline],
    deadline: Deadline,
) -> list[Analysis]:
    labels = _behind_firing(store, surveyed, requests, timelines, deadline)
    views = []
    for request, timeline, own in zip(requests, timelines, labels, strict=True):
        deadline.left()
        focus = _focus(request, timeline, own)
        views.append((timeline, focus, rank(surveyed, focus)))
    linked = links(store, surveyed.scope, views, deadline)
    firsts = [suspects[0].entity if suspects else "" for *_, suspects in views]
    earlier = notes(store, requests, firsts, deadline)
    tables = _tables(store, requests[0], deadline)
    return [
        Analysis(surveyed, suspects, own_links, own_findings, tables)
        for (_, _, suspects), own_links, own_findings in zip(views, linked, earlier, strict=True)
    ]


def _behind_firing(
    store: EventStore,
    surveyed: Survey,
    requests: Sequence[BriefingRequest],
    timelines: Sequence[Timeline],
    deadline: Deadline,
) -> list[list[Change]]:
    """For each entity that many events made fire, the label values that those events share."""
    first = requests[0]
    marking = firing_events(first.cause.trigger) if first.cause else None
    explained = {label.entity for label in surveyed.labels}
    asked = {
        index: requests[index]
        for index, timeline in enumerate(timelines)
        if sum(entry.count for entry in timeline.fired) >= FEWEST
        and requests[index].entity not in explained
    }
    found: dict[int, list[Change]] = {}
    if marking and asked:
        subjects = [(request.entity, subject_of(request)) for request in asked.values()]
        labels = over_represented(
            store, surveyed.scope, subjects, list(first.selector), marking, "firing", deadline
        )
        found = dict(zip(asked, labels, strict=True))
    return [found.get(index, []) for index in range(len(requests))]


def _focus(request: BriefingRequest, timeline: Timeline, labels: list[Change]) -> Focus:
    if incident := request.incident:
        origin = incident.origin
        names = {origin.service, *origin.victims, *(one.service for one in incident.members)}
        return Focus(
            keys=frozenset(key for name in names for key in request.services.keys_of(name)),
            fired_at=min((one.joined_at for one in incident.members), default=request.at),
            fired={position for one in incident.members for position in one.events},
            origin=origin,
            elsewhere=frozenset(
                key for name in incident.elsewhere for key in request.services.keys_of(name)
            ),
        )
    fired = [event for entry in timeline.fired for event in entry.events]
    values = [
        {
            value
            for name, value in event.labels.items()
            if not (vocabulary.is_outcome(name) or vocabulary.is_surroundings(name))
        }
        for event in fired
    ]
    return Focus(
        keys=frozenset(request.selector.values()),
        fired_at=request.cause.window_end if request.cause else request.at,
        fired={event.position for event in fired},
        values=frozenset(set.intersection(*values) - {""} if fired else ()),
        text=fired[0].text if fired else "",
        labels=tuple(labels),
    )


def _tables(store: EventStore, request: BriefingRequest, deadline: Deadline) -> dict[str, Changes]:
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
