"""Whether a list runs from its newest item to its oldest, judged by the items themselves."""

import re
from itertools import pairwise
from typing import Any

from wakeline.connectors.http_poll.config import HttpPollConfig
from wakeline.model.durations import Micros
from wakeline.model.errors import Invalid
from wakeline.model.paths import getter, leaves
from wakeline.model.times import parse_time

ITEMS_JUDGED = 100

_FEWEST_STEPS = 5  # six items in no order descend by chance once in 720 times
_MOST_TIME_FIELDS = 6
_TIME_WORDS = {"at", "on", "ts", "time", "timestamp", "date", "datetime", "created", "updated"}
_TIME_WORDS |= {"modified", "published", "start", "started"}


def words(name: str) -> list[str]:
    """`commit.createdAt` as commit, created, at."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def time_or_none(value: object) -> Micros | None:
    try:
        return parse_time(value)
    except Invalid:
        return None


def time_fields(item: dict[str, Any]) -> list[str]:
    """The fields that are named like a time and hold one."""
    return [
        name
        for name, value in leaves(item)
        if _TIME_WORDS.intersection(words(name)[-2:]) and time_or_none(value) is not None
    ]


def is_newest_first(items: list[dict[str, Any]], config: HttpPollConfig) -> bool | None:
    """True if a time or a numeric id falls steadily and none rises so; None if too few tell."""
    if len(items) <= _FEWEST_STEPS:
        return None
    names = time_fields(items[0])[:_MOST_TIME_FIELDS]
    names += [config.event_time_field] if config.event_time_field else []
    series = [[time_or_none(value) for value in map(getter(name), items)] for name in names]
    if config.id_field:
        series.append([_serial(value) for value in map(getter(config.id_field), items)])
    trends = {_trend([value for value in values if value is not None]) for values in series}
    return "falls" in trends and "rises" not in trends


def _serial(value: object) -> int | None:
    """The number of 1042 and of "ord-1042"."""
    match = re.fullmatch(r"\D{0,20}([0-9]{1,30})", str(value))
    return int(match[1]) if match else None


def _trend(values: list[int]) -> str | None:
    """One step in ten may go the other way, as for a pinned item."""
    falls = sum(a > b for a, b in pairwise(values))
    rises = sum(a < b for a, b in pairwise(values))
    if max(falls, rises) < _FEWEST_STEPS or min(falls, rises) * 9 > max(falls, rises):
        return None
    return "falls" if falls > rises else "rises"
