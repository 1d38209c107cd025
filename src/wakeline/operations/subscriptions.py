"""Subscribing to triggers and incidents, and how each subscriber is doing."""

import asyncio

from pydantic import ConfigDict

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Subscription, Trigger
from wakeline.catalog.specs import NO_CONDITIONS, SubscriptionSpec
from wakeline.catalog.subscriptions import put_subscriptions
from wakeline.model.errors import Forbidden
from wakeline.model.secrets import MASK, origin_of
from wakeline.model.spec import Spec
from wakeline.model.subscribers import masked
from wakeline.model.times import iso, iso_or_none
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import changes, destroys, reads


class Unsubscription(Spec):
    # Its one field is required, so a typo is noticed; and a whole subscription may be sent.
    model_config = ConfigDict(extra="ignore")

    subscription_id: str


@changes("POST /subscribe", scope="read", narrowed=True)
@changes("POST /api/projects/{project}/subscribe", scope="read", narrowed=True)
async def subscribe(call: Call, spec: SubscriptionSpec) -> Json:
    """The reply to a new subscription holds its signing secret, which cannot be had again."""
    if spec.trigger:
        call.caller.require("read")
    call.project_id(spec.project)

    def add(draft: Draft) -> Json:
        if spec.trigger:
            draft.get(Trigger, spec.trigger)
        subscription, *alike = put_subscriptions(draft, spec)
        for one in (subscription, *alike):
            if draft.base.all(Subscription).get(one.name, one) is not one:
                _require_ownership(call, one)
        reply: Json = {"subscription_id": subscription.name}
        if subscription.project:
            reply["project"] = subscription.project
        if subscription.per == "incident":
            reply["per"] = subscription.per
        stored = draft.base.all(Subscription).get(subscription.name)
        if subscription.channel != "webhook" and stored is None:
            return reply  # nothing is signed, so no secret is needed
        if stored is None:
            return reply if spec.secret else reply | {"secret": subscription.secret}
        return reply | {"existing": True}

    return await call.change(add)


async def unsubscribe(call: Call, subscription_id: str) -> Json:
    call.caller.require("read", narrowed=True)

    def remove(draft: Draft) -> None:
        if subscription := draft.all(Subscription).get(subscription_id):
            _require_ownership(call, subscription)
            draft.drop(subscription)

    await call.change(remove)
    return {"ok": True}


@destroys("POST /unsubscribe", scope="read", narrowed=True, catalog=True)
async def end_subscription(call: Call, request: Unsubscription) -> Json:
    return await unsubscribe(call, request.subscription_id)


@destroys(
    "DELETE /api/projects/{project}/subscribe/{subscription_id}",
    scope="read",
    narrowed=True,
    catalog=True,
)
async def unsubscribe_from_project(call: Call, project: str, subscription_id: str) -> Json:
    call.project(project)
    return await unsubscribe(call, subscription_id)


@reads("GET /api/subscriptions", fixed={"counted": True})
async def list_subscriptions(call: Call, *, counted: bool = True) -> list[Json]:
    catalog, outbox = call.catalog, call.deps.control.outbox

    def gather() -> list[Json]:
        counts = outbox.counts() if counted else None  # which reads every delivery
        shown = []
        for subscription in catalog.all(Subscription).values():
            latest = outbox.latest(subscription.name)
            trigger = subscription.trigger and catalog.get(Trigger, subscription.trigger)
            shown.append(
                {
                    "subscription_id": subscription.name,
                    "trigger": subscription.trigger,
                    "url": endpoint_for(call, masked(subscription.url)),
                    "per": subscription.per,
                    "repeat": subscription.repeat,
                    "resolved": subscription.resolved,
                    **subscription.model_dump(include={*NO_CONDITIONS}),
                    "created_at": iso(subscription.created_at),
                    "project": trigger.spec.project if trigger else subscription.project,
                    "health": {
                        **{
                            s: counts[subscription.name][s]
                            for s in ("delivered", "pending", "failed")
                            if counts is not None
                        },
                        "last_delivered_at": iso_or_none(latest.delivered_at if latest else None),
                        "last_error": latest.error
                        if latest and latest.state != "dismissed"
                        else None,
                        "next_try_at": iso_or_none(latest.next_try_at if latest else None),
                    },
                }
            )
        return shown

    return await asyncio.to_thread(gather)


def endpoint_for(call: Call, masked_url: str) -> str:
    """A webhook's path is often all that guards it, so only an admin sees any of it."""
    if call.caller.has("admin") or not masked_url.lower().startswith("http"):
        return masked_url
    return f"{origin_of(masked_url.replace(MASK, 'x'))}/{MASK}"


def must_leave_it_to_a_person(call: Call, project: str) -> bool:
    """Whether the caller is an agent, whose acknowledgement would stop an escalation."""
    caller = call.caller
    if not any(one.escalates for one in call.catalog.incident_subscribers(project)):
        return False
    if call.is_by_tool or caller.is_person or caller.has("admin"):
        return call.is_by_tool
    return caller.has("findings") or any(
        one.made_by == caller.id and one.channel == "webhook"
        for one in call.catalog.all(Subscription).values()
    )


def _require_ownership(call: Call, subscription: Subscription) -> None:
    if subscription.made_by != call.caller.id and not call.caller.has("admin"):
        raise Forbidden("another key made this subscription; changing it needs the admin scope")
