"""How the server as a whole is doing."""

import asyncio
from collections.abc import Iterator

from wakeline import __version__
from wakeline.catalog.entries import Source
from wakeline.catalog.upgrades import upgrade_notices
from wakeline.model.durations import DAY, MINUTE, SECOND, format_duration
from wakeline.model.errors import Unavailable
from wakeline.model.events import PROBE
from wakeline.model.values import counted
from wakeline.operations.context import Call, Json, Parts
from wakeline.store.control.history import LOGS
from wakeline.upkeep.lost_events import describe
from wakeline.upkeep.storage import WARN_DAYS_AHEAD

_DEGRADED_AT_PERCENT = 90
_LOSS_SHOWN_FOR = DAY
FAILURES = "failures"
AGENT_ROLES = ("model provider", "built-in agent")
Failure = tuple[str, str, str]  # the role and name of what fails, and why


async def health(parts: Parts, *, with_deliveries: bool = True) -> Json:
    """For anyone, so with auth on it names nothing."""
    usage = parts.storage.usage()
    named = not parts.keyring.enforced
    troubles = list(_troubles(parts, named))
    if (failed := parts.failed_deliveries.total) and with_deliveries:
        count = counted(failed, "delivery", "deliveries")
        troubles.append(f"{count} failed for good; see `wakeline deliveries`")
    is_down = usage.full or parts.writer.failure or parts.watchdog.is_failing
    shown = {
        "status": "down" if is_down else "degraded" if troubles else "ok",
        "failed_deliveries": failed,
        "auth_required": parts.keyring.enforced,
        "sources": list(parts.keeper.current.all(Source)) if named else [],
        "pct_used": usage.pct_used,
        "size_bytes": usage.data_bytes + usage.wal_bytes,
        **_outlook(parts),
        "version": __version__,
        "uptime_seconds": (parts.clock.now() - parts.started_at) // SECOND,
    }
    return shown | {"detail": "; ".join(troubles)} if troubles else shown


def check_readiness(parts: Parts) -> None:
    """Raises Unavailable while an event cannot be stored."""
    if parts.storage.usage().full or parts.writer.failure:
        raise Unavailable("events cannot be stored now; /health says why")


async def usage(call: Call) -> Json:
    call.caller.require("read")
    parts = call.parts
    used = parts.storage.usage()
    deliveries = await asyncio.to_thread(parts.control.outbox.counts)
    declared = call.catalog.all(Source)
    totals = sorted(item for item in parts.writer.totals.items() if item[0] != PROBE)
    return {
        "data_dir": str(parts.data_dir.path),
        "db_bytes": used.db_bytes,
        "wal_bytes": used.wal_bytes,
        "events": sum(total.events for _, total in totals),
        "sources": [
            {"name": name, "events": total.events, "bytes": None, "deleted": name not in declared}
            for name, total in totals
        ],
        "agent_runs": await asyncio.to_thread(parts.control.runs.count),
        "open_incidents": await asyncio.to_thread(parts.control.incidents.count_open),
        "dispatch_deliveries": sum(counts.total() for counts in deliveries.values()),
        "disk_total": used.disk_total,
        "disk_free": used.disk_free,
        "max_bytes": used.max_bytes,
        "max_bytes_source": "env" if parts.settings.max_data_bytes else "volume",
        "pct_used": used.pct_used,
        "ingest_paused": used.full,
        "reusable_bytes": used.reusable_bytes,
        **_outlook(parts),
        "nodes": parts.peers.nodes(),
        "history": await asyncio.to_thread(_history, parts),
        "upgrade_notices": upgrade_notices(call.catalog, parts.clock.now()),
    }


def _outlook(parts: Parts) -> Json:
    storage = parts.storage
    return {"growth_bytes_per_day": storage.growth_a_day(), "days_until_full": storage.days_left()}


def _history(parts: Parts) -> Json:
    rows = parts.control.history
    return {
        "kept_for": format_duration(parts.settings.history_age),
        "most_rows": parts.settings.history_rows,
        "rows": rows.counts(),
        "pruned": {name: sum(rows.pruned(name).values()) for name in LOGS},
    }


def storage_trouble(parts: Parts, *, named: bool = True) -> str | None:
    usage = parts.storage.usage()
    if usage.full:
        return "storage is full, so ingest is paused"
    if parts.writer.failure:
        return parts.writer.failure if named else "events cannot be stored"
    if damage := parts.control.damage or parts.events.damage:
        return damage if named else "a store is damaged"
    if usage.pct_used >= _DEGRADED_AT_PERCENT:
        return f"storage is {usage.pct_used:.0f}% full"
    if (days := parts.storage.days_left()) is not None and days <= WARN_DAYS_AHEAD:
        return f"storage will be full in {days:g} days; set a retention on sources, or add room"
    if parts.loss and parts.clock.now() < parts.loss.found_at + _LOSS_SHOWN_FOR:
        return describe(parts.loss) if named else "the event store has lost events"
    return None


def _troubles(parts: Parts, named: bool) -> Iterator[str]:
    if trouble := storage_trouble(parts, named=named):
        yield trouble
    # Only on a cluster, whose arrival times never go back.
    if (behind := parts.writer.now() - parts.clock.now()) > MINUTE:
        yield (
            f"the clock is {format_duration(behind // MINUTE * MINUTE)} behind the last event's "
            "arrival; windows and cooldowns stand still until it has caught up"
        )
    for role, name, reason in failures(parts):
        yield f"{role} {name}: {reason}" if named else f"a {role} is failing"


def own_failures(parts: Parts) -> list[Failure]:
    pools = (parts.polling, parts.evaluator, parts.grouper, parts.outbox, parts.runner)
    workers = (*(pool.workers for pool in pools), parts.chores, parts.shared_chores)
    failing = [(one.role, one.failures) for one in workers]
    failing += [("trigger", parts.composer.failures), ("node", parts.peers.failures)]
    failing.append(("check", parts.watchdog.failures))
    failing += zip(AGENT_ROLES, (parts.providers.failures, parts.runner.failures), strict=True)
    return [(role, name, why) for role, reasons in failing for name, why in reasons.items()]


def failures(parts: Parts) -> list[Failure]:
    """Of every node."""
    others = [tuple(one) for report in parts.peers.reports(FAILURES) for one in report]
    return list(dict.fromkeys(own_failures(parts) + others))
