"""Lines of too many shapes to count each: metric points, and crowds that differ in a name.

They lose their own shape only if they tell of no trouble.
"""

from typing import NamedTuple

from wakeline.store.events.fragments import (
    CROWD,
    CROWD_SHAPES,
    FAMILY,
    RARE,
    among,
    outcome_of,
    tone_of,
)
from wakeline.store.events.sql import Query

IS_MERGED_POINT = "shape = 0"
LONGEST_TEXT = 1000  # of a cell
_MANY_RARE = 1000  # lines of one step; with fewer, a briefing can look at each


class Routine(NamedTuple):
    with_points: tuple[str, ...]  # sources whose connector gives each point the label `metric`
    outcomes: tuple[tuple[str, bool], ...]  # (label, is a number) that say how an event went
    went_well: str  # a regex for their values
    trouble: str  # a regex for a type or a text
    tones: tuple[str, ...]  # regexes for lower-case text, by which crowds stay apart


def is_routine_point(query: Query, routine: Routine) -> str:
    """The test of `numbers` spares unpacking the labels of most other events."""
    return f"""{among(query, "source", routine.with_points)} AND event_type != 'span'
        AND cardinality(numbers) > 0 AND labels['metric'] IS NOT NULL
        AND {_is_routine(query, routine, outcome_of(query, routine.outcomes))}"""


def with_points_merged(query: Query, lines: str, routine: Routine) -> str:
    """The same rows, in which an entity's points have one type, text and shape."""
    if not routine.with_points:
        return lines
    # Only in a CASE does the first test that fails spare the others.
    is_point = f"CASE WHEN {is_routine_point(query, routine)} THEN true ELSE false END"
    return f"""(SELECT * REPLACE (if(is_point, 'metric', event_type) AS event_type,
                                  if(is_point, 'metric=', text) AS text,
                                  if(is_point, 0::UBIGINT, shape) AS shape)
                FROM (SELECT *, {is_point} AS is_point FROM {lines}))"""


def with_crowds(query: Query, cells: str, earlier: str, routine: Routine) -> str:
    """Adds `crowd`, a shape for each cell that is one of many rare ones in its family.

    A shape that the `earlier` cells have often stays its own, or it would seem to have stopped.
    So does a long line, as its cell's text would be of another family.
    """
    known = f"SELECT shape FROM {earlier} GROUP BY shape HAVING sum(events) > {RARE}"
    may_join = f"""in_step <= {RARE} AND strlen(text) <= {LONGEST_TEXT} AND shape NOT IN ({known})
                   AND {_is_routine(query, routine, "outcome")}"""
    kind = f"(1 + hash({FAMILY}, {tone_of(query, routine.tones)}) % {CROWD_SHAPES})::UBIGINT"
    counted = f"SELECT *, sum(events) OVER (PARTITION BY shape) AS in_step FROM ({cells})"
    return f"""SELECT *, CASE WHEN count(kind) OVER () > {_MANY_RARE}
                               AND count(kind) OVER (PARTITION BY kind) > {CROWD}
                              THEN kind END AS crowd
               FROM (SELECT *, CASE WHEN {may_join} THEN {kind} END AS kind FROM ({counted}))"""


def _is_routine(query: Query, routine: Routine, outcome: str) -> str:
    trouble = query.bind(routine.trouble)
    return f"""regexp_matches({outcome}, {query.bind(routine.went_well)})
        AND NOT regexp_matches(event_type, {trouble}) AND NOT regexp_matches(text, {trouble})"""
