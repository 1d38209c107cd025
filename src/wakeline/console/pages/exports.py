"""Downloading an incident's wake as a redacted file."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from starlette.responses import StreamingResponse

from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import HtmlPage, Visit
from wakeline.model.errors import Conflict, Invalid, NotFound
from wakeline.operations.incident_views import show_incident
from wakeline.operations.incidents import load_incident
from wakeline.operations.wake_export import export_incident

pages = Pages()


@pages.get("/incidents/{incident_id}/export")
async def export(visit: Visit, incident_id: str) -> Answer:
    visit.caller.require("read", narrowed=True)
    incident, error = show_incident(*await load_incident(visit.call, incident_id)), ""
    if visit.query("download"):
        try:
            return await _download(visit, incident["incident_id"])
        except (Conflict, Invalid, NotFound) as refusal:
            error = refusal.message
    return HtmlPage("incidents/export.html", 400 if error else 200, incident=incident, error=error)


async def _download(visit: Visit, incident_id: str) -> StreamingResponse:
    sources, hide = (
        [*filter(None, map(str.strip, visit.query(name).split(",")))]
        for name in ("sources", "hide")
    )
    pieces = await export_incident(visit.call, incident_id, "", sources, hide, visit.query("cause"))
    first = await anext(pieces)  # a refusal comes before it

    async def whole() -> AsyncIterator[bytes]:
        async with aclosing(pieces):
            yield first
            async for piece in pieces:
                yield piece

    headers = {"content-disposition": f'attachment; filename="{incident_id}.ndjson.gz"'}
    return StreamingResponse(whole(), headers=headers, media_type="application/gzip")
