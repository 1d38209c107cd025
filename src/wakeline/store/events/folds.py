"""Timelines in which repeats are folded, for many entities at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.filters import Filter
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database
from wakeline.store.events.sql import Query

# One integer that orders events by time, then by arrival; `min` of it needs no tie-break.
STAMP = "(event_time::HUGEINT * 9223372036854775808 + position)"
# Lines that begin alike and are as long are one family. With more rare shapes than this in it,
# they differ in names and not in meaning.
_CROWD = 20


class Stamp(NamedTuple):
    time: Micros
    position: Position

    @classmethod
    def of(cls, packed: int) -> "Stamp":
        return cls(*divmod(packed, 2**63))


class Subject(NamedTuple):
    """One entity: its value for each field, and the end of the window in which it fired."""

    values: tuple[str, ...] = ()
    fired_at: Micros = 0


@dataclass(frozen=True)
class Firing:
    """Which events made a subject fire."""

    sources: tuple[str, ...]
    filters: tuple[Filter, ...]
    window: Micros


@dataclass(frozen=True)
class Folding:
    since: Micros  # older events of the selection count only if they fired
    fields: tuple[str, ...] = ()  # those that a subject has values for
    firing: Firing | None = None
    apart_by: tuple[str, ...] = ()  # labels whose values are never folded together
    notable: tuple[str, ...] = ()  # regexes for lower-case text, the most notable first
    limit: int = 150  # folds for each subject
    newest: int = 3  # events named in each fold, besides the first


class Fold(NamedTuple):
    source: str
    events: int
    first: Stamp
    newest: tuple[Stamp, ...]  # newest first
    fired: bool
    varied: bool  # its lines differ in words, not only in numbers
    source_events: int  # of this subject, in folds that were cut too


class EventFolds:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(
        self, selection: Selection, subjects: Sequence[Subject], folding: Folding, seconds: float
    ) -> list[list[Fold]]:
        """Each subject's folds, those most worth showing first.

        Every kind of event (source, type, notability) gets a turn before any gets a second, so
        no flood can push a rare one out.
        """
        query = Query(selection)
        tone = " ".join(
            f"WHEN regexp_matches(lower(event_type || ' ' || text), {query.bind(regex)}) THEN {rank}"
            for rank, regex in enumerate(folding.notable)
        )
        plain = len(folding.notable)
        kind = "subject, source, event_type, fired, apart, tone"
        rows = self._database.rows(
            f"""WITH shapes AS (
                    SELECT subject, source, event_type, fired, apart, shape, count(*) AS events,
                           min(stamp) AS first, max(stamp, {folding.newest:d}) AS newest,
                           min(text) AS text
                    FROM ({_subjects_events(query, subjects, folding)}) GROUP BY ALL
                ), families AS (
                    SELECT * EXCLUDE (text), CASE WHEN false THEN 0 {tone} ELSE {plain} END AS tone,
                           hash(regexp_extract(text, '\\pL+'),
                                strlen(text) - strlen(replace(text, ' ', ''))) AS family
                    FROM shapes
                ), folds AS (
                    SELECT {kind}, family, CASE WHEN NOT crowded THEN shape END AS pattern,
                           sum(events) AS events, min(first) AS first, count(*) > 1 AS varied,
                           arg_max(newest, newest[1]) AS newest
                    FROM (SELECT *, events <= 2 AND {_CROWD} < count(*) FILTER (events <= 2)
                                    OVER (PARTITION BY {kind}, family) AS crowded FROM families)
                    GROUP BY ALL
                ), turns AS (
                    SELECT *, sum(events) OVER (PARTITION BY subject, source) AS source_events,
                           row_number() OVER (PARTITION BY {kind}
                                              ORDER BY events > {_CROWD} DESC, newest[1] DESC) AS turn
                    FROM folds
                )
                SELECT subject, source, events, first, newest, fired, varied, source_events,
                       row_number() OVER (
                           PARTITION BY subject
                           ORDER BY turn, fired DESC, tone, events, newest[1] DESC) AS place
                FROM turns
                QUALIFY place <= {folding.limit:d}
                     OR first = min(first) OVER (PARTITION BY subject, source)
                ORDER BY subject, place""",
            query.parameters,
            seconds,
        )
        folds: list[list[Fold]] = [[] for _ in subjects]
        for subject, source, events, first, newest, *rest, _ in rows:
            stamps = tuple(map(Stamp.of, newest))
            folds[subject].append(Fold(source, events, Stamp.of(first), stamps, *rest))
        return folds


def _subjects_events(query: Query, subjects: Sequence[Subject], folding: Folding) -> str:
    table = ", ".join(
        f"({', '.join([str(index), f'{subject.fired_at:d}', *map(query.bind, subject.values)])})"
        for index, subject in enumerate(subjects)
    )
    columns = [f"value_{index}" for index in range(len(folding.fields))]
    matches = [f"{query.text(f)} = {c}" for f, c in zip(folding.fields, columns, strict=True)]
    fired = "false"
    if firing := folding.firing:
        fired = " AND ".join(
            [
                f"source IN ({', '.join(map(query.bind, firing.sources))})",
                f"event_time > fired_at - {firing.window:d} AND event_time <= fired_at",
                *map(query.test, firing.filters),
            ]
        )
    apart = ", ".join(f"labels[{query.bind(name)}]" for name in folding.apart_by) or "0"
    return f"""
        SELECT subject, source, event_type, shape, text, {STAMP} AS stamp,
               coalesce({fired}, false) AS fired, hash({apart}) AS apart
        FROM {query.events()}
        JOIN (VALUES {table}) AS subjects({", ".join(["subject", "fired_at", *columns])})
          ON {" AND ".join(matches) or "true"}
        WHERE event_time > {folding.since:d} OR fired"""
