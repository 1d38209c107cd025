"""Counts and numbers over time, folded down to what a chart can show."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import Grid, bucket_of
from wakeline.store.events.sql import Query


class Lines(NamedTuple):
    values: dict[tuple[str, ...], dict[int, float]]  # by entity and bucket; the foremost first
    entities: int  # how many there are in all


class EventCharts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def counts(self, selection: Selection, grid: Grid) -> dict[str, dict[int, int]]:
        """Events by source and bucket."""
        query = Query(selection)
        found: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for source, bucket, events in self._database.rows(
            f"SELECT source, {bucket_of(grid)}, count(*) FROM {query.events()} GROUP BY ALL",
            query.parameters,
        ):
            found[source][bucket] = events
        return dict(found)

    def averages(self, selection: Selection, field: str, grid: Grid, limit: int) -> Lines:
        """The field's mean in each bucket, for the entities in which it went highest."""
        query = Query(selection)
        rows = self._database.rows(
            f"""WITH means AS MATERIALIZED (
                    SELECT key, {bucket_of(grid)} AS bucket, avg({query.number(field)}) AS mean
                    FROM {query.events()} GROUP BY ALL HAVING mean IS NOT NULL
                ), shown AS (
                    SELECT key, max(mean) AS peak, count(*) OVER () AS entities
                    FROM means GROUP BY key ORDER BY peak DESC, key LIMIT {limit:d}
                )
                SELECT entities, bucket, mean, key FROM means JOIN shown USING (key)
                ORDER BY peak DESC, key""",
            query.parameters,
        )
        return _lines(rows)


def _lines(rows: Iterable[tuple[Any, ...]]) -> Lines:
    values: defaultdict[tuple[str, ...], dict[int, float]] = defaultdict(dict)
    total = 0
    for entities, bucket, value, *entity in rows:
        values[tuple(entity)][bucket], total = value, entities
    return Lines(dict(values), total)
