"""Judging a trigger's condition on every window that holds a new event."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.model.triggers import Aggregate, Predicate
from wakeline.store.events.database import Database
from wakeline.store.events.sql import Query

# Each aggregate as (its parts for the events of one instant, those parts joined over a window).
# Sums are rounded to 15 digits, so that 0.1 + 0.2 is not over 0.3.
_ROUNDED = "printf('%.15g', {})::DOUBLE"
_AGGREGATES = {
    "count": ("count(*)", "sum(part) OVER recent"),
    "sum": ("fsum(value)", _ROUNDED.format("fsum(part) OVER recent")),
    "avg": ("fsum(value)", _ROUNDED.format("fsum(part) OVER recent / sum(events) OVER recent")),
    "min": ("min(value)", "min(part) OVER recent"),
    "max": ("max(value)", "max(part) OVER recent"),
    "any": ("max(value)", "max(part) OVER recent"),
}


@dataclass(frozen=True)
class Rule:
    selection: Selection  # sources and filters
    group_by: tuple[str, ...]
    aggregate: Aggregate
    field: str | None
    predicate: Predicate
    window: Micros
    lateness: Micros


class Breach(NamedTuple):
    """A window, `end - window < event_time <= end`, in which the condition holds."""

    group: tuple[str, ...]
    arrival: Micros  # of the event that completed the window
    end: Micros
    value: float


class Verdict(NamedTuple):
    breaches: list[Breach]  # in order of arrival; one for each group and arrival time
    late: int  # new events that came too late to count


class EventWindows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def judge(self, rule: Rule, after: Position, upto: Position) -> Verdict:
        """Judge the windows that hold an event with `after < position <= upto`."""
        query = Query(replace(rule.selection, after=after, upto=upto))
        [(oldest, newest, arrival, late)] = self._database.rows(
            f"""SELECT min(event_time) FILTER (timely), max(event_time) FILTER (timely),
                       max(arrival), count(*) FILTER (NOT timely)
                FROM ({_candidates(query, rule)})""",
            query.parameters,
        )
        if oldest is None:
            return Verdict([], late)
        # No event's time is after its arrival, so no window ends later than that.
        last_end = min(newest + rule.window - 1, arrival)
        span = replace(rule.selection, start=oldest - rule.window, end=last_end, upto=upto)
        if not self._can_hold(rule, span):
            return Verdict([], late)
        return Verdict(self._breaches(rule, span, after, oldest, last_end), late)

    def _can_hold(self, rule: Rule, span: Selection) -> bool:
        """A cheap test that spares a quiet source the window query."""
        if rule.aggregate in ("count", "sum"):
            return True
        query = Query(span)
        [(least, most)] = self._database.rows(
            f"SELECT min(value), max(value) FROM ({_candidates(query, rule)})", query.parameters
        )
        op, threshold = rule.predicate
        reaches = {
            ">": most > threshold,
            ">=": most >= threshold,
            "<": least < threshold,
            "<=": least <= threshold,
            "==": least <= threshold <= most,
        }
        return bool(reaches[op])

    def _breaches(
        self, rule: Rule, span: Selection, after: Position, first_end: Micros, last_end: Micros
    ) -> list[Breach]:
        query = Query(span)
        groups = ", ".join(f"group_{index}" for index in range(len(rule.group_by)))
        part, whole = _AGGREGATES[rule.aggregate]
        # Events that lie in every window being judged are merged into one instant, so only the
        # edges of the span are sorted.
        instant = f"""CASE WHEN event_time > {last_end - rule.window} AND event_time < {first_end}
                      THEN {first_end - 1} ELSE event_time END"""
        rows = self._database.rows(
            f"""WITH instants AS (
                    SELECT {groups}, {instant} AS instant, {part} AS part, count(*) AS events,
                           max(position) AS position, max(arrival) AS arrival
                    FROM ({_candidates(query, rule)}) WHERE timely GROUP BY ALL
                ), touched AS (
                    FROM instants QUALIFY max(position) OVER (PARTITION BY {groups}) > {after:d}
                ), judged AS (
                    SELECT {groups}, instant, {whole} AS observed,
                           max(position) OVER recent AS last, max(arrival) OVER recent AS completed
                    FROM touched
                    WINDOW recent AS (PARTITION BY {groups} ORDER BY instant
                                      RANGE BETWEEN {rule.window - 1} PRECEDING AND CURRENT ROW)
                )
                SELECT completed, max(instant), arg_max(observed, instant)::DOUBLE, {groups}
                FROM judged
                WHERE last > {after:d} AND instant >= {first_end}
                  AND observed {rule.predicate.op} {query.bind(rule.predicate.threshold)}
                GROUP BY completed, {groups} ORDER BY completed, {groups}""",
            query.parameters,
        )
        return [Breach(tuple(group), arrival, end, value) for arrival, end, value, *group in rows]


def _candidates(query: Query, rule: Rule) -> str:
    """The selected events that have every field that the rule needs."""
    columns = {f"group_{index}": query.text(name) for index, name in enumerate(rule.group_by)}
    if rule.aggregate != "count" and rule.field:
        columns["value"] = query.number(rule.field)
    return f"""FROM (
        SELECT position, event_time, arrival,
               arrival - waited - event_time <= {rule.lateness:d} AS timely,
               {", ".join(f"{sql} AS {name}" for name, sql in columns.items())}
        FROM {query.events()})
        WHERE {" AND ".join(f"{name} IS NOT NULL" for name in columns)}"""
