"""An incident as the API shows it."""

from bisect import insort
from collections.abc import Iterator
from operator import itemgetter

from msgspec.structs import asdict

from wakeline.model.durations import Micros
from wakeline.model.episodes import Entity, Episode, Note
from wakeline.model.incidents import Alert, Explanation, Incident
from wakeline.model.records import NamedSuspect, Record, Remark
from wakeline.model.redaction import redact
from wakeline.model.times import iso, iso_or_none
from wakeline.operations.context import Json
from wakeline.operations.firings import summarise_firing
from wakeline.store.control.records import blank_record
from wakeline.store.control.store import ControlStore

MOST_MEMBERS = 500
_MOST_DISPATCHES = 100
_MOST_NOTES = 400
_TOLD_BY_THE_INCIDENT = ("opened", "acknowledged", "resolved")


def show_incident(incident: Incident, explanation: Explanation | None = None) -> Json:
    state = "open" if incident.acknowledged_at is None else "acknowledged"
    origin = incident.origin
    return {
        "incident_id": incident.id,
        "title": explanation.headline if explanation else incident.title,
        "severity": incident.severity,
        "trigger": incident.trigger,
        "project": incident.project,
        "key": incident.key,
        "state": state if incident.resolved_at is None else "resolved",
        "opened_at": iso(incident.opened_at),
        "entities": incident.entities,
        "services": incident.services,
        "origin": origin.service or None,
        "cause": _cause(incident, explanation),
        "wakes": incident.wakes or incident.firings,
        "incident_wakes": incident.wakes,
        "last_wake_at": iso_or_none(incident.woke_at or incident.fired_at),
        "firing_count": incident.firings,
        "acknowledged_at": iso_or_none(incident.acknowledged_at),
        "acknowledged_by": incident.acknowledged_by,
        "resolved_at": iso_or_none(incident.resolved_at),
        "ending": incident.ending,
        "merged_into": incident.merged_into,
    }


def show_in_full(
    control: ControlStore, incident: Incident, explanation: Explanation | None, now: Micros
) -> Json:
    """It blocks."""
    alerts = control.incidents.alerts(incident.id, MOST_MEMBERS)
    alerts.sort(key=lambda one: (one.joined_at, bool(one.reason)))  # the opener first
    episodes = control.episodes.get_all({alert.episode for alert in alerts})
    found = control.episodes.members([one.id for one in episodes], {one.key for one in alerts})
    entities = {(one.episode, one.key): one for one in found}
    firings = control.firings.about(_MOST_DISPATCHES, incident=incident.id)
    deliveries = control.outbox.of_firings([firing.dispatch_id for firing in firings])
    record = control.records.get(incident.id) or blank_record(incident)
    return show_incident(incident, explanation) | {
        **show_record(record),
        "suspects": [asdict(one) for one in suspects_of(record, explanation)],
        "history": _history(incident, alerts, episodes, record),
        "members": [_member(one, entities.get((one.episode, one.key)), now) for one in alerts],
        "firings": [summarise_firing(one, deliveries[one.dispatch_id]) for one in firings],
    }


def show_record(record: Record) -> Json:
    said = record.feedback
    return {
        "owner": record.owner or None,
        "feedback": said
        and {
            "at": iso(said.at),
            "by": said.by,
            "suspect": said.suspect or None,
            "cause": said.cause or None,
            "fix": said.fix or None,
            "first_suspect_was_right": said.first_was_right,
        },
        "notes": [{"at": iso(one.at), "by": one.by, "text": one.text} for one in record.notes],
    }


def suspects_of(record: Record, explanation: Explanation | None) -> tuple[NamedSuspect, ...]:
    """An incident that was stored in format 0002 has only its explanation."""
    if record.assessment or not explanation:
        return record.suspects
    return (NamedSuspect(explanation.suspect, explanation.headline),)


def _cause(incident: Incident, explanation: Explanation | None) -> Json | None:
    origin = incident.origin
    if explanation:
        said = explanation
        return {"entity": said.suspect, "text": said.evidence, "dispatch_id": said.dispatch_id}
    if origin.evidence != "traces":
        return None
    text = f"{origin.symptom} calls end there" + (f": {origin.error}" if origin.error else "")
    return {"entity": origin.service, "text": redact(text), "dispatch_id": None}


def _member(alert: Alert, entity: Entity | None, now: Micros) -> Json:
    return {
        "member_id": alert.id,
        "key": alert.key,
        "selector": alert.selector,
        "trigger": alert.trigger,
        "episode_id": alert.episode,
        "name": alert.name,
        "service": alert.service.name or None,
        "severity": alert.severity,
        "reason": alert.reason or None,
        "joined_at": iso(alert.joined_at),
        "last_held_at": iso(entity.seen_at if entity else alert.raised_at),
        "holding": alert.is_holding and entity is not None and entity.until > now,
        "acknowledged": alert.is_acknowledged,
        "silenced_by": alert.silence or None,
        "ended_at": iso_or_none(alert.ended_at),
    }


def _history(
    incident: Incident, alerts: list[Alert], episodes: list[Episode], record: Record
) -> list[Json]:
    """Its own steps, and what its members' triggers decided while they were in it."""
    first, *own = [_line(note) for note in incident.notes]
    last = [own.pop()] if incident.resolved_at is not None and own else []
    theirs = [
        line for one in episodes for line in _lines_of(one, incident, alerts, len(episodes) > 1)
    ]
    lines = sorted([*theirs, *own], key=lambda line: (line[0], line[1]["what"] != "joined"))
    lines = [*lines[-_MOST_NOTES:], *last]
    for remark in (one for one in record.remarks if one.what != "note"):
        insort(lines, _remarked(remark), key=itemgetter(0))
    return [line for _, line in [first, *lines]]


def _lines_of(
    episode: Episode, incident: Incident, alerts: list[Alert], is_named: bool
) -> Iterator[tuple[Micros, Json]]:
    own = [alert for alert in alerts if alert.episode == episode.id]
    since, ends = min(one.joined_at for one in own), [one.ended_at for one in own]
    until = None if None in ends else max(end or 0 for end in ends)
    for note in episode.notes:
        if note.what not in _TOLD_BY_THE_INCIDENT and since <= note.at <= (until or note.at):
            at, line = _line(note)
            if note.what == "woke" and incident.wakes:
                line["what"] = "fired"
            yield at, line | {"member": f"{episode.trigger} on {episode.key}" if is_named else None}


def _line(note: Note) -> tuple[Micros, Json]:
    return note.at, {
        "at": iso(note.at),
        "what": note.what,
        "detail": note.detail,
        "until": iso_or_none(note.until),
        "count": 1 if note.what == "silenced" else note.count,  # the others are its rechecks
        "member": None,
    }


def _remarked(remark: Remark) -> tuple[Micros, Json]:
    line = {"at": iso(remark.at), "what": remark.what, "until": None, "count": 1, "member": None}
    return remark.at, line | {"detail": f"{remark.text or 'nobody'}, says {remark.by}"}
