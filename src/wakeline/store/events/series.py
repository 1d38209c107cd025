"""The numbers that events carry, over time."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.filters import one_of
from wakeline.model.selection import Selection
from wakeline.store.events.cells import EACH_NUMBER, TAIL, Cover, numbers_of
from wakeline.store.events.database import Database
from wakeline.store.events.fragments import Grid, among, bucket_of, events_of, only, text_table
from wakeline.store.events.rollups import EventRollups
from wakeline.store.events.sql import Query

_MAX_SUBTOTALS = 2_000
# Scrambled, as senders take turns and every nth position would be the same one's.
_LOT = "position % 1000003 * 618041 % 1000003"
_SEPARATOR = "\x1f"
_NAME = "source, key, event_type, name, split"


@dataclass(frozen=True)
class Numbers:
    """Which series to read. Source, key, event type and name always tell series apart."""

    selections: tuple[Selection, ...]
    # In these sources all labels but the ignored do so too, for numbers with these plain names.
    by_labels: Sequence[str]
    plain: Sequence[str]
    ignored_labels: Sequence[str]
    # In these of them `metric` and `series` alone do, so that a series outlives a new version or
    # pod, and of a reading's numbers only `value` is read.
    by_series: Sequence[str]
    keyless: Sequence[str]  # sources whose keys are row ids; the source's name stands for them
    one_in: Mapping[str, int]  # sources of which only a sample, drawn by position, is read
    from_payload: Mapping[str, Sequence[str]]  # source to number fields that no label holds
    payloads_one_in: Mapping[str, int]  # as `one_in`, for those
    with_spans: Sequence[str]  # sources whose spans are read apart, without their labels
    has_many_metrics: bool  # perhaps too many series of them to hold the buckets of each


class SeriesName(NamedTuple):
    source: str
    key: str
    event_type: str
    number: str
    split: str  # `labels`, as the store compares them

    @property
    def labels(self) -> dict[str, str]:
        pairs = (entry.partition("=") for entry in self.split.split(_SEPARATOR) if entry)
        return {name: value for name, _, value in pairs}


class Series(NamedTuple):
    """One entry in each list for each bucket that has a value, oldest first."""

    name: SeriesName
    times: list[Micros]  # of the bucket's newest value
    counts: list[int]
    medians: list[float]
    tails: list[float]


class Crossing(NamedTuple):
    """Asks for the first event of a series, after `since`, whose value is past `level`."""

    series: SeriesName
    since: Micros
    until: Micros  # by when there is one
    level: float
    upward: bool


class Quotient(NamedTuple):
    """One number as a share of another, such as failures of attempts."""

    part: str
    whole: str | None  # None counts the events
    is_rate: bool = False  # the part is a share already, so it is weighted by the whole


class Subtotal(NamedTuple):
    """The sums of one entity's events with one value of a field, by bucket."""

    key: str
    field: str | None  # None for all of its events
    value: str
    parts: dict[int, float]
    wholes: dict[int, float]
    excesses: int  # events whose part is more than their whole
    example: Position  # the last to arrive


