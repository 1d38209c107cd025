"""The SQL of rollups: summing events up into cells, and reading cells and events as one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.fragments import LAST_STAMP, SITE, STAMP, only, outcome_of, stamp_of
from wakeline.store.events.routine import (
    IS_MERGED_POINT,
    LONGEST_TEXT,
    Routine,
    is_routine_point,
    with_crowds,
    with_points_merged,
)
from wakeline.store.events.sql import Query

TAIL = 0.95
EACH_NUMBER = "unnest(map_keys(numbers)) AS name, unnest(map_values(numbers)) AS value"
_ALIKE = "source, key, event_type, shape, text, labels, numbers, event_time, position"
_AS_A_CELL = "payload, 1::BIGINT AS events, event_time AS last_time, position AS last_position"
_OF_A_CELL = "'{}' AS payload, events, last_time, last_position"
_NUMBER_CELL = "source, key, event_type, name, event_time, last_time, events, middle, tail"


@dataclass(frozen=True)
class Recipe:
    """What a source's cells keep."""

    labels: tuple[str, ...]  # whose values stay apart
    coded: tuple[str, ...]  # numbers whose values stay apart, such as an HTTP status
    routine: Routine
    measured: Literal["all", "spans", "none"]  # the events whose numbers are summed up
    from_payload: tuple[str, ...] = ()  # number fields that no label holds


class Cover(NamedTuple):
    """Cells that stand for a source's events after `since`, with positions up to `upto`."""

    lines: str  # a subquery
    numbers: str
    since: Micros
    upto: Position
    slot: Micros
    recipe: Recipe
    has_points: bool  # which are merged

    def gaps(self, selection: Selection) -> Iterator[Selection]:
        """The selected events that no cell stands for."""
        yield replace(selection, start=self.since, after=self.upto)
        if (selection.start or 0) < self.since:
            yield replace(selection, end=self.since)

    def slot_of(self, selection: Selection) -> str:
        start = (selection.start or 0) + 1
        return f"greatest(event_time - event_time % {self.slot:d}, {start:d})"


def line_cells(query: Query, recipe: Recipe, slot: Micros, earlier: str) -> str:
    """One for each slot and kind of line, with its earliest and its latest event.

    `earlier` is a subquery of the cells that the rollup has so far.
    """
    columns, maps = [], []
    for column, names in (("labels", recipe.labels), ("numbers", recipe.coded)):
        names = names or ("",)  # an empty list has no type
        own = [f"{column}_{index}" for index in range(len(names))]
        columns += [(f"{column}[{query.bind(n)}]", one) for n, one in zip(names, own, strict=True)]
        maps.append(f"map([{', '.join(map(query.bind, names))}], [{', '.join(own)}]) AS {column}")
    exact = f"""
        SELECT source, key, event_type, shape, {SITE} AS site, event_time // {slot:d} AS slot,
               {", ".join(f"{value} AS {name}" for value, name in columns)},
               {outcome_of(query, recipe.routine.outcomes)} AS outcome,
               min(text) AS text, count(*) AS events,
               min(event_time) AS first_time, arg_min(position, {STAMP}) AS first_position,
               max(event_time) AS last_time, arg_max(position, {STAMP}) AS last_position
        FROM {with_points_merged(query, query.events(), recipe.routine)} GROUP BY ALL"""
    first = stamp_of("first_time", "first_position")
    return f"""
        SELECT source, key, event_type, coalesce(crowd, shape) AS shape,
               left(line, {LONGEST_TEXT}) AS text, {", ".join(maps)},
               earliest AS event_time, position, weight AS events, latest AS last_time,
               newest AS last_position
        FROM (SELECT source, key, event_type, crowd, if(crowd IS NULL, shape, NULL) AS shape,
                     site, slot, {", ".join(name for _, name in columns)},
                     min(text) AS line, sum(events)::BIGINT AS weight,
                     min(first_time) AS earliest, arg_min(first_position, {first}) AS position,
                     max(last_time) AS latest, arg_max(last_position, {LAST_STAMP}) AS newest
              FROM ({with_crowds(query, exact, earlier, recipe.routine)}) GROUP BY ALL)"""


