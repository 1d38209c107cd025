"""SQL that the queries behind a briefing share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.events import FAILED_STATUS, Position
from wakeline.model.filters import Filter
from wakeline.model.selection import Selection
from wakeline.store.events.sql import Query

# Lines that begin with the same word, and have as many words, are one family.
_WORD, _SPACES = (
    "regexp_extract(text, '[^ -@[-`{-~]+')",
    "strlen(text) - strlen(replace(text, ' ', ''))",
)
FAMILY = f"hash({_WORD}, {_SPACES})"
# Two statements can write lines that differ in nothing but the line number that they give.
SITE = r"""CASE WHEN contains(text, '#') OR contains(text, ':') THEN regexp_extract(
    text, '(?:[A-Za-z]#|\.(?:go|py|java|kt|rb|rs|js|ts|cs|cc|cpp|php):)\d{1,4}\b') ELSE '' END"""
_SHAPES_KEPT, _POOLS = 500, 128
# A rollup gives a crowd of rare lines one of these shapes, which no hash is likely to be.
CROWD_SHAPES = 2**20
IS_CROWD = f"shape BETWEEN 1 AND {CROWD_SHAPES}"
# With more than CROWD rare shapes in a family, they differ in names and not in meaning.
RARE, CROWD = 2, 20
_VECTOR = 2048  # the rows that DuckDB unpacks together
POSITIONS = 2**63


def stamp_of(time: str, position: str) -> str:
    """One integer that orders events by time, then by arrival, so that `min` needs no tie-break."""
    return f"({time}::HUGEINT * {POSITIONS} + {position})"


STAMP, LAST_STAMP = stamp_of("event_time", "position"), stamp_of("last_time", "last_position")


class Grid(NamedTuple):
    """Time in buckets that count back from `end`: bucket 0 is the newest."""

    end: Micros
    width: Micros

    def bucket(self, instant: Micros) -> int:
        return (self.end - instant) // self.width

    def start_of(self, bucket: int) -> Micros:
        return self.end - (bucket + 1) * self.width


class Subject(NamedTuple):
    """One entity: its value for each of some fields, and the end of its marked events."""

    values: tuple[str, ...] = ()
    marked_until: Micros = 0
    aliases: tuple[str, ...] = ()  # other values of the last field that stand for it too


@dataclass(frozen=True)
class Marking:
    """Which of a subject's events are of interest, such as those that made it fire."""

    sources: tuple[str, ...]
    window: Micros
    filters: tuple[Filter, ...] = ()
    shapes: tuple[int, ...] = ()  # any, if empty


def bucket_of(grid: Grid, time: str = "event_time") -> str:
    return f"({grid.end:d} - {time}) // {grid.width:d}"


def only(selections: Sequence[Selection], is_wanted: Callable[[str], bool]) -> list[Selection]:
    """Of the sources with a wanted name."""
    narrowed = [
        replace(one, sources=tuple(source for source in one.sources if is_wanted(source.name)))
        for one in selections
    ]
    return [one for one in narrowed if one.sources] or narrowed[:1]


def events_of(query: Query, selections: Sequence[Selection]) -> str:
    """As one table. The query is left with the last selection."""
    parts = []
    for query.selection in selections:
        parts.append(f"FROM {query.events()}")
    return f"({' UNION ALL '.join(parts)})"


def among(query: Query, expression: str, values: Collection[str]) -> str:
    return f"{expression} IN ({', '.join(map(query.bind, sorted(values)))})" if values else "false"


