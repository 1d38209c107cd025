"""Tools that set up a trigger, and subscribe to incidents or firings."""

from typing import Annotated, Any, Literal

from pydantic import Field

from wakeline.catalog.specs import SubscriptionSpec
from wakeline.model.conditions import Condition
from wakeline.model.filters import Filter
from wakeline.model.spec import Names
from wakeline.model.triggers import TriggerSpec
from wakeline.operations import subscriptions, triggers
from wakeline.operations.context import Call, Json
from wakeline.operations.readouts.replies import encode

_CONDITION = (
    'e.g. {"aggregate":"max","field":"ms","predicate":"> 900","window":"5m"}, judged for each '
    'entity; count needs no field. A schedule: {"every":"1h"}'
)
_STORM = 'One wake for many entities, e.g. {"wait":"10s","by":["env"]}'
_Hold = Annotated[str, Field(alias="for")]


async def create_trigger(
    call: Call,
    name: str,
    sources: Names,
    condition: Annotated[Condition, Field(description=_CONDITION)],
    filters: list[Filter] = [],
    key_field: str = "",
    emit: Annotated[Json, Field(description='e.g. {"context_window":"15m"}')] = {},
    cooldown: str = "5m",
    project: str = "",
    description: str = "",
    hold: _Hold = "",
    repeat: Annotated[str, Field(description="never, or e.g. 1h")] = "",
    resolve_after: str = "",
    storm: Annotated[Json | None, Field(description=_STORM)] = None,
    severity: Annotated[str, Field(description="info, warning or critical")] = "",
) -> str:
    """Create a trigger. It fires once per entity and cooldown, on events that arrive from now."""
    spec = TriggerSpec(
        name=name,
        sources=sources,
        condition=condition,
        filters=filters,
        key_field=key_field,
        emit=emit,
        cooldown=cooldown,
        project=project,
        description=description,
        repeat=repeat,
        resolve_after=resolve_after,
        storm=storm,
        severity=severity,
        **{"for": hold},  # so that an error names it as the caller did
    )
    return encode(await triggers.create_trigger(call, spec))


async def update_trigger(
    call: Call,
    name: str,
    sources: Names,
    condition: Json,
    filters: list[Json] = [],
    key_field: str = "",
    emit: Json = {},
    cooldown: str = "5m",
    project: str = "",
    description: str = "",
    hold: _Hold = "",
    repeat: str = "",
    resolve_after: str = "",
    storm: Json | None = None,
    severity: str = "",
    unset: list[Literal["for", "repeat", "resolve_after", "storm", "severity"]] = [],
) -> str:
    """Replace a trigger; arguments as for create_trigger. Omitted filters, emit and cooldown are
    reset, so get them from catalog_describe first."""
    call.caller.require("admin")
    given: dict[str, Any] = {
        "sources": sources,
        "condition": condition,
        "filters": filters,
        "key_field": key_field,
        "emit": emit,
        "cooldown": cooldown,
        "project": project,
        "description": description,
    }
    # What a client written for Tares does not know of, such as a storm or the lateness, stays.
    newer = {"for": hold, "repeat": repeat, "resolve_after": resolve_after, "storm": storm}
    newer["severity"] = severity
    given |= {field: value for field, value in newer.items() if value not in (None, "")}
    given |= dict.fromkeys(unset)
    spec = TriggerSpec.model_validate(await triggers.get_trigger(call, name) | given)
    return encode(await triggers.update_trigger(call, name, spec))


async def subscribe(
    call: Call,
    url: str,
    trigger: str = "",
    project: str = "",
    repeat: Annotated[str, Field(description="Remind until acknowledged, e.g. 30m")] = "",
    resolved: bool | None = None,
) -> str:
    """Wake a URL once per incident of a project, with a briefing. With `trigger`: on each of its
    firings instead. Returns the id."""
    spec = SubscriptionSpec(
        url=url,
        trigger=trigger,
        project=project,
        per="firing" if trigger else "incident",
        repeat=repeat,
        resolved=resolved,
    )
    return str((await _subscribe(call, spec))["subscription_id"])


async def join_project(call: Call, url: str, project: str = "") -> str:
    """Subscribe a URL to every firing of a project's triggers, later ones too."""
    spec = SubscriptionSpec(project=call.project(project).id, url=url)
    return encode(await _subscribe(call, spec))


async def _subscribe(call: Call, spec: SubscriptionSpec) -> Json:
    # Over HTTP `read` is enough. A model, though, can be talked by an event's text into sending
    # every briefing to a stranger, so here a key that may only read changes nothing.
    call.caller.require("findings" if call.caller.project else "admin", narrowed=True)
    subscribed = await subscriptions.subscribe(call, spec)
    subscribed.pop("secret", None)
    return subscribed
