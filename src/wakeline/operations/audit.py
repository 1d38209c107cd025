"""Who changed the catalog, a key or an incident, and when."""

import asyncio

import msgspec

from wakeline.model.errors import Invalid
from wakeline.model.times import iso
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import reads

_MOST_CHANGES = 500


@reads("GET /api/audit", scope="admin")
async def list_changes(
    call: Call,
    limit: int = 100,
    *,
    before: int | None = None,
    actor: str | None = None,
    kind: str | None = None,
    name: str | None = None,
) -> list[Json]:
    """Newest first. `before` is a change's id, for the next page."""
    if before is not None and not 0 <= before < 2**63:
        raise Invalid("give the id of a change", field="before")
    limit, rows = max(1, min(limit, _MOST_CHANGES)), call.deps.control.audit
    found = await asyncio.to_thread(rows.newest, limit, before, actor=actor, kind=kind, name=name)
    return [
        {"id": number, **msgspec.structs.asdict(change), "at": iso(change.at)}
        for number, change in found.items()
    ]
