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
from wakeline.operations.context import Call, Dependencies, Json
from wakeline.operations.declaration import reads
from wakeline.store.control.history import LOGS
from wakeline.upkeep.lost_events import describe
from wakeline.upkeep.storage import WARN_DAYS_AHEAD

_DEGRADED_AT_PERCENT = 90
_LOSS_SHOWN_FOR = DAY
FAILURES = "failures"
AGENT_ROLES = ("model provider", "built-in agent")
Failure = tuple[str, str, str]  # the role and name of what fails, and why


async def health(deps: Dependencies, *, with_deliveries: bool = True) -> Json:
    """For anyone, so with auth on it names nothing."""
    usage = deps.storage.usage()
    named = not deps.keyring.enforced
    problems = list(_problems(deps, named))
    if (failed := deps.failed_deliveries.total) and with_deliveries:
        count = counted(failed, "delivery", "deliveries")
        problems.append(f"{count} failed for good; see `wakeline deliveries`")
    is_down = usage.full or deps.writer.failure or deps.watchdog.is_failing
    shown = {
        "status": "down" if is_down else "degraded" if problems else "ok",
        "failed_deliveries": failed,
        "auth_required": deps.keyring.enforced,
        "sources": list(deps.catalog_manager.current.all(Source)) if named else [],
        "pct_used": usage.pct_used,
        "size_bytes": usage.data_bytes + usage.wal_bytes,
        **_outlook(deps),
        "version": __version__,
        "uptime_seconds": (deps.clock.now() - deps.started_at) // SECOND,
    }
    return shown | {"detail": "; ".join(problems)} if problems else shown


def check_readiness(deps: Dependencies) -> None:
    """Raises Unavailable while an event cannot be stored."""
    if deps.storage.usage().full or deps.writer.failure:
        raise Unavailable("events cannot be stored now; /health says why")


@reads("GET /api/usage")
async def usage(call: Call) -> Json:
    deps = call.deps
    used = deps.storage.usage()
    deliveries = await asyncio.to_thread(deps.control.outbox.counts)
    declared = call.catalog.all(Source)
    totals = sorted(item for item in deps.writer.totals.items() if item[0] != PROBE)
    return {
        "data_dir": str(deps.data_dir.path),
        "db_bytes": used.db_bytes,
        "wal_bytes": used.wal_bytes,
        "events": sum(total.events for _, total in totals),
        "sources": [
            {"name": name, "events": total.events, "bytes": None, "deleted": name not in declared}
            for name, total in totals
        ],
        "agent_runs": await asyncio.to_thread(deps.control.runs.count),
        "open_incidents": await asyncio.to_thread(deps.control.incidents.count_open),
        "dispatch_deliveries": sum(counts.total() for counts in deliveries.values()),
        "disk_total": used.disk_total,
        "disk_free": used.disk_free,
        "max_bytes": used.max_bytes,
        "max_bytes_source": "env" if deps.settings.max_data_bytes else "volume",
        "pct_used": used.pct_used,
        "ingest_paused": used.full,
        "reusable_bytes": used.reusable_bytes,
        **_outlook(deps),
        "nodes": deps.peers.nodes(),
        "history": await asyncio.to_thread(_history, deps),
        "upgrade_notices": upgrade_notices(call.catalog, deps.clock.now()),
    }


def _outlook(deps: Dependencies) -> Json:
    storage = deps.storage
    return {"growth_bytes_per_day": storage.growth_a_day(), "days_until_full": storage.days_left()}


def _history(deps: Dependencies) -> Json:
    rows = deps.control.history
    return {
        "kept_for": format_duration(deps.settings.history_age),
        "most_rows": deps.settings.history_rows,
        "rows": rows.counts(),
        "pruned": {name: sum(rows.pruned(name).values()) for name in LOGS},
    }


def storage_problem(deps: Dependencies, *, named: bool = True) -> str | None:
    usage = deps.storage.usage()
    if usage.full:
        return "storage is full, so ingest is paused"
    if deps.writer.failure:
        return deps.writer.failure if named else "events cannot be stored"
    if damage := deps.control.damage or deps.events.damage:
        return damage if named else "a store is damaged"
    if usage.pct_used >= _DEGRADED_AT_PERCENT:
        return f"storage is {usage.pct_used:.0f}% full"
    if (days := deps.storage.days_left()) is not None and days <= WARN_DAYS_AHEAD:
        return f"storage will be full in {days:g} days; set a retention on sources, or add room"
    if deps.loss and deps.clock.now() < deps.loss.found_at + _LOSS_SHOWN_FOR:
        return describe(deps.loss) if named else "the event store has lost events"
    return None


def _problems(deps: Dependencies, named: bool) -> Iterator[str]:
    if problem := storage_problem(deps, named=named):
        yield problem
    # Only on a cluster, whose arrival times never go back.
    if (behind := deps.writer.now() - deps.clock.now()) > MINUTE:
        yield (
            f"the clock is {format_duration(behind // MINUTE * MINUTE)} behind the last event's "
            "arrival; windows and cooldowns stand still until it has caught up"
        )
    for role, name, reason in failures(deps):
        yield f"{role} {name}: {reason}" if named else f"a {role} is failing"


def own_failures(deps: Dependencies) -> list[Failure]:
    pools = (deps.polling, deps.evaluator, deps.grouper, deps.outbox, deps.runner)
    workers = (*(pool.workers for pool in pools), deps.slack_jobs, deps.chores, deps.shared_chores)
    failing = [(one.role, one.failures) for one in workers]
    failing += [("trigger", deps.composer.failures), ("node", deps.peers.failures)]
    failing.append(("check", deps.watchdog.failures))
    failing += zip(AGENT_ROLES, (deps.providers.failures, deps.runner.failures), strict=True)
    return [(role, name, why) for role, reasons in failing for name, why in reasons.items()]


def failures(deps: Dependencies) -> list[Failure]:
    """Of every node."""
    others = [tuple(one) for report in deps.peers.reports(FAILURES) for one in report]
    return list(dict.fromkeys(own_failures(deps) + others))
