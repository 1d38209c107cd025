"""How the server as a whole is doing."""

import asyncio
from collections.abc import Iterator

from wakeline import __version__
from wakeline.catalog.entries import Source
from wakeline.model.durations import SECOND
from wakeline.operations.context import Call, Json, Parts
from wakeline.store.data_dir import Usage

_DEGRADED_AT_PERCENT = 90


async def health(parts: Parts) -> Json:
    """For anyone, so with auth on it names nothing."""
    usage = parts.data_dir.usage(parts.settings)
    named = not parts.keyring.enforced
    troubles = list(_troubles(parts, usage, named))
    is_down = usage.full or parts.writer.failure
    shown = {
        "status": "down" if is_down else "degraded" if troubles else "ok",
        "auth_required": parts.keyring.enforced,
        "sources": list(parts.keeper.current.all(Source)) if named else [],
        "pct_used": usage.pct_used,
        "version": __version__,
        "uptime_seconds": (parts.clock.now() - parts.started_at) // SECOND,
    }
    return shown | {"detail": "; ".join(troubles)} if troubles else shown


async def usage(call: Call) -> Json:
    call.caller.require("read")
    parts = call.parts
    used = parts.data_dir.usage(parts.settings)
    deliveries = await asyncio.to_thread(parts.control.outbox.counts)
    totals = sorted(parts.writer.totals.items())
    return {
        "data_dir": str(parts.data_dir.path),
        "db_bytes": used.db_bytes,
        "wal_bytes": used.wal_bytes,
        "events": sum(total.events for _, total in totals),
        "sources": [{"name": name, "events": t.events, "bytes": None} for name, t in totals],
        "agent_runs": await asyncio.to_thread(parts.control.runs.count),
        "dispatch_deliveries": sum(counts.total() for counts in deliveries.values()),
        "disk_total": used.disk_total,
        "disk_free": used.disk_free,
        "max_bytes": used.max_bytes,
        "max_bytes_source": "env" if parts.settings.max_data_bytes else "volume",
        "pct_used": used.pct_used,
        "ingest_paused": used.full,
    }


def _troubles(parts: Parts, usage: Usage, named: bool) -> Iterator[str]:
    if usage.full:
        yield "storage is full, so ingest is paused"
    elif parts.writer.failure:
        yield parts.writer.failure if named else "events cannot be stored"
    elif usage.pct_used >= _DEGRADED_AT_PERCENT:
        yield f"storage is {usage.pct_used:.0f}% full"
    pools = (parts.polling.workers, parts.evaluator.workers, parts.outbox.workers, parts.chores)
    failing = [(pool.role, pool.failures) for pool in pools]
    for role, failures in [*failing, ("trigger", parts.composer.failures)]:
        for name, reason in failures.items():
            yield f"{role} {name}: {reason}" if named else f"a {role} is failing"
