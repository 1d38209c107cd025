"""How events relate: who calls whom, and which label values go with marked events."""

from collections.abc import Sequence
from typing import NamedTuple

from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import Marking, Subject, is_marked, joined
from wakeline.store.events.sql import Query

_MAX_CALLS = 5_000
_MAX_CONTRASTS = 12


class Call(NamedTuple):
    caller: str
    callee: str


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

    def calls(self, selection: Selection, caller: str, callee: str, seconds: float) -> list[Call]:
        """The pairs that two fields of the same event name, the most frequent first."""
        query = Query(selection)
        pairs = f"""SELECT {query.text(caller)} AS caller, {query.text(callee)} AS callee
                    FROM {query.events()}"""
        return self._calls(pairs, query, seconds)

    def span_calls(
        self, selection: Selection, trace: str | None, span: str, parent: str, seconds: float
    ) -> list[Call]:
        """The keys of parent spans, and of their children."""
        query = Query(selection)
        pairs = f"""WITH spans AS MATERIALIZED (
                        SELECT key, {query.text(trace) if trace else "''"} AS trace,
                               {query.text(span)} AS span, {query.text(parent)} AS parent
                        FROM {query.events()})
                    SELECT above.key AS caller, below.key AS callee
                    FROM spans AS above JOIN spans AS below
                      ON below.parent = above.span AND below.trace = above.trace
                    WHERE above.span != ''"""
        return self._calls(pairs, query, seconds)

    def contrasts(
        self,
        selection: Selection,
        subjects: Sequence[Subject],
        subject_fields: Sequence[str],
        marking: Marking,
        fields: Sequence[str],
        seconds: float,
    ) -> list[list[Contrast]]:
        """For each subject, the values that a quarter or more of its marked events have, and that
        are more common among those than among its other events. The widest gap comes first."""
        query = Query(selection)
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
                          FROM {query.events()}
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

    def _calls(self, pairs: str, query: Query, seconds: float) -> list[Call]:
        rows = self._database.rows(
            f"""SELECT caller, callee FROM ({pairs}) WHERE caller != callee GROUP BY ALL
                ORDER BY count(*) DESC, caller, callee LIMIT {_MAX_CALLS}""",
            query.parameters,
            seconds,
        )
        return [Call(*row) for row in rows]