class EventSeries:
    def __init__(self, database: Database, rollups: EventRollups) -> None:
        self._database = database
        self._rollups = rollups

    def of(
        self,
        numbers: Numbers,
        grid: Grid,
        since: Micros,
        *,
        min_buckets: int,
        limit: int,
        seconds: float,
    ) -> tuple[list[Series], int]:
        """The series that vary and have a value after `since`, and how many there are.

        Past `limit`, those are kept that went furthest outside their earlier range. Quantiles are
        values that occurred, so they do not depend on the order of the events. From a rollup, a
        bucket gets the median of its cells' medians, and the highest of their tails.
        """
        query = Query(numbers.selections[0])
        covers = {
            name: cover
            for name, cover in self._rollups.covers(numbers.selections, grid.width).items()
            if name not in numbers.keyless
            if cover.recipe.measured == ("spans" if name in numbers.by_labels else "all")
        }
        values, passed_over = _values(query, numbers, covers), 0
        if numbers.has_many_metrics:
            chosen, passed_over = self._most_moved(
                numbers, covers, since, min_buckets, limit, seconds
            )
            values = f"""(FROM {values} WHERE NOT ({_is_metric(query, numbers)})
                          OR ({_NAME}) IN {text_table(query, _NAME.split(", "), chosen)})"""
        cells = [
            f"""SELECT source, key, event_type, name, split, {bucket_of(grid)} AS bucket,
                       max(event_time) AS time, count(*) AS events,
                       quantile_disc(value, [0.5, {TAIL}]) AS levels
                FROM {values} GROUP BY ALL"""
        ]
        for name, cover in covers.items():
            [selection] = only(numbers.selections, name.__eq__)
            cells.append(
                f"""SELECT source, key, event_type, name, '' AS split,
                           {bucket_of(grid, "slot")} AS bucket, max(last_time) AS time,
                           sum(events)::BIGINT AS events,
                           [quantile_disc(middle, 0.5), max(tail)] AS levels
                    FROM ({numbers_of(query, selection, cover)}) GROUP BY ALL"""
            )
        rows = self._database.rows(
            f"""WITH cells AS ({" UNION ALL ".join(cells)}), series AS (
                    SELECT source, key, event_type, name, split,
                           list([time::DOUBLE, events::DOUBLE, levels[1], levels[2]]) AS points,
                           max(levels[2]) - min(levels[1]) AS whole_range,
                           max(levels[2]) FILTER (time <= {since:d})
                               - min(levels[1]) FILTER (time <= {since:d}) AS earlier_range
                    FROM cells GROUP BY ALL
                    HAVING count(*) >= {min_buckets:d} AND max(time) > {since:d} AND whole_range > 0
                )
                SELECT source, key, event_type, name, split, flatten(list_sort(points)),
                       count(*) OVER ()
                FROM series
                ORDER BY earlier_range / whole_range NULLS LAST,
                         source, key, event_type, name, split
                LIMIT {limit:d}""",
            query.parameters,
            seconds,
        )
        series = [
            Series(SeriesName(*name), [*map(int, p[::4])], [*map(int, p[1::4])], p[2::4], p[3::4])
            for *name, p, _ in rows
        ]
        return series, passed_over + (rows[0][-1] if rows else 0)

    def _most_moved(
        self,
        numbers: Numbers,
        covers: Mapping[str, Cover],
        since: Micros,
        fewest: int,
        limit: int,
        seconds: float,
    ) -> tuple[list[SeriesName], int]:
        """The metrics whose single values went furthest, and how many others vary.

        The numbers of requests are no part of it, as one slow request would hide a later shift.
        """
        query, earlier = Query(numbers.selections[0]), f"FILTER (event_time <= {since:d})"
        rows = self._database.rows(
            f"""SELECT {_NAME}, count(*) OVER () FROM (
                    SELECT {_NAME}, max(value) - min(value) AS whole_range,
                           max(value) {earlier} - min(value) {earlier} AS earlier_range
                    FROM {_values(query, numbers, covers)} WHERE {_is_metric(query, numbers)}
                    GROUP BY ALL
                    HAVING count(*) >= {fewest:d} AND max(event_time) > {since:d}
                       AND whole_range > 0)
                ORDER BY earlier_range / whole_range NULLS LAST, {_NAME} LIMIT {limit:d}""",
            query.parameters,
            seconds,
        )
        return [SeriesName(*row[:-1]) for row in rows], rows[0][-1] - len(rows) if rows else 0

    def crossings(
        self, numbers: Numbers, crossings: Sequence[Crossing], seconds: float
    ) -> list[Position | None]:
        if not crossings:
            return []
        start = min(crossing.since for crossing in crossings)
        end = max(crossing.until for crossing in crossings)
        sources = {crossing.series.source for crossing in crossings}
        wanted = only(numbers.selections, sources.__contains__)
        keys = sorted({crossing.series.key for crossing in crossings})
        filters = () if sources & {*numbers.keyless} else one_of("key_value", keys)
        recent = tuple(replace(one, start=start, end=end, filters=filters) for one in wanted)
        query = Query(recent[0])
        table = ", ".join(
            f"""({index}, {", ".join(map(query.bind, crossing.series))}, {crossing.since:d},
                 {query.bind(crossing.level)}::DOUBLE, {crossing.upward})"""
            for index, crossing in enumerate(crossings)
        )
        rows = self._database.rows(
            f"""SELECT asked, min([event_time, position])[2]
                FROM {_values(query, replace(numbers, selections=recent), {})}
                JOIN (VALUES {table})
                     AS wanted(asked, source, key, event_type, name, split, since, level, upward)
                     USING (source, key, event_type, name, split)
                WHERE event_time > since AND if(upward, value >= level, value <= level)
                GROUP BY asked""",
            query.parameters,
            seconds,
        )
        found = dict(rows)
        return [found.get(index) for index in range(len(crossings))]

    def subtotals(
        self,
        selection: Selection,
        quotient: Quotient,
        fields: Sequence[str],
        grid: Grid,
        seconds: float,
    ) -> list[Subtotal]:
        """Each entity's total, and then the values with the largest wholes."""
        query = Query(selection)
        whole = query.number(quotient.whole) if quotient.whole else "1::DOUBLE"
        part = query.number(quotient.part) + (f" * {whole}" if quotient.is_rate else "")
        rows = self._database.rows(
            f"""WITH cells AS (
                    SELECT key, field, value, bucket, fsum(part) AS parts, fsum(whole) AS wholes,
                           count(*) FILTER (part > whole) AS excesses, max(position) AS last
                    FROM (SELECT key, position, {bucket_of(grid)} AS bucket, {part} AS part,
                                 {whole} AS whole, unnest(range({len(fields) + 1})) AS field,
                                 unnest([{", ".join(["''", *map(query.text, fields)])}]) AS value
                          FROM {query.events()})
                    WHERE value IS NOT NULL AND part IS NOT NULL AND whole IS NOT NULL
                    GROUP BY key, field, value, bucket
                )
                SELECT key, field, value, flatten(list([bucket::DOUBLE, parts, wholes])),
                       sum(excesses), max(last)
                FROM cells GROUP BY key, field, value
                ORDER BY field > 0, sum(wholes) DESC, key, field, value LIMIT {_MAX_SUBTOTALS}""",
            query.parameters,
            seconds,
        )
        return [
            Subtotal(
                key,
                fields[field - 1] if field else None,
                value,
                dict(zip(map(int, flat[::3]), flat[1::3], strict=True)),
                dict(zip(map(int, flat[::3]), flat[2::3], strict=True)),
                excesses,
                example,
            )
            for key, field, value, flat, excesses, example in rows
        ]


