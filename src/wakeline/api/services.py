"""Routes for services. A service's name may have a slash in it."""

from typing import Any

from pydantic import ValidationError

from wakeline.api.routing import Caller, json_router
from wakeline.catalog.service_specs import ServiceSpec
from wakeline.model.durations import PositiveDuration, parse_duration
from wakeline.model.errors import Invalid
from wakeline.model.spec import InvalidSpec
from wakeline.operations import services
from wakeline.operations.context import Json

router = json_router("services")


@router.get("/api/services")
async def list_services(call: Caller, project: str | None = None) -> list[Json]:
    return await services.list_services(call, project)


@router.get("/api/services/{name:path}")
async def get_service(
    call: Caller, name: str, project: str | None = None, window: PositiveDuration = "1h"
) -> Json:
    return await services.get_service(call, name, project, parse_duration(window))


@router.put("/api/services/{name:path}")
async def declare_service(
    call: Caller, name: str, body: dict[str, Any], project: str | None = None
) -> Json:
    if body.get("name") not in (None, name):
        raise Invalid("must be the one in the URL; to rename, make it an alias", field="name")
    given = {key: value for key, value in body.items() if key not in services.REPORTED}
    try:
        spec = ServiceSpec(**given | {"name": name, "project": project or body.get("project")})
    except ValidationError as error:
        raise InvalidSpec.of(error) from None
    return await services.declare_service(call, spec)


@router.delete("/api/services/{name:path}")
async def remove_service(call: Caller, name: str, project: str | None = None) -> Json:
    return await services.remove_service(call, name, project)
