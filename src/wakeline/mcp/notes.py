"""Tools with which an agent writes back what it has learnt."""

from typing import Annotated

from pydantic import Field

from wakeline.operations import findings
from wakeline.operations.context import Call
from wakeline.operations.readouts.replies import encode


async def record_finding(
    call: Call,
    entity: str,
    finding: str,
    verdict: Annotated[str, Field(description="One word")] = "",
    label: Annotated[str, Field(description="The label whose value the entity is")] = "",
    project: str = "",
    headline: Annotated[str, Field(description="Up to 100 characters")] = "",
    next_step: str = "",
) -> str:
    """Record your conclusion, citing event ids. It appears in the entity's next briefing."""
    request = findings.FindingRequest(
        entity=entity,
        finding=finding,
        verdict=verdict,
        label=label,
        project=project,
        headline=headline,
        next_step=next_step,
    )
    return encode(await findings.record_finding(call, request))


async def remember(
    call: Call, key: str, content: str, memory_type: str = "observation", project: str = ""
) -> str:
    """Store a fact on the timeline of the entity `key`, for the project's briefings."""
    request = findings.MemoryRequest(
        key=key, content=content, memory_type=memory_type, project=project
    )
    return encode(await findings.remember(call, request))
