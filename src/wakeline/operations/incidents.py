"""Looking at incidents, acknowledging them and resolving them."""

import asyncio

from wakeline.model.errors import Conflict, NotFound
from wakeline.model.incidents import Incident
from wakeline.model.times import iso, iso_or_none
from wakeline.operations.context import Call, Json
from wakeline.operations.firings import summarise_firing
from wakeline.operations.triggers import readable_trigger
from wakeline.store.control.incidents import State
from wakeline.triggers.evaluator import Action

_MOST_LISTED = 500


async def list_incidents(
    call: Call,
    limit: int = 100,
    *,
    before: str | None = None,
    state: State | None = None,
    trigger: str | None = None,
    project: str | None = None,
) -> list[Json]:
    """Newest first. `before` is an incident's id, for the next page."""
    call.caller.require("read", narrowed=True)
    incidents = await asyncio.to_thread(
        call.parts.control.incidents.newest,
        max(1, min(limit, _MOST_LISTED)),
        before,
        state,
        trigger=trigger,
        project=call.project_id(project),
    )
    if trigger and not incidents and not before:
        readable_trigger(call, trigger)  # a misspelt name must not read as "all is well"
    return [show_incident(incident) for incident in incidents]


async def get_incident(call: Call, incident_id: str) -> Json:
    """With its history, and its first 500 entities and newest 100 firings and notices."""
    call.caller.require("read", narrowed=True)
    control, now = call.parts.control, call.parts.clock.now()
    incident = await _load(call, incident_id)

    def gather() -> Json:
        firings = control.firings.of_incident(incident.id, 100)
        deliveries = control.outbox.of_firings([firing.dispatch_id for firing in firings])
        return {
            "history": [
                {
                    "at": iso(note.at),
                    "what": note.what,
                    "detail": note.detail,
                    "until": iso_or_none(note.until),
                    "count": note.count,
                }
                for note in incident.notes
            ],
            "members": [
                {
                    "key": entity.key,
                    "selector": entity.selector,
                    "joined_at": iso(entity.joined_at),
                    "last_held_at": iso(entity.seen_at),
                    "holding": incident.resolved_at is None and entity.until > now,
                }
                for entity in control.incidents.members(incident.id, _MOST_LISTED)
            ],
            "firings": [summarise_firing(one, deliveries[one.dispatch_id]) for one in firings],
        }

    return show_incident(incident) | await asyncio.to_thread(gather)


async def acknowledge_incident(call: Call, incident_id: str, by: str | None = None) -> Json:
    """It wakes nobody again. Its resolved notice is still sent."""
    return await _change(call, incident_id, "acknowledge", by)


async def resolve_incident(call: Call, incident_id: str, by: str | None = None) -> Json:
    """If the condition holds again, that is a new incident."""
    return await _change(call, incident_id, "resolve", by)


def show_incident(incident: Incident) -> Json:
    state = "open" if incident.acknowledged_at is None else "acknowledged"
    return {
        "incident_id": incident.id,
        "trigger": incident.trigger,
        "project": incident.project,
        "key": incident.key,
        "state": state if incident.resolved_at is None else "resolved",
        "opened_at": iso(incident.opened_at),
        "entities": incident.entities,
        "wakes": incident.wakes,
        "last_wake_at": iso_or_none(incident.woke_at),
        "acknowledged_at": iso_or_none(incident.acknowledged_at),
        "acknowledged_by": incident.acknowledged_by,
        "resolved_at": iso_or_none(incident.resolved_at),
        "ending": incident.ending,
    }


async def _change(call: Call, incident_id: str, action: Action, by: str | None) -> Json:
    call.caller.require("admin")
    incident = await _load(call, incident_id)
    changed = await call.parts.evaluator.change_incident(incident, action, by or call.caller.name)
    if changed is None:
        raise Conflict(f"{incident_id} is already resolved")
    return show_incident(changed)


async def _load(call: Call, incident_id: str) -> Incident:
    incident = await asyncio.to_thread(call.parts.control.incidents.get, incident_id)
    if incident is None or call.caller.project not in (None, incident.project):
        raise NotFound(f"there is no incident {incident_id[:40]!r}")
    return incident
