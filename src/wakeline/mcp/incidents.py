"""Tools that stop wakes, or let them through again."""

from typing import Annotated

from pydantic import Field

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
