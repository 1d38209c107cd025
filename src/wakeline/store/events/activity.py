"""How often each kind of line occurred, over time."""

from collections.abc import Sequence
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import (
    CROWD,
    FAMILY,
    RARE,
    Grid,
    bucket_of,
    events_of,
    stored_value,
    tone_of,
)
from wakeline.store.events.sql import Query

# A line that more keys than this have once or twice is about the source: its keys are row ids.
_MANY_KEYS = 100
# Two statements can write lines that differ in nothing but the line number that they give.
_SITE = r"""CASE WHEN contains(text, '#') OR contains(text, ':') THEN regexp_extract(
    text, '(?:[A-Za-z]#|\.(?:go|py|java|kt|rb|rs|js|ts|cs|cc|cpp|php):)\d{1,4}\b') ELSE '' END"""
_COLUMNS = "source, key, event_type, outcome, tone, site, shape, text, time, first, newest, counts"


class Volume(NamedTuple):
    source: str
    bucket: int
    events: int
    oldest: Micros
    last_position: Position
    checksum: int  # of the positions


class Shape(NamedTuple):
    """Lines of one entity that differ only in numbers, or a crowd of one-off lines."""

    source: str
    key: str | None  # None for many keys together
    event_type: str
    outcome: str  # the values of the labels asked for, with spaces between them
    tone: int
    site: str | None  # the place in the source code that the line names
    shape: int | None  # None for a crowd
    text: str
    first_time: Micros
    first_position: Position
    newest: list[Position]  # the last to arrive in each of up to three buckets, newest first
    counts: dict[int, int]  # by bucket


class EventActivity:
    def __init__(self, database: Database) -> None:
        self._database = database

    def volumes(self, selection: Selection, grid: Grid, seconds: float) -> list[Volume]:
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT source, {bucket_of(grid)}, count(*), min(event_time), max(position),
                       sum(position)
                FROM {query.events()} GROUP BY ALL""",
            query.parameters,
            seconds,
        )
        return sorted(Volume(*row) for row in rows)

    def shapes(
        self,
        selections: Sequence[Selection],
        grid: Grid,
        outcomes: Sequence[tuple[str, bool]],
        tones: Sequence[str],
        limit: int,
        seconds: float,
    ) -> tuple[list[Shape], int]:
        """Up to `limit` shapes, in order of arrival, and how many there are.

        If there are more, one-off lines are pooled, and each source, type and tone gets its turn.
        """
        query = Query(selections[0])
        labels = [stored_value(query, *label) for label in outcomes] or ["''"]
        toned = f"SELECT *, {tone_of(query, tones)} AS tone"
        # Two steps, as DuckDB's histogram() takes twice as long.
        shapes = f"""SELECT source, key, event_type, outcome, site, shape, sum(events) AS events,
                            min(text) AS text, min(time) AS time, min(first) AS first,
                            max(last, 3) AS newest,
                            flatten(list([bucket, events])) AS counts
                     FROM (SELECT source, key, event_type, shape, {_SITE} AS site,
                                  concat_ws(' ', {", ".join(labels)}) AS outcome,
                                  {bucket_of(grid)} AS bucket, count(*) AS events,
                                  min(text) AS text, min(event_time) AS time,
                                  min(position) AS first, max(position) AS last
                           FROM {events_of(query, selections)} GROUP BY ALL)
                     GROUP BY ALL"""
        exact = f"SELECT {_COLUMNS} FROM ({toned} FROM ({shapes} LIMIT {limit + 1:d}))"
        rows = self._database.rows(exact, query.parameters, seconds)
        total = len(rows)
        if total > limit:
            pooled = _pooled(f"{toned} FROM ({shapes})", limit)
            rows = self._database.rows(pooled, query.parameters, seconds)
            rows, total = [row[:-1] for row in rows], rows[0][-1]
        found = [
            Shape._make((*head, dict(zip(flat[::2], flat[1::2], strict=True))))
            for *head, flat in rows
        ]
        return sorted(found, key=lambda shape: shape.first_position), total


def _pooled(shapes: str, limit: int) -> str:
    kind = "source, event_type, outcome, tone"
    return f"""
        WITH crowds AS MATERIALIZED (
            SELECT *, {RARE} AND {CROWD} < count(*) FILTER ({RARE})
                      OVER (PARTITION BY {kind}, key, family) AS many_shapes,
                      {RARE} AND {_MANY_KEYS} < count(*) FILTER ({RARE})
                      OVER (PARTITION BY {kind}, shape) AS many_keys
            FROM (SELECT *, {FAMILY} AS family FROM ({shapes}))
        ), members AS (
            SELECT {kind}, family, text, time, first, newest[1] AS last,
                   CASE WHEN NOT many_keys THEN key END AS key,
                   CASE WHEN NOT many_shapes THEN shape END AS shape,
                   unnest([counts[1], counts[-2]][:events::INTEGER]) AS bucket
            FROM crowds WHERE many_shapes OR many_keys
        ), together AS (
            FROM crowds WHERE NOT (many_shapes OR many_keys)
            UNION ALL BY NAME
            SELECT {kind}, family, key, shape, sum(events) AS events, min(text) AS text,
                   min(time) AS time, min(first) AS first, max(last, 3) AS newest,
                   flatten(list([bucket, events])) AS counts
            FROM (SELECT {kind}, family, key, shape, bucket, count(*) AS events, min(text) AS text,
                         min(time) AS time, min(first) AS first, max(last) AS last
                  FROM members GROUP BY ALL)
            GROUP BY ALL
        )
        SELECT {_COLUMNS}, count(*) OVER () FROM together
        ORDER BY row_number() OVER (PARTITION BY {kind} ORDER BY events DESC, first DESC), first
        LIMIT {limit:d}"""
