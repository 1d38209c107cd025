"""Routes for looking at events."""

from wakeline.api.routing import Caller, comma_list, json_router
from wakeline.operations import events, fields, read, search
from wakeline.operations.context import Json

router = json_router("reading")


@router.post("/read")
async def read_an_entity(call: Caller, request: read.ReadRequest) -> Json:
    return await read.read(call, request)


@router.post("/api/search")
async def search_events(call: Caller, request: search.SearchRequest) -> Json:
    return await search.search(call, request)


@router.post("/api/stats")
async def count_against_the_window_before(call: Caller, request: read.StatsRequest) -> Json:
    return await read.stats(call, request)


@router.post("/api/projects/{project}/stats")
async def count_within_a_project(call: Caller, project: str, request: read.StatsRequest) -> Json:
    return await read.stats(call, request.model_copy(update={"project": project}))


@router.get("/api/events")
async def events_by_id(call: Caller, ids: str, include_payload: bool = True) -> Json:
    return await events.events_by_id(call, comma_list(ids), payloads=include_payload)


@router.get("/api/events/tail")
async def follow_new_events(
    call: Caller, after: str | None = None, sources: str = "", limit: int = events.MOST_EVENTS
) -> Json:
    return await events.follow_events(call, after, comma_list(sources), limit)


@router.get("/api/entities")
async def list_entities(call: Caller, label: str | None = None, limit: int = 50) -> Json:
    return await fields.entities(call, label, limit)
