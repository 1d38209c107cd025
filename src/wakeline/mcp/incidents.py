"""Tools that act on incidents and silences."""

from typing import Annotated

from pydantic import Field

from wakeline.model.errors import Invalid
from wakeline.model.silences import SilenceSpec
from wakeline.operations import incidents, silences
from wakeline.operations.context import Call, Json
from wakeline.operations.readouts.replies import as_reply

_RECURRING = 'e.g. {"days":["sat"],"start":"22:00","end":"02:00","timezone":"UTC"}'


async def acknowledge_incident(call: Call, incident_id: str) -> str:
    """Stop an incident's further wakes."""
    return as_reply(await incidents.acknowledge_incident(call, incident_id))


async def resolve_incident(call: Call, incident_id: str) -> str:
    """Close an incident."""
    return as_reply(await incidents.resolve_incident(call, incident_id))


async def regroup_incident(
    call: Call, incident_id: str, merge_into: str = "", split_off: list[str] = []
) -> str:
    """Merge into another incident, or split services off."""
    if bool(merge_into) == bool(split_off):
        raise Invalid("give exactly one of merge_into and split_off", field="merge_into")
    if merge_into:
        return as_reply(await incidents.merge_incident(call, incident_id, merge_into))
    return as_reply(await incidents.split_incident(call, incident_id, split_off))


async def create_silence(
    call: Call,
    reason: str,
    match: Json = {},
    trigger: str = "",
    duration: str = "",
    starts: str = "",
    recurring: Annotated[Json | None, Field(description=_RECURRING)] = None,
) -> str:
    """Hold back wakes for entities with these labels."""
    spec = SilenceSpec(
        reason=reason,
        match=match,
        trigger=trigger,
        duration=duration,
        starts=starts,
        recurring=recurring or None,
    )
    return as_reply(await silences.create_silence(call, spec))


async def delete_silence(call: Call, name: str) -> str:
    """End a silence."""
    return as_reply(await silences.delete_silence(call, name))
