"""Routes whose body or reply is not one JSON document, so no declaration gives them."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Annotated

from fastapi import Header, Request, Response
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from wakeline.api.ingest import read_body
from wakeline.api.routing import Caller, comma_list, json_lines, json_response, json_router
from wakeline.model.errors import WakelineError
from wakeline.operations import backtest, catalog, copies, wake_export
from wakeline.operations.context import Json

log = logging.getLogger(__name__)
router = json_router("streams")

_STALL_SECONDS = 300  # a client that stops reading must not keep retention waiting


class _Download(StreamingResponse):
    """An early failure is an ordinary error. A later one breaks the reply off, visibly."""

    def __init__(self, pieces: AsyncGenerator[bytes], media_type: str) -> None:
        super().__init__(pieces, media_type=media_type)
        self._pieces = pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._pieces) as pieces:
            piece: bytes | None = await anext(pieces, b"")
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            hung_up = asyncio.create_task(self.listen_for_disconnect(receive))
            try:
                while piece is not None and not hung_up.done():
                    async with asyncio.timeout(_STALL_SECONDS):
                        await send({"type": "http.response.body", "body": piece, "more_body": True})
                    piece = await anext(pieces, None)
                await send({"type": "http.response.body"})
            except (WakelineError, TimeoutError) as error:
                log.error("%s was broken off: %s", scope["path"], str(error) or "it was not read")
            finally:
                hung_up.cancel()


@router.post("/api/backup")
async def take_a_backup(call: Caller, x_wakeline_proof: Annotated[str, Header()] = "") -> Response:
    return _Download(await copies.backup(call, x_wakeline_proof), "application/zip")


@router.get("/api/events/export")
async def export_events(
    call: Caller, sources: str = "", since: str | None = None, until: str | None = None
) -> Response:
    lines = await copies.export_events(call, comma_list(sources), since, until)
    return _Download(lines, "application/x-ndjson")


@router.get("/api/incidents/{incident_id}/export")
async def export_incident(
    call: Caller,
    incident_id: str,
    dispatch_id: str = "",
    sources: str = "",
    hide: str = "",
    cause: str = "",
) -> Response:
    pieces = await wake_export.export_incident(
        call, incident_id, dispatch_id, comma_list(sources), comma_list(hide), cause
    )
    return _Download(pieces, "application/gzip")


@router.post("/api/events/import")
async def import_events(
    call: Caller, request: Request, source: str | None = None, first_line: int = 1
) -> Json:
    reader = partial(read_body, request.receive, request.headers)
    return await copies.import_events(call, reader, source, first_line)


@router.get("/api/catalog/export")
async def export_as_yaml(
    call: Caller, sources: str = "", include_secrets: bool = False
) -> Response:
    text = await catalog.export(call, comma_list(sources), include_secrets=include_secrets)
    return Response(text, media_type="application/yaml")


@router.post("/api/backtest")
async def replay_a_trigger_or_a_project(
    call: Caller, request: backtest.BacktestRequest, progress: bool = False
) -> Response:
    if progress:
        return json_lines(await backtest.backtest_with_progress(call, request))
    return json_response(await backtest.backtest(call, request))
