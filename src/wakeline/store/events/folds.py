"""Timelines in which repeats are folded, for many entities at once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.cells import Cover, lines_of
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import (
    CROWD,
    FAMILY,
    IS_CROWD,
    LAST_STAMP,
    POSITIONS,
    RARE,
    STAMP,
    Marking,
    Subject,
    is_marked,
    joined,
    pooled_shape,
    stored_value,
    tone_of,
)
from wakeline.store.events.rollups import EventRollups
from wakeline.store.events.sql import Query

NEWEST = 3
_RARE = f"events <= {RARE}"
_TOO_VARIED = 10_000  # shapes of one subject


@dataclass(frozen=True)
class Folding:
    since: Micros  # older events of the selection count only if they are marked
    limit: int  # folds for each subject
    # What a subject's values are values of. None is the key or any label, whatever its name.
    fields: tuple[str | None, ...] = ()
    marking: Marking | None = None
    apart_by: tuple[tuple[str, bool], ...] = ()  # (label, is a number) whose values never fold
    tones: tuple[str, ...] = ()  # regexes for lower-case text, the most notable first


class Fold(NamedTuple):
    source: str
    events: int
    first: Position
    newest: tuple[Position, ...]  # up to NEWEST, newest first
    marked: bool
    varied: bool  # its lines differ in words, not only in numbers


class Folded(NamedTuple):
    folds: list[Fold]  # those most worth showing first
    totals: dict[str, int]  # the subject's events by source, in folds that were cut too


class EventFolds:
    def __init__(self, database: Database, rollups: EventRollups) -> None:
        self._database = database
        self._rollups = rollups

    def of(
        self, selection: Selection, subjects: Sequence[Subject], folding: Folding, seconds: float
    ) -> list[Folded]:
        """Each subject's folds, up to the limit.

        Every kind of event (by source, type, outcome and tone) gets a turn before any gets a
        second, so no flood can push a rare one out.
        """
        query = Query(selection)
        every = lines_of(query, [selection], self._covers(selection, subjects, folding))
        rows = self._database.rows(
            f"""SELECT subject, source, sum(events), count(DISTINCT shape), max(stamp),
                       bool_or(marked)
                FROM ({_subjects_lines(query, subjects, folding, every)})
                GROUP BY ALL ORDER BY ALL""",
            query.parameters,
            seconds,
        )
        result = [Folded([], {}) for _ in subjects]
        shapes: Counter[int] = Counter()
        for index, source, events, variety, *_ in rows:
            result[index].totals[source] = events
            shapes[index] += variety
        for index, source, *_, stamp, marked in rows:
            if result[index].totals == {source: 1}:  # as for an entity known by its alert alone
                position = stamp % POSITIONS
                result[index].folds.append(Fold(source, 1, position, (position,), marked, False))
                del shapes[index]
        usual = [index for index, count in shapes.items() if count <= _TOO_VARIED]
        groups = [([index], True) for index, count in shapes.items() if count > _TOO_VARIED]
        for indexes, pooled in [(usual, False), *groups] if usual else groups:
            chosen = [subjects[index] for index in indexes]
            for subject, fold in self._fold(selection, chosen, folding, pooled, seconds):
                result[indexes[subject]].folds.append(fold)
        return result

    def _covers(
        self, selection: Selection, subjects: Sequence[Subject], folding: Folding
    ) -> dict[str, Cover]:
        """A marking's filters may read any field, so its window is read from the events."""
        until = {}
        if marking := folding.marking:
            earliest = min(subject.marked_until for subject in subjects) - marking.window
            until = dict.fromkeys(marking.sources, earliest)
        fields = [name for name in folding.fields if name]
        is_by_any_label = None in folding.fields
        return {} if is_by_any_label else self._rollups.covers([selection], None, fields, until)

    def _fold(
        self,
        selection: Selection,
        subjects: Sequence[Subject],
        folding: Folding,
        pooled: bool,
        seconds: float,
    ) -> Iterator[tuple[int, Fold]]:
        query, covers = Query(selection), self._covers(selection, subjects, folding)
        every = lines_of(query, [selection], covers, each_point=True)
        lines = f"({_subjects_lines(query, subjects, folding, every)})"
        pool = "NULL"
        if pooled:
            recent = f"(FROM {every} WHERE event_time > {folding.since:d})"
            pool = pooled_shape(query, recent, folding.tones)
        kind = "subject, source, event_type, marked, apart, tone"
        rows = self._database.rows(
            f"""WITH shapes AS (
                    SELECT subject, source, event_type, marked, apart,
                           coalesce({pool}, shape) AS line, sum(events) AS events,
                           min(shape) != max(shape) OR bool_or({IS_CROWD}) AS varied,
                           min(stamp) AS first, max(last_stamp, {NEWEST}) AS newest,
                           min(text) AS text, min(key) AS key
                    FROM {lines} GROUP BY ALL
                ), families AS (
                    SELECT * EXCLUDE (text, key), {tone_of(query, folding.tones)} AS tone,
                           {FAMILY} AS family
                    FROM shapes
                ), folds AS (
                    SELECT {kind}, family, CASE WHEN NOT crowded THEN line END AS pattern,
                           sum(events) AS events, min(first) AS first,
                           count(*) > 1 OR bool_or(varied) AS varied,
                           arg_max(newest, newest[1]) AS newest
                    FROM (SELECT *, {_RARE} AND {CROWD} < count(*) FILTER ({_RARE})
                                    OVER (PARTITION BY {kind}, family) AS crowded FROM families)
                    GROUP BY ALL
                ), turns AS (
                    SELECT *, row_number() OVER (
                        PARTITION BY {kind} ORDER BY events > {CROWD} DESC, newest[1] DESC) AS turn
                    FROM folds
                )
                SELECT subject, source, events, first, newest, marked, varied,
                       row_number() OVER (
                           PARTITION BY subject
                           ORDER BY turn, marked DESC, tone, events, newest[1] DESC) AS place
                FROM turns
                QUALIFY place <= {folding.limit:d}
                ORDER BY subject, place""",
            query.parameters,
            seconds,
        )
        for subject, source, events, first, newest, *rest, _ in rows:
            positions = tuple(stamp % POSITIONS for stamp in newest)
            yield subject, Fold(source, events, first % POSITIONS, positions, *rest)


def _subjects_lines(
    query: Query, subjects: Sequence[Subject], folding: Folding, events: str
) -> str:
    if None in folding.fields:
        values = "list_distinct(list_append(map_values(labels), key))"
        events = f"(SELECT *, unnest({values}) AS any_label FROM {events})"
    fields = [query.text(name) if name else "any_label" for name in folding.fields]
    apart = ", ".join(stored_value(query, *label) for label in folding.apart_by) or "0"
    return f"""
        SELECT subject, source, event_type, shape, key, text, events, {STAMP} AS stamp,
               {LAST_STAMP} AS last_stamp,
               {is_marked(query, folding.marking)} AS marked, hash({apart}) AS apart
        FROM {events} {joined(query, subjects, fields)}
        WHERE event_time > {folding.since:d} OR marked"""
