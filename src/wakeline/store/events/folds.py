"""Timelines in which repeats are folded, for many entities at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import (
    CROWD,
    FAMILY,
    RARE,
    Marking,
    Subject,
    is_marked,
    joined,
    stored_value,
    tone_of,
)
from wakeline.store.events.sql import Query

NEWEST = 3
# One integer that orders events by time, then by arrival, so that `min` needs no tie-break.
_POSITIONS = 2**63
_STAMP = f"(event_time::HUGEINT * {_POSITIONS} + position)"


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
    source_events: int  # all that the subject has in this source


class EventFolds:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(
        self, selection: Selection, subjects: Sequence[Subject], folding: Folding, seconds: float
    ) -> list[list[Fold]]:
        """Each subject's folds, those most worth showing first, and at least one for each source.

        Every kind of event (by source, type, outcome and tone) gets a turn before any gets a
        second, so no flood can push a rare one out.
        """
        query = Query(selection)
        kind = "subject, source, event_type, marked, apart, tone"
        rows = self._database.rows(
            f"""WITH shapes AS (
                    SELECT subject, source, event_type, marked, apart, shape, count(*) AS events,
                           min(stamp) AS first, max(stamp, {NEWEST}) AS newest, min(text) AS text,
                           min(key) AS key
                    FROM ({_subjects_events(query, subjects, folding)}) GROUP BY ALL
                ), families AS (
                    SELECT * EXCLUDE (text, key), {tone_of(query, folding.tones)} AS tone,
                           {FAMILY} AS family
                    FROM shapes
                ), folds AS (
                    SELECT {kind}, family, CASE WHEN NOT crowded THEN shape END AS pattern,
                           sum(events) AS events, min(first) AS first, count(*) > 1 AS varied,
                           arg_max(newest, newest[1]) AS newest
                    FROM (SELECT *, {RARE} AND {CROWD} < count(*) FILTER ({RARE})
                                    OVER (PARTITION BY {kind}, family) AS crowded FROM families)
                    GROUP BY ALL
                ), turns AS (
                    SELECT *, row_number() OVER (
                        PARTITION BY {kind} ORDER BY events > {CROWD} DESC, newest[1] DESC) AS turn
                    FROM folds
                )
                SELECT subject, source, events, first, newest, marked, varied,
                       sum(events) OVER (PARTITION BY subject, source),
                       row_number() OVER (
                           PARTITION BY subject
                           ORDER BY turn, marked DESC, tone, events, newest[1] DESC) AS place
                FROM turns
                QUALIFY place <= {folding.limit:d}
                     OR first = min(first) OVER (PARTITION BY subject, source)
                ORDER BY subject, place""",
            query.parameters,
            seconds,
        )
        folds: list[list[Fold]] = [[] for _ in subjects]
        for subject, source, events, first, newest, *rest, _ in rows:
            positions = tuple(stamp % _POSITIONS for stamp in newest)
            folds[subject].append(Fold(source, events, first % _POSITIONS, positions, *rest))
        return folds


def _subjects_events(query: Query, subjects: Sequence[Subject], folding: Folding) -> str:
    events = query.events()
    if None in folding.fields:
        values = "list_distinct(list_append(map_values(labels), key))"
        events = f"(SELECT *, unnest({values}) AS any_label FROM {events})"
    fields = [query.text(name) if name else "any_label" for name in folding.fields]
    apart = ", ".join(stored_value(query, *label) for label in folding.apart_by) or "0"
    return f"""
        SELECT subject, source, event_type, shape, key, text, {_STAMP} AS stamp,
               {is_marked(query, folding.marking)} AS marked, hash({apart}) AS apart
        FROM {events} {joined(query, subjects, fields)}
        WHERE event_time > {folding.since:d} OR marked"""
