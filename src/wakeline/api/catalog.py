"""Routes for the catalog as a whole."""

from fastapi import Response

from wakeline.api.routing import Caller, comma_list, json_router
from wakeline.operations import catalog
from wakeline.operations.context import Json

router = json_router("catalog")


@router.get("/catalog")
async def list_the_catalog(call: Caller) -> Json:
    return await catalog.overview(call)


@router.get("/catalog/{handle}")
async def describe_a_source_or_trigger(call: Caller, handle: str) -> Json:
    return await catalog.describe(call, handle)


@router.get("/api/catalog/export")
async def export_as_yaml(
    call: Caller, sources: str = "", include_secrets: bool = False
) -> Response:
    text = await catalog.export(call, comma_list(sources), include_secrets=include_secrets)
    return Response(text, media_type="application/yaml")


@router.post("/api/catalog/import")
async def import_yaml(call: Caller, request: catalog.ImportRequest) -> Json:
    return await catalog.apply_catalog(call, request)
