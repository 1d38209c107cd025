"""What every JSON route shares: who is calling, how a body is read and how a reply is written."""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.datastructures import QueryParams

from wakeline.api.asgi import credential_in
from wakeline.model.documents import decode_text, parse_document
from wakeline.model.errors import Forbidden, Invalid, TooLarge, WakelineError
from wakeline.model.settings import MIB
from wakeline.model.spec import refuse_unknown_keys
from wakeline.operations.context import Call, Dependencies

_MAX_BODY_BYTES = 8 * MIB
_OPEN_TO_PROJECT_KEYS = (
    "/api/figures",
    "/api/handover",
    "/api/incidents",
    "/api/projects",
    "/api/services",
    "/api/silences",
    "/api/whoami",
    "/catalog",
    "/read",
    "/subscribe",
    "/unsubscribe",
)
_EVENTS_BY_ID = ("GET", "/api/events")  # every briefing names it


def dependencies_of(request: Request) -> Dependencies:
    deps: Dependencies = request.scope["deps"]
    return deps


async def _call(
    request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]
) -> Call:
    call: Call = request.state.call
    return call


Caller = Annotated[Call, Depends(_call)]


def json_response(
    body: object, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(body), status, headers, media_type="application/json")


def json_lines(updates: AsyncIterator[object]) -> Response:
    """The status has gone out before a later failure, so that is the last line."""

    async def lines() -> AsyncIterator[bytes]:
        try:
            async for update in updates:
                yield msgspec.json.encode(update) + b"\n"
        except WakelineError as error:
            yield msgspec.json.encode({"detail": str(error), "code": error.code}) + b"\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


class _JsonRequest(Request):
    """Its body is bounded, and is JSON whatever the Content-Type says, as `curl -d` sets none."""

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            body = bytearray()
            async for chunk in self.stream():
                body += chunk
                if len(body) > _MAX_BODY_BYTES:
                    raise TooLarge(f"the body is over the limit of {_MAX_BODY_BYTES // MIB} MiB")
            self._body = bytes(body)
        return self._body

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            document = parse_document(decode_text(await self.body()))
            document.items()  # checks the nesting
            self._json = document.value
        return self._json


class _JsonRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Awaitable[Any]], **options: Any) -> None:
        # msgspec writes stored payloads through unparsed, and is many times faster.
        @functools.wraps(endpoint)
        async def encoded(**arguments: Any) -> Response:
            result = await endpoint(**arguments)
            if isinstance(result, Response):
                return result
            return json_response(result, options.get("status_code") or 200)

        super().__init__(path, encoded, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        query = [parameter.alias for parameter in self.dependant.query_params]

        async def authenticated(request: Request) -> Response:
            # Before the body is read, so that a stranger cannot make the server parse one.
            deps = dependencies_of(request)
            request.state.call = Call(deps, deps.keyring.identify(credential_in(request.headers)))
            is_open_to_projects = (
                self.path.startswith(_OPEN_TO_PROJECT_KEYS)
                or (request.method, self.path) == _EVENTS_BY_ID
            )
            if request.state.call.caller.project and not is_open_to_projects:
                raise Forbidden("a project key reaches only its own project; use an instance key")
            headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
            # A client that fills in a URL's template leaves the unused parameters blank.
            pairs = request.scope["query_string"].split(b"&")
            request.scope["query_string"] = b"&".join(p for p in pairs if p.partition(b"=")[2])
            if request.method != "GET":  # with a misspelt dry_run, the change would be made
                refuse_unknown_keys(QueryParams(request.scope["query_string"]), query)
            request = _JsonRequest(request.scope, request.receive)
            if self.body_field and await request.body():
                body = await request.json()  # here, as FastAPI would hide what is wrong with it
                if isinstance(body, dict):
                    self._fill_in(body, request.path_params)
            return await handle(request)

        return authenticated

    def _fill_in(self, body: dict[str, Any], path: dict[str, str]) -> None:
        """The path gives the fields that it shares with the body's model."""
        model = self.body_field and self.body_field.field_info.annotation
        for key in path.keys() & getattr(model, "model_fields", {}):
            if key == "name" and str(body.get(key) or path[key]).strip() != path[key]:
                raise Invalid("must be the one in the URL, as it cannot be changed", field=key)
            body[key] = path[key]


def json_router(*tags: str) -> APIRouter:
    return APIRouter(route_class=_JsonRoute, tags=[*tags])


def comma_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
