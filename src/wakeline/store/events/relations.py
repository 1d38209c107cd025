"""How events relate: who calls whom, and which label values go with marked events."""

from collections.abc import Sequence
from typing import NamedTuple

from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import (
    POSITIONS,
    STAMP,
    Grid,
    Marking,
    Subject,
    bucket_of,
    events_of,
    is_marked,
    joined,
)
from wakeline.store.events.sql import Query

_MAX_CALLS = 5_000
_MAX_CONTRASTS = 12


class Edge(NamedTuple):
    source: str
    caller: str
    callee: str
    counts: dict[int, int]  # by bucket
    example: Position


class Sample(NamedTuple):
    positions: Sequence[Position] = ()  # of the newest events
    has_more: bool = False


class Samples(NamedTuple):
    marked: Sample
    others: Sample


class Split(NamedTuple):
    marked: int
    others: int
    before: int  # of the others, those older than the marking's window


class Contrast(NamedTuple):
    source: str
    field: str
    value: str
    with_value: Split
    in_all: Split
    example: Position  # a marked event that has the value


class EventRelations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def edges(
        self, selection: Selection, caller: str, callee: str, grid: Grid, seconds: float
    ) -> list[Edge]:
        """The pairs that two fields of the same event name, the most frequent first."""
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT source, caller, callee, flatten(list([bucket, events])), max(last)
                FROM (SELECT source, {query.text(caller)} AS caller, {query.text(callee)} AS callee,
                             {bucket_of(grid)} AS bucket, count(*) AS events, max(position) AS last
                      FROM {query.events()} GROUP BY ALL)
                WHERE caller != callee AND caller != '' AND callee != ''
                GROUP BY source, caller, callee
                ORDER BY sum(events) DESC, source, caller, callee LIMIT {_MAX_CALLS}""",
            query.parameters,
            seconds,
        )
        return [
            Edge(source, one, other, dict(zip(flat[::2], flat[1::2], strict=True)), last)
            for source, one, other, flat, last in rows
        ]

    def samples(
        self, selection: Selection, marking: Marking | None, size: int, seconds: float
    ) -> Samples:
        """The marking's window ends with the selection."""
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT {is_marked(query, marking)} AS marked, count(*), max({STAMP}, {size:d})
                FROM (SELECT *, {selection.end or 0:d} AS marked_until FROM {query.events()})
                GROUP BY marked""",
            query.parameters,
            seconds,
        )
        found = {
            marked: Sample([stamp % POSITIONS for stamp in stamps], events > size)
            for marked, events, stamps in rows
        }
        return Samples(found.get(True, Sample()), found.get(False, Sample()))

    def contrasts(
        self,
        selections: Sequence[Selection],
        subjects: Sequence[Subject],
        subject_fields: Sequence[str],
        marking: Marking,
        fields: Sequence[str],
        seconds: float,
    ) -> list[list[Contrast]]:
        """For each subject, the values that a quarter or more of its marked events have, and that
        are more common among those than among its other events. The widest gap comes first."""
        query = Query(selections[0])
        events = events_of(query, selections)
        values = ", ".join(["''", *map(query.text, fields)])
        rows = self._database.rows(
            f"""WITH counts AS (
                    SELECT subject, source, field, value, count(*) FILTER (is_marked) AS marked,
                           count(*) - marked AS others, count(*) FILTER (is_before) AS before,
                           max(position) FILTER (is_marked) AS example
                    FROM (SELECT subject, source, position,
                                 {is_marked(query, marking)} AS is_marked,
                                 event_time <= marked_until - {marking.window:d} AS is_before,
                                 unnest(range({len(fields) + 1})) AS field,
                                 unnest([{values}]) AS value
                          FROM {events}
                          {joined(query, subjects, [*map(query.text, subject_fields)])})
                    WHERE value IS NOT NULL GROUP BY subject, source, field, value
                )
                SELECT subject, source, one.field, one.value, one.marked, one.others, one.before,
                       every.marked, every.others, every.before, one.example,
                       one.marked / every.marked - one.others / every.others AS gap
                FROM counts AS one JOIN counts AS every USING (subject, source)
                WHERE every.field = 0 AND every.marked > 0 AND every.others > 0
                  AND 4 * one.marked >= every.marked AND gap > 0
                QUALIFY row_number() OVER (PARTITION BY subject
                    ORDER BY gap DESC, source, one.field, one.value) <= {_MAX_CONTRASTS}
                ORDER BY gap DESC, source, one.field, one.value""",
            query.parameters,
            seconds,
        )
        found: list[list[Contrast]] = [[] for _ in subjects]
        for subject, source, field, value, *counts, example, _ in rows:
            splits = Split(*counts[:3]), Split(*counts[3:])
            found[subject].append(Contrast(source, fields[field - 1], value, *splits, example))
        return found
