"""Figures over many incidents, and those of a shift. They read indexes, and no incident's state."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, case, func, select

from wakeline.model.durations import Micros
from wakeline.model.events import PROBE
from wakeline.store.control.database import ControlDatabase
from wakeline.store.control.schema import firings, incidents, records

_is_whole = incidents.c.merged_into.is_(None)  # a merged one counts in the one that it went into


class Timing(NamedTuple):
    incidents: int
    median: Micros | None


class Noise(NamedTuple):
    trigger: str
    firings: int
    opened: int  # incidents


class Figures(NamedTuple):
    incidents: int
    judged: int
    right: int
    firings: int  # of the incidents that woke somebody
    wakes: int
    to_acknowledge: Timing
    to_resolve: Timing
    noisiest: list[Noise]


class ReportRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def figures(
        self, since: Micros, project: str | None, schedules: Collection[str], most: int
    ) -> Figures:
        """Of the incidents that opened since then. `schedules` fire by design, so are no noise."""
        among = _of(incidents, project, incidents.c.opened_at >= since)
        whole = [*among, _is_whole]
        totals = select(
            func.count(case((_is_whole, 1))),
            func.sum(case((_is_whole & (incidents.c.wakes > 0), incidents.c.firings))),
            func.sum(incidents.c.wakes),
            func.count(case((_is_whole, incidents.c.acknowledged_at))),
            func.count(case((_is_whole, incidents.c.resolved_at))),
        )
        # Only a record with a cause outlives its incident, so those would skew the share.
        is_kept = select(incidents.c.id).filter_by(id=records.c.incident).exists()
        verdicts = select(func.count(), func.count(case((records.c.first_was_right, 1)))).where(
            *_of(records, project, records.c.opened_at >= since),
            records.c.first_was_right.is_not(None),
            is_kept,
        )
        with self._database.read() as connection:
            count, fired, wakes, acknowledged, resolved = connection.execute(
                totals.where(*among)
            ).one()
            judged, right = connection.execute(verdicts).one()
            noisiest = _noisiest(connection, since, project, schedules, most)
            opened = select(incidents.c.trigger, func.count()).where(
                *whole, incidents.c.trigger.in_(noisiest)
            )
            by_trigger = dict(connection.execute(opened.group_by(incidents.c.trigger)).all())
            return Figures(
                count,
                judged,
                right,
                fired or 0,
                wakes or 0,
                _timing(connection, incidents.c.acknowledged_at, whole, acknowledged),
                _timing(connection, incidents.c.resolved_at, whole, resolved),
                [Noise(name, n, by_trigger.get(name, 0)) for name, n in noisiest.items()],
            )

    def still_open(self, project: str | None, most: int) -> tuple[list[str], int]:
        """The ids of the oldest, and how many there are."""
        among = _of(incidents, project, incidents.c.resolved_at.is_(None))
        return self._first(among, incidents.c.opened_at.asc(), most)

    def resolved(self, since: Micros, project: str | None, most: int) -> tuple[list[str], int]:
        """The ids of the last, and how many there are."""
        among = [*_of(incidents, project, incidents.c.resolved_at >= since), _is_whole]
        return self._first(among, incidents.c.resolved_at.desc(), most)

    def _first(
        self, among: list[ColumnElement[bool]], order: ColumnElement[Any], most: int
    ) -> tuple[list[str], int]:
        query = select(incidents.c.id, func.count().over()).where(*among)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(order, incidents.c.id).limit(most)).all()
        return [one for one, _ in rows], rows[0][1] if rows else 0


def _of(table: Table, project: str | None, test: ColumnElement[bool]) -> list[ColumnElement[bool]]:
    # The concatenation keeps the planner off an index by project, which lacks the other columns.
    return [test, table.c.project.concat("") == project] if project else [test]


def _timing(
    connection: Connection, moment: ColumnElement[int], among: list[ColumnElement[bool]], count: int
) -> Timing:
    took = moment - incidents.c.opened_at
    query = select(took).where(*among, moment.is_not(None)).order_by(took)
    middle = connection.scalars(query.offset(max(0, count - 1) // 2).limit(2 - count % 2)).all()
    return Timing(count, max(0, sum(middle) // len(middle)) if middle else None)


def _noisiest(
    connection: Connection, since: Micros, project: str | None, without: Collection[str], most: int
) -> dict[str, int]:
    trigger = firings.c.trigger.concat("")
    fired = select(trigger.label("name")).where(
        *_of(firings, project, firings.c.fired_at >= since),
        firings.c.per == "firing",
        firings.c.notice.is_(None),
        trigger.not_in([PROBE, *without]),
    )
    name = fired.subquery().c.name
    query = select(name, func.count()).group_by(name).order_by(func.count().desc(), name)
    return dict(connection.execute(query.limit(most)).all())
