"""How often each kind of line occurred, over time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.cells import Cover, lines_of
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import (
    FAMILY,
    IS_CROWD,
    SITE,
    Grid,
    bucket_of,
    only,
    outcome_of,
    pooled_shape,
    tone_of,
)
from wakeline.store.events.rollups import EventRollups
from wakeline.store.events.routine import Routine, with_points_merged
from wakeline.store.events.sql import Query

_KEYS_KEPT = 1_000
_ALIKE, _NOTABLE_KEPT = 50, 2_000


class Volume(NamedTuple):
    source: str
    bucket: int
    events: int
    oldest: Micros
    last_position: Position
    checksum: int  # of the positions
    rolled_up: int  # the events that cells stand for
    spans: int


class Variety(NamedTuple):
    keys: int
    shapes: int  # each counted once for each key that has it
    has_crowds: bool  # which stand for more shapes than can be counted


@dataclass(frozen=True)
class Shaping:
    grid: Grid
    since: Micros  # shapes first seen after this are the last to be cut
    limit: int
    routine: Routine  # its outcomes and tones stay apart
    pooled: Collection[str]  # sources of such variety that only the frequent keys and shapes stay


class Shape(NamedTuple):
    """Lines of one entity that differ only in numbers, or a pool of infrequent lines."""

    source: str
    key: str | None  # None for infrequent keys together
    event_type: str
    outcome: str  # the values of the outcome labels, with spaces between them
    tone: int
    site: str  # the place in the source code that the line names
    shape: int | None  # None for a pool
    text: str
    last_time: Micros
    first_position: Position
    newest: list[Position]  # the last to arrive in each of up to three buckets, newest first
    counts: dict[int, int]  # by bucket
    times: dict[int, Micros]  # of the first in each bucket


class EventActivity:
    def __init__(self, database: Database, rollups: EventRollups) -> None:
        self._database = database
        self._rollups = rollups

    def volumes(self, selection: Selection, grid: Grid, seconds: float) -> list[Volume]:
        query, covers = Query(selection), self._rollups.covers([selection], grid.width)
        rows = self._database.rows(
            f"""SELECT source, {bucket_of(grid, "slot")}, sum(events), min(event_time),
                       max(last_position), sum(position), sum(if(events > 1, events, 0)),
                       sum(if(event_type = 'span', events, 0))
                FROM {lines_of(query, [selection], covers)} GROUP BY ALL""",
            query.parameters,
            seconds,
        )
        return sorted(Volume(*row) for row in rows)

    def mixes(
        self, selections: Sequence[Selection], routine: Routine, seconds: float
    ) -> dict[str, dict[tuple[int, str], int]]:
        """By source, the number of events of each shape and outcome."""
        query = Query(selections[0])
        rows = self._database.rows(
            f"""SELECT source, shape, {outcome_of(query, routine.outcomes)} AS outcome, count(*)
                FROM {_merged_lines(query, selections, {}, routine)} GROUP BY ALL""",
            query.parameters,
            seconds,
        )
        found: dict[str, dict[tuple[int, str], int]] = {}
        for source, shape, outcome, events in rows:
            found.setdefault(source, {})[shape, outcome] = events
        return found

    def cuts(self, selection: Selection, size: int) -> list[Position]:
        """The ends of equal ranges of positions, each with about `size` events or fewer."""
        query = Query(selection)
        [(events, first, last)] = self._database.rows(
            f"SELECT count(*), min(position), max(position) FROM {query.events()}", query.parameters
        )
        parts = -(-events // size)
        return [first + (last - first) * part // parts for part in range(1, parts + 1)]

    def variety(
        self, selections: Sequence[Selection], routine: Routine, seconds: float
    ) -> dict[str, Variety]:
        query, covers = Query(selections[0]), self._rollups.covers(selections)
        rows = self._database.rows(
            f"""SELECT source, count(*), sum(shapes), bool_or(has_crowds) FROM (
                    SELECT source, hash(key), count(*) AS shapes, bool_or({IS_CROWD}) AS has_crowds
                    FROM (SELECT DISTINCT source, hash(key) AS key, shape
                          FROM {_merged_lines(query, selections, covers, routine)}) GROUP BY ALL)
                GROUP BY source""",
            query.parameters,
            seconds,
        )
        return {source: Variety(*counts) for source, *counts in rows}

    def shapes(
        self, selections: Sequence[Selection], shaping: Shaping, seconds: float
    ) -> tuple[list[Shape], int]:
        """Up to `limit` shapes, in order of arrival, and how many there are.

        If there are more, each source, type, outcome and tone gets its turn.
        """
        query, covers = Query(selections[0]), self._rollups.covers(selections, shaping.grid.width)
        # Two steps, as DuckDB's histogram() takes twice as long.
        rows = self._database.rows(
            f"""WITH cells AS (
                    SELECT source, key, event_type, outcome, site, shape, pool,
                           {bucket_of(shaping.grid, "slot")} AS bucket,
                           sum(events)::BIGINT AS events,
                           min(text) AS text, min(event_time) AS time, min(position) AS first,
                           max(last_position) AS last, max(last_time) AS last_time
                    FROM ({_lines(query, selections, shaping, covers)}) GROUP BY ALL
                ), shapes AS (
                    SELECT source, key, event_type, outcome, site, shape, pool,
                           sum(events) AS events, min(text) AS text, min(time) AS first_time,
                           min(first) AS first, max(last, 3) AS newest,
                           max(last_time) AS last_time,
                           flatten(list([bucket, events, time])) AS counts
                    FROM cells GROUP BY ALL
                )
                SELECT source, key, event_type, outcome, tone,
                       site, shape, text, last_time, first, newest, counts, count(*) OVER ()
                FROM (SELECT *, {tone_of(query, shaping.routine.tones)} AS tone FROM shapes)
                ORDER BY row_number() OVER (
                    PARTITION BY source, event_type, outcome, tone
                    ORDER BY first_time > {shaping.since:d} DESC, events DESC, first DESC), first
                LIMIT {shaping.limit:d}""",
            query.parameters,
            seconds,
        )
        found = [
            Shape._make((*head, *(dict(zip(flat[::3], flat[n::3], strict=True)) for n in (1, 2))))
            for *head, flat, _ in rows
        ]
        return sorted(found, key=lambda shape: shape.first_position), rows[0][-1] if rows else 0


def _lines(
    query: Query, selections: Sequence[Selection], shaping: Shaping, covers: Mapping[str, Cover]
) -> str:
    same = f"""source, event_type, text, slot, events, event_time, position, last_time,
               last_position, {outcome_of(query, shaping.routine.outcomes)} AS outcome"""
    exact = only(selections, lambda name: name not in shaping.pooled)
    parts = [
        f"""SELECT {same}, key, {SITE} AS site, shape, NULL::UBIGINT AS pool
            FROM {_merged_lines(query, exact, covers, shaping.routine)}"""
    ]
    for name in sorted(shaping.pooled):
        lines = _merged_lines(query, only(selections, name.__eq__), covers, shaping.routine)
        keys = f"""SELECT key FROM {lines} GROUP BY key HAVING sum(events) > 2
                   ORDER BY sum(events) DESC, key LIMIT {_KEYS_KEPT}"""
        pool = f"""CASE WHEN shape NOT IN ({_notable(query, lines, shaping)})
                        THEN {pooled_shape(query, lines, shaping.routine.tones)} END"""
        parts.append(
            f"""SELECT {same}, CASE WHEN key IN ({keys}) THEN key END,
                       if(pool IS NULL, {SITE}, ''), if(pool IS NULL, shape, NULL), pool
                FROM (SELECT *, {pool} AS pool FROM {lines})"""
        )
    return " UNION ALL ".join(parts)


def _merged_lines(
    query: Query, selections: Sequence[Selection], covers: Mapping[str, Cover], routine: Routine
) -> str:
    return with_points_merged(query, lines_of(query, selections, covers), routine)


def _notable(query: Query, lines: str, shaping: Shaping) -> str:
    """The shapes of the first tone, such as errors: one that is rare must not vanish in a pool."""
    return f"""SELECT shape FROM (
                   SELECT shape, min(text) AS text, max(last_position) AS last FROM {lines}
                   WHERE {tone_of(query, shaping.routine.tones[:1])} = 0 GROUP BY shape)
               QUALIFY count(*) OVER (PARTITION BY {FAMILY}) <= {_ALIKE}
               ORDER BY last DESC LIMIT {_NOTABLE_KEPT}"""