def number_cells(query: Query, recipe: Recipe, slot: Micros) -> str | None:
    """One for each slot and series, with its median and its tail."""
    if recipe.measured == "none":
        return None
    events = f"{query.events()} WHERE " + (
        "event_type = 'span'" if recipe.measured == "spans" else "true"
    )
    each = EACH_NUMBER
    if fields := recipe.from_payload:
        names, values = ", ".join(map(query.bind, fields)), ", ".join(map(query.number, fields))
        each = f"""unnest(list_concat(map_keys(numbers), [{names}])) AS name,
                   unnest(list_concat(map_values(numbers), [{values}])) AS value"""
    return f"""
        SELECT source, key, event_type, name, first_time AS event_time, last_time, events,
               levels[1] AS middle, levels[2] AS tail
        FROM (SELECT source, key, event_type, name, event_time // {slot:d} AS slot,
                     min(event_time) AS first_time, max(event_time) AS last_time,
                     count(*) AS events, quantile_disc(value, [0.5, {TAIL}]) AS levels
              FROM (SELECT source, key, event_type, event_time, {each} FROM {events})
              WHERE value IS NOT NULL GROUP BY ALL)"""


def lines_of(
    query: Query,
    selections: Sequence[Selection],
    covers: Mapping[str, Cover],
    *,
    each_point: bool = False,
) -> str:
    """The selected events, of which some are summed up. An event is a cell of one.

    Its columns: source, key, event_type, shape, text, labels, numbers and payload; `events`; the
    earliest one's event_time and position, and the latest one's last_time and last_position; and
    `slot`, the time by which to put it in a bucket. With `each_point`, the cells in which
    metric points are merged give way to their events.
    """
    own, parts = query.selection, []
    for selection in selections:
        unfiltered, rows = replace(selection, filters=()), []
        [query.selection] = only([unfiltered], lambda name: name not in covers)
        if query.selection.sources or not selection.sources:
            rows.append(f"SELECT {_ALIKE}, {_AS_A_CELL}, event_time AS slot FROM {query.events()}")
        for view in (one for one in selection.sources if one.name in covers):
            own_events = replace(unfiltered, sources=(view,))
            rows += _covered(query, own_events, covers[view.name], each_point)
        # What a field means depends on all the sources, so the filters come last.
        query.selection = selection
        tests = " AND ".join(map(query.test, selection.filters)) or "true"
        parts.append(f"FROM ({' UNION ALL '.join(rows)}) WHERE {tests}")
    query.selection = own
    return f"({' UNION ALL '.join(parts)})"


def _covered(query: Query, selection: Selection, cover: Cover, each_point: bool) -> Iterator[str]:
    slot = f"{cover.slot_of(selection)} AS slot"
    cells = f"SELECT {_ALIKE}, {_OF_A_CELL}, {slot} FROM {cover.lines}"
    events = f"SELECT {_ALIKE}, {_AS_A_CELL}, {slot} FROM"
    if each_point and cover.has_points:
        query.selection = replace(selection, start=cover.since, upto=cover.upto)
        yield f"{events} {query.events()} WHERE {is_routine_point(query, cover.recipe.routine)}"
        cells += f" WHERE NOT {IS_MERGED_POINT}"
    yield cells
    for query.selection in cover.gaps(selection):
        yield f"{events} {query.events()}"


def numbers_of(query: Query, selection: Selection, cover: Cover) -> str:
    """One source's number cells, with `slot`. Those that the rollup lacks are made on the spot."""
    rows = [f"SELECT {_NUMBER_CELL} FROM {cover.numbers}"]
    for query.selection in cover.gaps(selection):
        rows.append(f"FROM ({number_cells(query, cover.recipe, cover.slot)})")
    return f"SELECT *, {cover.slot_of(selection)} AS slot FROM ({' UNION ALL '.join(rows)})"
