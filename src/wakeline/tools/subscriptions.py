"""Subscribing to incidents or firings, for a model."""

from typing import Annotated

from pydantic import Field

from wakeline.catalog.specs import SubscriptionSpec
from wakeline.operations import subscriptions
from wakeline.operations.context import Call, Json
from wakeline.tools.replies import encode


async def subscribe(
    call: Call,
    url: str,
    trigger: str = "",
    project: str = "",
    repeat: Annotated[str, Field(description="Remind until acknowledged, e.g. 30m")] = "",
    resolved: bool | None = None,
    min_severity: str = "",
    services: list[str] = [],
    owners: list[str] = [],
    escalate_after: str = "",
    escalate_if_agent_fails: bool | None = None,
) -> str:
    """Wake a URL (also pagerduty://KEY, teams+URL, mailto:) once per incident of a project, with a
    briefing. With `trigger`: on each of its firings instead. Returns the id."""
    spec = SubscriptionSpec(
        url=url,
        trigger=trigger,
        project=project,
        per="firing" if trigger else "incident",
        repeat=repeat,
        resolved=resolved,
        min_severity=min_severity,
        services=services,
        owners=owners,
        escalate_after=escalate_after,
        escalate_if_agent_fails=escalate_if_agent_fails,
    )
    subscribed = await _subscribe(call, spec)
    warnings = subscribed.get("warnings", ()) if services or owners else ()
    return "\n".join([subscribed["subscription_id"], *(f"Warning: {one}" for one in warnings)])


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
