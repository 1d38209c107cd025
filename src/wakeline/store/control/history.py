"""Keeping the logs of what happened within an age and a count."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    FromClause,
    Table,
    delete,
    exists,
    func,
    literal,
    select,
    true,
    tuple_,
)

from wakeline.model.durations import Micros
from wakeline.model.events import PROBE
from wakeline.store.control.database import ControlDatabase, insert_into
from wakeline.store.control.schema import (
    alerts,
    attempts,
    audit,
    cooldowns,
    deliveries,
    episode_entities,
    episodes,
    firings,
    incidents,
    pruned,
    records,
    runs,
)

_ROWS_A_STEP = 500  # a step holds the lock that triggers and deliveries write under


class _Log(NamedTuple):
    table: Table
    time: ColumnElement[Any]
    is_over: ColumnElement[bool] = true()
    owner: ColumnElement[str] = literal("")
    cost: ColumnElement[float] = literal(0.0)
    # Each refers to it, with the condition under which such a row goes with it.
    parts: tuple[tuple[Column[str], ColumnElement[bool]], ...] = ()

    @property
    def order(self) -> ColumnElement[Any]:
        return self.table.c.get("opened_at", self.table.c.id)


def _is_delivered(dispatch_id: ColumnElement[str]) -> ColumnElement[bool]:
    return ~exists().where(deliveries.c.dispatch_id == dispatch_id, deliveries.c.state == "pending")


_LOGS = {
    "runs": _Log(
        runs,
        runs.c.queued_at,
        runs.c.status.not_in(("queued", "running")) & _is_delivered(runs.c.dispatch_id),
        runs.c.agent,
        runs.c.cost_usd,
    ),
    "firings": _Log(
        firings,
        firings.c.fired_at,
        firings.c.body.is_not(None)
        & _is_delivered(firings.c.dispatch_id)
        & ~exists().where(
            runs.c.dispatch_id == firings.c.dispatch_id, runs.c.status.in_(("queued", "running"))
        ),
        firings.c.trigger,
    ),
    "attempts": _Log(attempts, attempts.c.at),
    "audit": _Log(audit, audit.c.at),
    "incidents": _Log(
        incidents,
        incidents.c.resolved_at,
        incidents.c.resolved_at.is_not(None),
        incidents.c.trigger,
        parts=((alerts.c.incident, true()), (records.c.incident, ~records.c.teaches)),
    ),
    "episodes": _Log(
        episodes,
        episodes.c.resolved_at,
        episodes.c.resolved_at.is_not(None),
        episodes.c.trigger,
        parts=((episode_entities.c.episode, true()),),
    ),
}
LOGS = tuple(_LOGS)


class HistoryRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def prune(self, name: str, before: Micros, most: int) -> int:
        """Delete some of a log's rows that are too old or too many. Returns how many."""
        log = _LOGS[name]
        table = log.table
        newest_extra = select(log.order).order_by(log.order.desc()).offset(most).limit(1)
        with self._database.read() as connection:
            is_extra = log.order <= (connection.scalar(newest_extra) or 0)
            found = select(table.c.id).where((log.time < before) | is_extra, log.is_over)
            ids = connection.scalars(found.order_by(log.order).limit(_ROWS_A_STEP)).all()
        if not ids:
            return 0
        to_delete = table.c.id.in_(ids) & log.is_over  # again, as one may have been queued since
        cost = func.coalesce(func.sum(log.cost), 0)
        totals = select(literal(name), log.owner, func.count(), cost).where(to_delete)
        with self._database.write() as connection:
            tally = insert_into(connection, pruned).from_select(
                list(pruned.c), totals.group_by(log.owner)
            )
            sums = {one: pruned.c[one] + tally.excluded[one] for one in ("rows", "cost_usd")}
            connection.execute(
                tally.on_conflict_do_update(index_elements=pruned.primary_key, set_=sums)
            )
            for part, goes in log.parts:
                connection.execute(delete(part.table).where(part.in_(ids), goes))
            return connection.execute(delete(table).where(to_delete)).rowcount

    def prune_cooldowns(self, trigger: str, before: Micros) -> int:
        """Delete some of the trigger's cooldowns that began before then. Returns how many."""
        old = select(*cooldowns.primary_key).filter_by(trigger=trigger)
        old = old.where(cooldowns.c.since < before).limit(10 * _ROWS_A_STEP)
        with self._database.write() as connection:
            to_delete = tuple_(*cooldowns.primary_key).in_(old)
            return connection.execute(delete(cooldowns).where(to_delete)).rowcount

    def pruned(self, name: str) -> Mapping[str, int]:
        """How many rows of a log have been deleted, by trigger or agent."""
        with self._database.read() as connection:
            query = select(pruned.c.owner, pruned.c.rows).filter_by(log=name)
            return dict(connection.execute(query).all())

    def counts(self) -> dict[str, int]:
        tables: dict[str, FromClause] = {name: log.table for name, log in _LOGS.items()}
        tables["firings"] = select(firings.c.trigger).where(firings.c.trigger != PROBE).subquery()
        tables["cooldowns"] = cooldowns
        with self._database.read() as connection:
            return {
                name: connection.scalar(select(func.count()).select_from(table)) or 0
                for name, table in tables.items()
            }
