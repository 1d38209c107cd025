"""Routes for triggers, their subscribers and their firings."""

from typing import Annotated

from fastapi import Body

from wakeline.api.routing import Caller, json_router
from wakeline.catalog.specs import SubscriptionSpec
from wakeline.model.triggers import Per, TriggerSpec
from wakeline.operations import failed_deliveries, firings, subscriptions, triggers
from wakeline.operations.context import Json
from wakeline.operations.failed_deliveries import FailedFilter, Redelivery

router = json_router("triggers")


@router.get("/api/triggers")
async def list_triggers(call: Caller) -> list[Json]:
    return await triggers.list_triggers(call)


@router.post("/api/triggers", status_code=201)
async def create_trigger(call: Caller, spec: TriggerSpec) -> Json:
    return await triggers.create_trigger(call, spec)


@router.get("/api/triggers/{name}")
async def get_trigger(call: Caller, name: str) -> Json:
    return await triggers.get_trigger(call, name)


@router.put("/api/triggers/{name}")
async def update_trigger(call: Caller, name: str, spec: TriggerSpec) -> Json:
    return await triggers.update_trigger(call, name, spec)


@router.delete("/api/triggers/{name}")
async def delete_trigger(call: Caller, name: str) -> Json:
    return await triggers.delete_trigger(call, name)


@router.post("/api/triggers/{name}/pause")
async def pause_trigger(call: Caller, name: str) -> Json:
    return await triggers.pause_trigger(call, name, paused=True)


@router.post("/api/triggers/{name}/resume")
async def resume_trigger(call: Caller, name: str) -> Json:
    return await triggers.pause_trigger(call, name, paused=False)


@router.post("/subscribe")
async def subscribe(call: Caller, spec: SubscriptionSpec) -> Json:
    return await subscriptions.subscribe(call, spec)


@router.post("/unsubscribe")
async def unsubscribe(call: Caller, subscription_id: Annotated[str, Body(embed=True)]) -> Json:
    return await subscriptions.unsubscribe(call, subscription_id)


@router.get("/api/subscriptions")
async def list_subscriptions(call: Caller) -> list[Json]:
    return await subscriptions.list_subscriptions(call)


@router.get("/api/activity/dispatches")
async def list_firings(
    call: Caller,
    limit: int = 100,
    before: str | None = None,
    trigger: str | None = None,
    key: str | None = None,
    per: Per | None = None,
) -> list[Json]:
    return await firings.list_firings(call, limit, before=before, trigger=trigger, key=key, per=per)


@router.get("/api/activity/dispatches/{dispatch_id}")
async def get_firing(call: Caller, dispatch_id: str) -> Json:
    return await firings.get_firing(call, dispatch_id)


@router.post("/api/activity/dispatches/{dispatch_id}/redeliver")
async def send_again(call: Caller, dispatch_id: str, subscription_id: str | None = None) -> Json:
    return await firings.redeliver(call, dispatch_id, subscription_id)


@router.get("/api/deliveries/failed")
async def list_failed_deliveries(
    call: Caller,
    subscription_id: str | None = None,
    trigger: str | None = None,
    since: str | None = None,
    limit: int = 100,
) -> Json:
    chosen = FailedFilter(subscription_id=subscription_id, trigger=trigger, since=since)
    return await failed_deliveries.list_failed(call, chosen, limit)


@router.post("/api/deliveries/failed/redeliver")
async def send_failed_deliveries_again(call: Caller, request: Redelivery) -> Json:
    return await failed_deliveries.redeliver_failed(call, request)


@router.post("/api/deliveries/failed/dismiss")
async def dismiss_failed_deliveries(call: Caller, chosen: FailedFilter) -> Json:
    return await failed_deliveries.dismiss_failed(call, chosen)