def _is_metric(query: Query, numbers: Numbers) -> str:
    return f"{among(query, 'source', numbers.by_labels)} AND event_type != 'span'"


def _thinned(query: Query, events: str, numbers: Numbers) -> str:
    if numbers.keyless:
        keyless = among(query, "source", numbers.keyless)
        events = f"(SELECT * REPLACE (if({keyless}, source, key) AS key) FROM {events})"
    for name, one_in in numbers.one_in.items():
        events = f"(FROM {events} WHERE source != {query.bind(name)} OR {_LOT} % {one_in:d} = 0)"
    return events


def _events_of(query: Query, selections: Sequence[Selection], sources: Container[str]) -> str:
    return events_of(query, only(selections, sources.__contains__))


def _values(query: Query, numbers: Numbers, covers: Mapping[str, Cover]) -> str:
    """One row for each number of each event, less those that the covers stand for."""
    columns, selections = "source, key, event_type, event_time, position", numbers.selections
    names = {source.name for selection in selections for source in selection.sources}
    with_spans = {*numbers.with_spans, *covers.keys() & numbers.by_labels}
    events = _events_of(query, selections, names - with_spans - covers.keys())
    if with_spans:
        # Each test is of one column, so that the engine skips the others of what fails it.
        mixed = _events_of(query, selections, with_spans)
        events = f"(FROM {events} UNION ALL FROM {mixed} WHERE event_type != 'span')"
    values = f"""SELECT {columns}, labels, {EACH_NUMBER} FROM {_thinned(query, events, numbers)}
                 WHERE cardinality(numbers) > 0"""
    split = "''"
    by_series = f"list_contains({query.bind(list(numbers.by_series))}::VARCHAR[], source)"
    derived = f"{by_series} AND name != 'value' AND labels['metric'] IS NOT NULL"
    if numbers.by_labels:
        ignored = query.bind(list(numbers.ignored_labels))
        separator = f"chr({ord(_SEPARATOR)})"
        named = f"""concat_ws({separator}, 'metric=' || labels['metric'],
                              'series=' || labels['series'])"""
        labelled = f"""array_to_string(list_sort([
            label.key || '=' || label.value FOR label IN map_entries(labels)
            IF NOT list_contains({ignored}::VARCHAR[], label.key)]), {separator})"""
        split = f"""CASE WHEN source IN ({", ".join(map(query.bind, numbers.by_labels))})
                          AND lower(name) IN ({", ".join(map(query.bind, numbers.plain))})
                         THEN if({by_series}, {named}, {labelled}) ELSE '' END"""
    parts = [
        f"SELECT {columns}, {split} AS split, name, value FROM ({values}) WHERE NOT ({derived})"
    ]
    if apart := with_spans - covers.keys():
        spans = f"(FROM {_events_of(query, selections, apart)} WHERE event_type = 'span')"
        parts.append(
            f"SELECT {columns}, '' AS split, {EACH_NUMBER} FROM {_thinned(query, spans, numbers)}"
        )
    for selection in selections:
        for source in selection.sources:
            covered = cover.recipe.from_payload if (cover := covers.get(source.name)) else ()
            wanted = numbers.from_payload.get(source.name, ())
            if fields := [one for one in wanted if one not in covered]:
                query.selection = replace(selection, sources=(source,))
                parts.append(
                    f"""FROM (SELECT {columns}, '' AS split,
                                     unnest([{", ".join(map(query.bind, fields))}]) AS name,
                                     unnest([{", ".join(map(query.number, fields))}]) AS value
                              FROM {query.events()}
                              WHERE {_LOT} % {numbers.payloads_one_in[source.name]:d} = 0)
                        WHERE value IS NOT NULL"""
                )
    return f"({' UNION ALL '.join(parts)})"
