"""Which events a briefing can have read."""

from dataclasses import replace

from wakeline.briefing.reading.related import NOTES_KEPT_IN_MIND
from wakeline.briefing.reading.scope import BUSY, LONG_HISTORY
from wakeline.briefing.reading.timeline import firing_events
from wakeline.briefing.request import BriefingRequest
from wakeline.model.durations import SECOND, Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.services.tracing import CALM, RECENT, span_sources
from wakeline.store.events.store import EventStore


def selections_of(store: EventStore, request: BriefingRequest, window: Micros) -> list[Selection]:
    """One for each source. `window` is that of the briefing, which may have widened it."""
    at = request.at
    scan_end = -(-at // SECOND) * SECOND
    recent = Selection(request.evidence, scan_end - 2 * window, at, upto=request.upto)
    counts = store.reads.count_by_source(recent)
    marking = firing_events(request.cause.trigger) if request.cause else None
    selections = []
    for view in request.sources:
        windows = 2 if counts.get(view.name, 0) > BUSY else LONG_HISTORY + 1
        starts = [at - windows * window]
        if view in request.notes:
            starts.append(at - NOTES_KEPT_IN_MIND)
        if span_sources([view]):
            starts.append(at - RECENT - CALM)
        if request.cause and marking and view.name in marking.sources:
            starts.append(request.cause.window_end - marking.window)
        selections.append(replace(recent, sources=(view,), start=min(starts)))
    return selections


def raised_by(request: BriefingRequest) -> set[Position]:
    """The events that an incident's alerts point to, which can be of any age."""
    if not (incident := request.incident):
        return set()
    found = {position for member in incident.members for position in member.events}
    return found | {incident.origin.example} if incident.origin.example else found
