"""Metric points as lines. Thousands of series would crowd out the others, so they count as one."""

from typing import NamedTuple

from wakeline.store.events.fragments import among
from wakeline.store.events.sql import Query

MERGED = "shape = 0"


class Points(NamedTuple):
    sources: tuple[str, ...] = ()  # whose connector gives each point the label `metric`
    notable: str = ""  # a regex for those that stay lines of their own, such as a count of errors


def is_merged(query: Query, points: Points) -> str:
    """The test of `numbers` spares unpacking the labels of most other events."""
    return f"""{among(query, "source", points.sources)} AND event_type != 'span'
        AND cardinality(numbers) > 0 AND labels['metric'] IS NOT NULL
        AND NOT regexp_matches(text, {query.bind(f"(?i){points.notable}")})"""


def with_points_merged(query: Query, lines: str, points: Points) -> str:
    """The same rows, in which an entity's points have one type, text and shape."""
    if not points.sources:
        return lines
    return f"""(SELECT * REPLACE (if(is_point, 'metric', event_type) AS event_type,
                                  if(is_point, 'metric=', text) AS text,
                                  if(is_point, 0::UBIGINT, shape) AS shape)
                FROM (SELECT *, {is_merged(query, points)} AS is_point FROM {lines}))"""
