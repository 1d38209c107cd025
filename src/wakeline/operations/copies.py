"""Taking a backup, and moving events out and in."""

import asyncio
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import nullcontext

from wakeline.catalog.entries import Source
from wakeline.model.documents import decode_text
from wakeline.model.durations import parse_duration
from wakeline.model.errors import Conflict, Forbidden, Invalid, Unavailable
from wakeline.model.selection import Selection
from wakeline.model.settings import NO_BACKUP
from wakeline.model.times import parse_time
from wakeline.operations.context import Call, Dependencies, Json
from wakeline.operations.ingest import BodyReader
from wakeline.runtime.threads import gives_way
from wakeline.upkeep.backup import archive, pieces
from wakeline.upkeep.past_events import PastReader, not_yet_stored


async def backup(call: Call, proof: str) -> AsyncGenerator[bytes]:
    """It holds the encrypted catalog, so it is only for those who could already open that."""
    call.caller.require("admin")
    deps = call.deps
    if deps.settings.control_url:
        raise Conflict(NO_BACKUP)
    if not deps.catalog_manager.vault.accepts(proof):
        raise Forbidden(
            "a backup holds secrets, so it also needs the server's secret key: run `wakeline "
            "backup` with the server's --data-dir, or with its WAKELINE_SECRET_KEY"
        )
    now = deps.clock.now()
    made = archive(
        deps.data_dir,
        deps.control,
        deps.events,
        lambda: deps.writer.head,
        now,
        has_auth=deps.keyring.enforced,
    )
    return streamed(deps, made)


async def export_events(
    call: Call, sources: Sequence[str] = (), since: str | None = None, until: str | None = None
) -> AsyncGenerator[bytes]:
    """As NDJSON, in order of arrival. `since` is included, and `until` is not."""
    call.caller.require("admin")
    deps = call.deps
    selection = Selection(
        call.readable(sources=sources),
        start=parse_time(since, "since") - 1 if since else None,
        end=parse_time(until, "until") - 1 if until else None,
        upto=deps.writer.head,
    )
    if (
        selection.start is not None
        and selection.end is not None
        and selection.start > selection.end
    ):
        raise Invalid("is after `until`; swap the two", field="since")

    def lines() -> Generator[bytes]:
        with deps.data_dir.scratch_file() as file:
            for _ in deps.events.copies.as_ndjson(selection, file):
                yield from pieces(file)

    return streamed(deps, lines())


async def import_events(
    call: Call, read_body: BodyReader, source: str | None = None, first_line: int = 1
) -> Json:
    """History, which wakes nobody. The same lines can be sent again, and are stored once."""
    call.caller.require("admin")
    deps, catalog, now = call.deps, call.catalog, call.deps.writer.now()
    reply = dict.fromkeys(("imported", "duplicates", "past_retention"), 0)
    with deps.intake.budget.claim("", is_bulk=True) as claim:
        text = decode_text(await read_body(claim))
        async with deps.importing:
            read = await deps.copier.run(PastReader(catalog, source, now).read, text, first_line)
            await deps.writer.write([])  # settles any write that an earlier try left in doubt
            for name, pasts in read.items():
                events = await deps.copier.run(not_yet_stored, pasts, deps.events.log)
                reply["imported"] += await deps.writer.write(events)
                reply["duplicates"] += len(pasts) - len(events)
                if retention := catalog.get(Source, name).retention:
                    oldest = now - parse_duration(retention)
                    reply["past_retention"] += sum((e.arrival or now) < oldest for e in events)
    return reply


async def streamed(
    deps: Dependencies, made: Generator[bytes], *, give_way: bool = False
) -> AsyncGenerator[bytes]:
    """With `give_way`, it holds up neither a wake's queries nor retention."""

    def next_piece() -> bytes | None:
        gives_way.set(give_way)
        return next(made, None)

    with nullcontext() if give_way else deps.expiry.paused():
        try:
            while (piece := await deps.copier.run(next_piece)) is not None:
                yield piece
        except OSError as error:
            raise Unavailable(f"cannot write in the data directory: {error.strerror}") from None
        finally:
            await asyncio.shield(deps.copier.run(made.close))
