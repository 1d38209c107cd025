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
_SITE = (
    r"regexp_extract(text, '(?:[A-Za-z]#|\.(?:go|py|java|kt|rb|rs|js|ts|cs|cc|cpp|php):)\d{1,4}\b')"
)


class Volume(NamedTuple):
    source: str
    bucket: int
    events: int
    oldest: Micros
    last_position: Position


class Tally(NamedTuple):
    """Events in one bucket."""

    first_time: Micros
    events: int
    first_position: Position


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
    last_position: Position
    tallies: list[Tally]  # in no order; a crowd may have several for one bucket


class EventActivity:
    def __init__(self, database: Database) -> None:
        self._database = database

    def volumes(self, selection: Selection, grid: Grid, seconds: float) -> list[Volume]:
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT source, {bucket_of(grid)}, count(*), min(event_time), max(position)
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
        """Up to `limit` shapes, each source, type and tone in turn, and how many there are."""
        query = Query(selections[0])
        labels = [stored_value(query, *label) for label in outcomes] or ["''"]
        kind = "source, event_type, outcome, tone"
        rows = self._database.rows(
            f"""WITH cells AS MATERIALIZED (
                    SELECT source, key, event_type, concat_ws(' ', {", ".join(labels)}) AS outcome,
                           shape, {_SITE} AS site, {bucket_of(grid)} AS bucket, count(*) AS in_bucket,
                           min(event_time) AS time, min(position) AS first, max(position) AS last,
                           min(text) AS text
                    FROM {events_of(query, selections)} GROUP BY ALL
                ), shapes AS (
                    SELECT source, key, event_type, outcome, shape, site, sum(in_bucket) AS events,
                           min(text) AS text, max(last) AS last,
                           list([time, in_bucket, first]) AS tallies
                    FROM cells GROUP BY ALL
                ), crowds AS (
                    SELECT *, {RARE} AND {CROWD} < count(*) FILTER ({RARE})
                              OVER (PARTITION BY {kind}, key, family) AS many_shapes,
                              {RARE} AND {_MANY_KEYS} < count(*) FILTER ({RARE})
                              OVER (PARTITION BY {kind}, shape) AS many_keys
                    FROM (SELECT *, {tone_of(query, tones)} AS tone, {FAMILY} AS family FROM shapes)
                ), pooled AS (
                    SELECT {kind}, family, CASE WHEN NOT many_keys THEN key END AS entity,
                           CASE WHEN NOT many_shapes THEN shape END AS pattern,
                           CASE WHEN NOT many_shapes THEN site END AS place,
                           (({grid.end:d} - tally[1]) // {grid.width:d}) AS bucket,
                           min(tally[1]) AS time, sum(tally[2])::BIGINT AS in_bucket,
                           min(tally[3]) AS first, max(last) AS last, min(text) AS text
                    FROM (SELECT *, unnest(tallies) AS tally FROM crowds) GROUP BY ALL
                ), whole AS (
                    SELECT {kind}, family, entity, pattern, place, sum(in_bucket) AS events,
                           min(text) AS text, max(last) AS last,
                           flatten(list([time, in_bucket, first])) AS tallies
                    FROM pooled GROUP BY ALL
                )
                SELECT source, entity, event_type, outcome, tone, place, pattern, text, last, tallies,
                       count(*) OVER ()
                FROM whole
                ORDER BY row_number() OVER (PARTITION BY {kind} ORDER BY events DESC, last DESC),
                         last
                LIMIT {limit:d}""",
            query.parameters,
            seconds,
        )
        shapes = [
            Shape._make((*head, list(map(Tally, flat[::3], flat[1::3], flat[2::3]))))
            for *head, flat, _ in rows
        ]
        return shapes, rows[0][-1] if rows else 0
