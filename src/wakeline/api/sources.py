"""Routes for sources and connectors."""

from fastapi import Request

from wakeline.api.routing import Caller, json_router
from wakeline.catalog.specs import SourceSpec
from wakeline.operations import connectors, events, fields, sources
from wakeline.operations.context import Json

router = json_router("sources")


@router.get("/api/connectors")
async def list_connectors(call: Caller) -> Json:
    return await connectors.list_connectors(call)


@router.get("/api/sources")
async def list_sources(call: Caller) -> list[Json]:
    return await sources.list_sources(call)


@router.post("/api/sources", status_code=201)
async def create_source(call: Caller, spec: SourceSpec) -> Json:
    return await sources.create_source(call, spec)


@router.post("/api/sources/test")
async def poll_once_without_storing(call: Caller, spec: SourceSpec) -> Json:
    return await connectors.dry_run(call, spec)


@router.post("/api/sources/discover")
async def discover_a_config(call: Caller, request: connectors.DiscoverRequest) -> Json:
    return await connectors.discover(call, request)


@router.get("/api/sources/{name}")
async def get_source(call: Caller, name: str, request: Request) -> Json:
    return await sources.get_source(call, name, str(request.base_url))


@router.put("/api/sources/{name}")
async def update_source(call: Caller, name: str, spec: SourceSpec) -> Json:
    return await sources.update_source(call, name, spec)


@router.delete("/api/sources/{name}")
async def delete_source(
    call: Caller, name: str, purge_events: bool = False, cascade: bool = False
) -> Json:
    return await sources.delete_source(call, name, purge_events=purge_events, cascade=cascade)


@router.delete("/api/events")
async def purge_a_deleted_source(call: Caller, source: str) -> Json:
    return await sources.purge_deleted_source(call, source)


@router.post("/api/sources/{name}/pause")
async def pause_source(call: Caller, name: str) -> Json:
    return await sources.pause_source(call, name, paused=True)


@router.post("/api/sources/{name}/resume")
async def resume_source(call: Caller, name: str) -> Json:
    return await sources.pause_source(call, name, paused=False)


@router.post("/api/sources/{name}/poll")
async def poll_now(call: Caller, name: str) -> Json:
    return await sources.poll_now(call, name)


@router.get("/api/sources/{name}/events")
async def recent_events(
    call: Caller,
    name: str,
    limit: int = 50,
    before: str | None = None,
    include_payload: bool = False,
) -> list[Json]:
    return await events.recent_events(call, name, limit, before=before, payloads=include_payload)


@router.get("/api/sources/{name}/fields")
async def fields_with_coverage(call: Caller, name: str, limit: int = 500) -> Json:
    return await fields.source_fields(call, name, limit)


@router.post("/api/labels/preview")
async def preview_a_label(call: Caller, request: fields.PreviewRequest) -> Json:
    return await fields.preview_label(call, request)
