"""Looking at incidents, and acknowledging, resolving, merging and splitting them."""

import asyncio
from typing import Annotated

from pydantic import Field

from wakeline.model.errors import Invalid, NotFound
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import AsTool, destroys, reads
from wakeline.operations.incident_views import MOST_MEMBERS, show_in_full, show_incident
from wakeline.operations.subscriptions import must_leave_it_to_a_person
from wakeline.operations.triggers import readable_trigger
from wakeline.store.control.incidents import Explained, State, following_merges

_MOST_LISTED = 500
_By = Annotated[str | None, Field(max_length=128, description="Unset: the key's name.")]
_Into = Annotated[str, Field(max_length=128, description="The incident that stays.")]
_Members = Annotated[list[str], Field(max_length=500, description="Their ids, keys or services.")]


@reads("GET /api/incidents", narrowed=True)
async def list_incidents(
    call: Call,
    limit: int = 100,
    *,
    before: str | None = None,
    state: State | None = None,
    trigger: str | None = None,
    service: str | None = None,
    project: str | None = None,
) -> list[Json]:
    """Newest first. `before` is an incident's id, for the next page."""
    found = await asyncio.to_thread(
        call.deps.control.incidents.newest,
        max(1, min(limit, _MOST_LISTED)),
        before,
        state,
        call.project_id(project),
        trigger=trigger,
        service=service,
    )
    if trigger and not found and not before:
        readable_trigger(call, trigger)  # a misspelt name must not read as "all is well"
    return [show_incident(*one) for one in found]


@reads("GET /api/incidents/{incident_id}", narrowed=True)
async def get_incident(call: Call, incident_id: str) -> Json:
    """With its history, its first 500 members, and its newest 100 dispatches."""
    found = await load_incident(call, incident_id)
    alerts = await asyncio.to_thread(call.deps.control.incidents.alerts, found[0].id, MOST_MEMBERS)
    await call.deps.evaluator.catch_up(one.trigger for one in alerts if one.ended_at is None)
    return await asyncio.to_thread(show_in_full, call.deps.control, *found, call.deps.clock.now())


@destroys(
    "POST /api/incidents/{incident_id}/acknowledge",
    scope="respond",
    narrowed=True,
    tool=AsTool(omit=("by",)),
)
async def acknowledge_incident(call: Call, incident_id: str, by: _By = None) -> Json:
    """Stop an incident's further wakes, but for its resolved notice."""
    incident, _ = await load_incident(call, incident_id)
    if must_leave_it_to_a_person(call, incident.project):
        await call.deps.grouper.take(incident, call.caller.named(by))
        await call.audit("took", "incident", incident.id)
        call.notes["warnings"] = [
            "noted; it stays open and may escalate until a person acknowledges it"
        ]
    else:
        await call.deps.grouper.acknowledge(incident, call.caller.named(by))
        await call.audit("acknowledged", "incident", incident.id)
    return show_incident(*await load_incident(call, incident.id))


@destroys(
    "POST /api/incidents/{incident_id}/resolve",
    scope="respond",
    narrowed=True,
    tool=AsTool(omit=("by",)),
)
async def resolve_incident(call: Call, incident_id: str, by: _By = None) -> Json:
    """Close an incident. If a condition holds again, that is a new one."""
    incident, _ = await load_incident(call, incident_id)
    await call.deps.grouper.resolve(incident, call.caller.named(by))
    await call.audit("resolved", "incident", incident.id)
    return show_incident(*await load_incident(call, incident.id))


@destroys("POST /api/incidents/{incident_id}/merge", scope="respond", narrowed=True)
async def merge_incident(call: Call, incident_id: str, into: _Into, by: _By = None) -> Json:
    """Returns the incident that it went into, for which its id stands from then on."""
    incident, _ = await load_incident(call, incident_id)
    target, _ = await load_incident(call, into.strip())
    if incident.id == target.id:
        raise Invalid("is the same incident; give another one's id", field="into")
    if incident.project != target.project:
        raise Invalid("is in another project, and an incident has only one", field="into")
    await call.deps.grouper.merge(incident, target, call.caller.named(by))
    await call.audit("merged", "incident", incident.id, f"into {target.id}")
    return show_incident(*await load_incident(call, target.id))


@destroys("POST /api/incidents/{incident_id}/split", scope="respond", narrowed=True)
async def split_incident(call: Call, incident_id: str, members: _Members, by: _By = None) -> Json:
    """`members` are ids, keys or services. Returns their new incident."""
    incident, _ = await load_incident(call, incident_id)
    if not members:
        raise Invalid("name at least one, by its id, key or service", field="members")
    new = await call.deps.grouper.split(incident, members, call.caller.named(by))
    await call.audit("split", "incident", incident.id, f"into {new}")
    return show_incident(*await load_incident(call, new))


async def load_incident(call: Call, incident_id: str) -> Explained:
    """The id of a merged incident, or of an episode, stands for the incident that it is in."""
    found = await asyncio.to_thread(following_merges, call.deps.control.incidents, incident_id)
    if found is None or call.caller.project not in (None, found[0].project):
        raise NotFound(f"there is no incident {incident_id[:40]!r}")
    return found
