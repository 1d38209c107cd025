"""The fingerprint of a briefing's evidence, by which a later incident can find this one."""

from collections.abc import Sequence

from msgspec.structs import replace

from wakeline.briefing import vocabulary
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.ranking.suspects import Suspect
from wakeline.briefing.reading.errors import thrown_of
from wakeline.briefing.reading.timeline import Timeline
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.wording import safe, undated
from wakeline.connectors.conventions import ALERTNAME, CHANGE, OPERATION
from wakeline.connectors.kubernetes.entries import CONTAINER
from wakeline.connectors.stack_traces import Thrown
from wakeline.model.deadline import Deadline
from wakeline.model.events import Position, StoredEvent
from wakeline.model.fingerprints import DEPLOY, LOCK, LONGEST_TEXT, Fingerprint
from wakeline.model.selection import Selection
from wakeline.model.values import as_text
from wakeline.services.fields import payload_of
from wakeline.store.events.store import EventStore

_OF_A_LINE = (Kind.NEW_PATTERN, Kind.SURGE, Kind.NAMED, Kind.ALERT)
_SENTRYS_ISSUE = "issue"
_SENTRYS_RULE = "event_alert"  # it is named after a rule that fires for any issue


def fingerprints(
    store: EventStore,
    requests: Sequence[BriefingRequest],
    causes: Sequence[Suspect | None],
    timelines: Sequence[Timeline],
    deadline: Deadline,
) -> list[Fingerprint | None]:
    """Of each cause, or with no clear cause, of an event that fired. None if that says little."""
    wanted = [
        None if cause else _fired(request, timeline)
        for request, cause, timeline in zip(requests, causes, timelines, strict=True)
    ]
    selection, positions = Selection(requests[0].evidence), sorted(set(filter(None, wanted)))
    events = store.reads.at(selection, positions, payloads=True, seconds=deadline.left())
    found = {event.position: event for event in events}
    return [
        _fingerprint(request, cause, found.get(position or 0))
        for request, cause, position in zip(requests, causes, wanted, strict=True)
    ]


def _fired(request: BriefingRequest, timeline: Timeline) -> Position | None:
    if incident := request.incident:
        own = (one for one in incident.members if one.service == incident.origin.service)
        return next((position for one in own for position in one.events), None)
    # Most have no fingerprint, which their text shows without a query for the payload.
    events = (one.event for one in timeline.fired[:1])
    telling = (one for one in events if CONTAINER in one.labels or _fingerprint(request, None, one))
    return next((one.position for one in telling), None)


def _fingerprint(
    request: BriefingRequest, cause: Suspect | None, fired: StoredEvent | None
) -> Fingerprint | None:
    origin = request.incident.origin if request.incident else None
    if cause:
        found = _of_suspect(cause)
    elif fired:
        name = origin.service if origin else request.services.name_of(request.entity)
        found = of_event(Fingerprint(safe(name)), fired, thrown_of(fired))
        if vocabulary.is_relayed(f"{found.exception} {found.message}"):
            return None  # it is a victim's, whatever the fault
    else:
        return None
    found = replace(found, environment=safe(origin.env) if origin else "")
    return found if found.says_enough else None


def _of_suspect(suspect: Suspect) -> Fingerprint:
    label = next((one.title for one in suspect.evidence if one.kind is Kind.LABEL), "")
    found = Fingerprint(safe(suspect.entity), label=label)
    symptoms = suspect.symptoms
    change = suspect.set_off_by or (None if symptoms else suspect.evidence[0])
    if change and change.is_event:
        found = replace(found, change_kind=_kind(change), change=change.title)
    if not symptoms:
        return found
    main = next((one for one in symptoms if one.thrown and one.thrown.type), symptoms[0])
    operation = main.example.labels.get(OPERATION, "") if main.example else ""
    found = replace(found, operation=safe(operation), query=safe(main.statement, LONGEST_TEXT))
    if main.example and (main.thrown or main.kind in _OF_A_LINE):
        is_down = main.kind is Kind.NAMED and vocabulary.is_unreachable(main.example.text)
        found = replace(found, symptom=main.title, is_specific=is_down)
        return of_event(found, main.example, main.thrown)
    if main.kind is Kind.STATE:
        return replace(
            found, symptom=main.title, is_specific=vocabulary.names_one_fault(main.title)
        )
    is_specific = main.role is Role.STRAINED or main.kind is Kind.LOAD
    return replace(found, symptom=main.title, is_specific=is_specific)


def of_event(found: Fingerprint, event: StoredEvent, thrown: Thrown | None) -> Fingerprint:
    name = event.labels.get(ALERTNAME, "")
    if vocabulary.names_its_cause(name):  # whatever the process wrote before it was killed
        return replace(found, symptom=safe(name), is_specific=True)
    if thrown and thrown.type:
        kind, message = safe(thrown.type), safe(thrown.message, LONGEST_TEXT)
        place = safe(thrown.frame, LONGEST_TEXT)
        return replace(found, exception=kind, message=message, place=place, symptom="")
    if name:
        text = _quoted_by(event)
    else:
        text = thrown.message if thrown else "" if event.event_type == "span" else event.text
    if vocabulary.tells_of_one_fault(text := undated(text)):
        return replace(found, symptom=safe(text, LONGEST_TEXT), is_specific=True)
    if name:
        is_specific = event.event_type != _SENTRYS_RULE and vocabulary.names_one_fault(name)
        return replace(found, symptom=safe(name), is_specific=is_specific)
    return found


def _quoted_by(alert: StoredEvent) -> str:
    """A Sentry issue's title, or the error with which a container died.

    Other alerts have the same summary whatever the fault.
    """
    if alert.event_type == _SENTRYS_RULE:
        return alert.text.partition(" · ")[2]
    if alert.event_type == _SENTRYS_ISSUE:
        return alert.labels[ALERTNAME]
    last_line = as_text(payload_of(alert).get("log") or "").rpartition("\n")[2]
    return last_line if vocabulary.tells_of_failure(last_line) else ""


def _kind(evidence: Evidence) -> str:
    if evidence.kind is Kind.LOCK:
        return LOCK
    if evidence.title.startswith(f"{DEPLOY} "):
        return DEPLOY
    typed = evidence.example.labels.get(CHANGE) if evidence.example else None
    return safe(typed or ("change" if evidence.role is Role.CHANGE else "event"))
