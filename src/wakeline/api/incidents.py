"""Routes for incidents and silences, and for questioning a trigger."""

from typing import Annotated

from fastapi import Body, Response

from wakeline.api.routing import Caller, json_lines, json_response, json_router
from wakeline.model.silences import SilenceSpec
from wakeline.operations import backtest, incidents, silences, why
from wakeline.operations.context import Json
from wakeline.store.control.incidents import State

router = json_router("incidents")
_By = Annotated[str | None, Body(embed=True, max_length=128, description="Unset: the key's name.")]


@router.get("/api/incidents")
async def list_incidents(
    call: Caller,
    limit: int = 100,
    before: str | None = None,
    state: State | None = None,
    trigger: str | None = None,
    service: str | None = None,
) -> list[Json]:
    return await incidents.list_incidents(
        call, limit, before=before, state=state, trigger=trigger, service=service
    )


@router.get("/api/incidents/{incident_id}")
async def get_incident(call: Caller, incident_id: str) -> Json:
    return await incidents.get_incident(call, incident_id)


@router.post("/api/incidents/{incident_id}/acknowledge")
async def acknowledge_incident(call: Caller, incident_id: str, by: _By = None) -> Json:
    return await incidents.acknowledge_incident(call, incident_id, by)


@router.post("/api/incidents/{incident_id}/resolve")
async def resolve_incident(call: Caller, incident_id: str, by: _By = None) -> Json:
    return await incidents.resolve_incident(call, incident_id, by)


@router.post("/api/incidents/{incident_id}/merge")
async def merge_incident_into_another(
    call: Caller,
    incident_id: str,
    into: Annotated[str, Body(max_length=128, description="The incident that stays.")],
    by: _By = None,
) -> Json:
    return await incidents.merge_incident(call, incident_id, into, by)


@router.post("/api/incidents/{incident_id}/split")
async def split_members_off_an_incident(
    call: Caller,
    incident_id: str,
    members: Annotated[list[str], Body(max_length=500, description="Their ids, keys or services.")],
    by: _By = None,
) -> Json:
    return await incidents.split_incident(call, incident_id, members, by)


@router.get("/api/silences")
async def list_silences(call: Caller) -> list[Json]:
    return await silences.list_silences(call)


@router.post("/api/silences", status_code=201)
async def create_silence(call: Caller, spec: SilenceSpec) -> Json:
    return await silences.create_silence(call, spec)


@router.delete("/api/silences/{name}")
async def delete_silence(call: Caller, name: str) -> Json:
    return await silences.delete_silence(call, name)


@router.post("/api/backtest")
async def replay_a_trigger_or_a_project(
    call: Caller, request: backtest.BacktestRequest, progress: bool = False
) -> Response:
    if progress:
        return json_lines(await backtest.backtest_with_progress(call, request))
    return json_response(await backtest.backtest(call, request))


@router.get("/api/triggers/{name}/why")
async def explain_a_wake_or_its_absence(
    call: Caller, name: str, entity: str, at: str | None = None
) -> Json:
    return await why.why(call, name, entity, at)