def text_table(query: Query, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The rows as a subquery. One JSON parameter binds far faster than a list of lists."""
    listed = query.bind(msgspec.json.encode(list(rows)).decode())
    named = ", ".join(f"g[{place}] AS {name}" for place, name in enumerate(columns, 1))
    return f"""(SELECT {named} FROM unnest(from_json({listed}, '[["VARCHAR"]]')) AS listed(g))"""


def is_at(query: Query, positions: Collection[Position]) -> str:
    """DuckDB applies a list only after unpacking whole row groups, and a subquery before."""
    first, last = min(positions), max(positions)
    if last - first < _VECTOR:  # a list is quicker to plan
        test = f"position IN ({', '.join(f'{one:d}' for one in positions)})"
    else:
        listed = query.bind(msgspec.json.encode([*positions]).decode())
        test = f"""position IN (SELECT unnest(from_json({listed}, '["BIGINT"]')))"""
    return f"position BETWEEN {first:d} AND {last:d} AND {test}"


def tone_of(query: Query, regexes: Sequence[str]) -> str:
    """The index of the first regex found in the lower-case type and text; else their number.

    The key is left out, or every line of a service named `error-pages` would be a failure.
    """
    line = "lower(event_type || ' ' || if(strlen(key) > 3, replace(text, key, ''), text))"
    tests = (
        f"WHEN regexp_matches({line}, {query.bind(regex)}) THEN {index}"
        for index, regex in enumerate(regexes)
    )
    return f"CASE {' '.join(tests)} ELSE {len(regexes)} END" if regexes else "0"


def pooled_shape(query: Query, lines: str, tones: Sequence[str]) -> str:
    """NULL for a line of a frequent shape; for another, a pool by family, tone and status.

    Grouping by this bounds memory when a million lines are all different.
    """
    frequent = f"""SELECT shape FROM {lines} WHERE NOT {IS_CROWD}
                   GROUP BY shape HAVING sum(events) > {RARE}
                   ORDER BY sum(events) DESC, min(position) LIMIT {_SHAPES_KEPT}"""
    # Which families share a pool shows in a briefing, and MD5 is the same on every engine.
    family = f"(md5_number_upper({_WORD}) % {_POOLS} + {_SPACES}) % {_POOLS}"
    status = f"regexp_extract(text, {query.bind(FAILED_STATUS)}, 1)"
    pool = f"hash({family}, {tone_of(query, tones)}, {status})"
    return f"CASE WHEN shape NOT IN ({frequent}) THEN {pool} END"


def stored_value(query: Query, name: str, numeric: bool = False) -> str:
    """A label as text, without the cost of looking in the payload."""
    if numeric:
        return f"try_cast(numbers[{query.bind(name)}] AS BIGINT)::VARCHAR"
    return f"labels[{query.bind(name)}]"


def outcome_of(query: Query, outcomes: Sequence[tuple[str, bool]]) -> str:
    """The values of these labels, with spaces between them."""
    labels = ", ".join(stored_value(query, *label) for label in outcomes) or "''"
    return f"concat_ws(' ', {labels})"


def joined(query: Query, subjects: Sequence[Subject], values: Sequence[str]) -> str:
    """Follows a table of events, keeps each subject's, and adds `subject` and `marked_until`."""
    rows = (
        ", ".join([str(index), f"{subject.marked_until:d}", *map(query.bind, own)])
        for index, subject in enumerate(subjects)
        for own in (subject.values, *((*subject.values[:-1], one) for one in subject.aliases))
    )
    table = ", ".join(f"({row})" for row in rows)
    columns = [f"wanted_{index}" for index in range(len(values))]
    matches = [f"{value} = {column}" for value, column in zip(values, columns, strict=True)]
    return f"""JOIN (VALUES {table}) AS subjects({", ".join(["subject", "marked_until", *columns])})
               ON {" AND ".join(matches) or "true"}"""


def is_marked(query: Query, marking: Marking | None) -> str:
    if marking is None:
        return "false"
    # Another source may have a filter's field in its payload, and all payloads would be unpacked.
    whole = query.selection
    [query.selection] = only([whole], marking.sources.__contains__)
    tests = [
        f"source IN ({', '.join(map(query.bind, marking.sources))})",
        f"event_time > marked_until - {marking.window:d} AND event_time <= marked_until",
        *map(query.test, marking.filters),
    ]
    query.selection = whole
    if marking.shapes:
        tests.append(f"shape IN ({', '.join(f'{shape:d}::UBIGINT' for shape in marking.shapes)})")
    return f"coalesce({' AND '.join(tests)}, false)"
