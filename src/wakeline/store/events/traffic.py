"""How much one service handles, and how well."""

from collections.abc import Sequence
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.filters import Filter
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import Grid, bucket_of
from wakeline.store.events.sql import Query


class First(NamedTuple):
    """The first event with one value of a field."""

    value: str
    time: Micros
    position: Position


class Load(NamedTuple):
    bucket: int
    events: int
    failed: int
    mean: float | None  # of the durations


class EventTraffic:
    def __init__(self, database: Database) -> None:
        self._database = database

    def firsts(self, selection: Selection, field: str, limit: int) -> list[First]:
        """For the field's `limit` most frequent values, oldest first."""
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT value, min(event_time),
                       arg_min(position, (event_time::HUGEINT << 63) + position)
                FROM (SELECT {query.text(field)} AS value, event_time, position
                      FROM {query.events()})
                WHERE value != '' GROUP BY value ORDER BY count(*) DESC, value LIMIT {limit:d}""",
            query.parameters,
        )
        return sorted((First(*row) for row in rows), key=lambda first: first[1:])

    def over_time(
        self,
        selections: Sequence[Selection],
        grid: Grid,
        failures: Sequence[Filter],
        durations: Sequence[str],
    ) -> list[Load]:
        """An event failed if it passes any of `failures`. Only labels are read, never payloads."""
        query, parts = Query(selections[0]), []
        for query.selection in selections:
            labels = {name for source in query.selection.sources for name in source.types}
            tests = [
                f"coalesce({query.test(one)}, false)" for one in failures if one.field in labels
            ]
            numbers = [query.number(name) for name in durations if name in labels]
            parts.append(
                f"""SELECT event_time, {" OR ".join(tests) or "false"} AS is_failed,
                           coalesce({", ".join([*numbers, "NULL::DOUBLE"])}) AS took
                    FROM {query.events()}"""
            )
        rows = self._database.rows(
            f"""SELECT {bucket_of(grid)} AS bucket, count(*), count(*) FILTER (is_failed), avg(took)
                FROM ({" UNION ALL ".join(parts)}) GROUP BY bucket ORDER BY bucket""",
            query.parameters,
        )
        return [Load(*row) for row in rows]
