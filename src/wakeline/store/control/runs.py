"""The log of agents' runs, with their findings."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Select, delete, func, select

from wakeline.model.durations import Micros
from wakeline.model.firings import Firing
from wakeline.model.runs import Run
from wakeline.store.control.database import ControlDatabase, insert_new
from wakeline.store.control.schema import (
    alerts,
    episode_entities,
    episodes,
    firings,
    incidents,
    records,
    runs,
)


class RunRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def add(self, run: Run) -> bool:
        """False if it is there already, which then stays as it is."""
        with self._database.write() as connection:
            adding = insert_new(connection, runs).returning(runs.c.id)
            return connection.scalar(adding, run_row(run)) is not None

    def get(self, run_id: str) -> Run | None:
        return next(iter(fetch_runs(self._database, select(runs).filter_by(run_id=run_id))), None)

    def newest(
        self,
        limit: int,
        before: str | None = None,
        *,
        until: Micros | None = None,
        with_finding: bool = False,
        without_firing: bool = False,
        **equal: str | None,
    ) -> list[Run]:
        """`before` is a run id; `equal` narrows by column, unless None."""
        query = select(runs).where(*_equal(runs, equal))
        if before:
            mark = runs.alias()
            mark_id = select(mark.c.id).filter_by(run_id=before).scalar_subquery()
            query = query.where(runs.c.id < mark_id)
        if until is not None:
            query = query.where(runs.c.queued_at < until)
        if with_finding:
            query = query.where(runs.c.event_id.is_not(None))
        if without_firing:
            query = query.where(runs.c.dispatch_id.is_(None))
        return fetch_runs(self._database, query.order_by(runs.c.id.desc()).limit(limit))

    def of_firings(self, dispatch_ids: Sequence[str]) -> dict[str, list[Run]]:
        query = select(runs).where(runs.c.dispatch_id.in_(dispatch_ids)).order_by(runs.c.id)
        found: dict[str, list[Run]] = {dispatch_id: [] for dispatch_id in dispatch_ids}
        for run in fetch_runs(self._database, query):
            found[run.dispatch_id or ""].append(run)
        return found

    def findings_on(self, incident: str, limit: int) -> list[Run]:
        """The newest runs that the incident's wakes and firings began, and that have a finding."""
        woke = select(firings.c.dispatch_id).filter_by(incident=incident)
        query = select(runs).where(runs.c.dispatch_id.in_(woke), runs.c.finding.is_not(None))
        return fetch_runs(self._database, query.order_by(runs.c.id.desc()).limit(limit))

    def firings(
        self,
        limit: int,
        before: str | None,
        until: Micros | None,
        *,
        agent: str | None,
        outcome: str | None,
        **equal: str | None,
    ) -> list[Firing]:
        """The newest firings; with `agent` or `outcome`, only those that have such a run."""
        query = select(firings).where(*_equal(firings, equal), firings.c.notice.is_(None))
        if before:
            mark = firings.alias()
            mark_id = select(mark.c.id).filter_by(dispatch_id=before).scalar_subquery()
            query = query.where(firings.c.id < mark_id)
        if until is not None:
            query = query.where(firings.c.fired_at < until)
        if tests := _equal(runs, {"agent": agent, "outcome": outcome}):
            query = query.where(firings.c.dispatch_id.in_(select(runs.c.dispatch_id).where(*tests)))
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(firings.c.id.desc()).limit(limit)).all()
            return msgspec.convert(rows, list[Firing], from_attributes=True)

    def count(self) -> int:
        with self._database.read() as connection:
            return connection.scalar(select(func.count()).select_from(runs)) or 0

    def purge_project(self, project: str) -> int:
        """Forget its runs, firings, records and resolved incidents. Returns how many firings."""
        with self._database.write() as connection:
            connection.execute(delete(runs).filter_by(project=project))
            connection.execute(delete(records).filter_by(project=project))
            for parts, table in (
                (alerts.c.incident, incidents),
                (episode_entities.c.episode, episodes),
            ):
                over = (table.c.project == project) & table.c.resolved_at.is_not(None)
                connection.execute(
                    delete(parts.table).where(parts.in_(select(table.c.id).where(over)))
                )
                connection.execute(delete(table).where(over))
            return connection.execute(delete(firings).filter_by(project=project)).rowcount


def fetch_runs(database: ControlDatabase, query: Select[Any]) -> list[Run]:
    with database.read() as connection:
        return msgspec.convert(connection.execute(query).all(), list[Run], from_attributes=True)


def run_row(run: Run) -> dict[str, Any]:
    row: dict[str, Any] = msgspec.to_builtins(run)
    return row | {"outcome": run.outcome}


def _equal(table: Any, values: dict[str, str | None]) -> list[ColumnElement[bool]]:
    return [table.c[name] == value for name, value in values.items() if value is not None]
