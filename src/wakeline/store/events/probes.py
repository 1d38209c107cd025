"""Questions about single windows and entities, for a firing and for "why?"."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.episodes import Group
from wakeline.model.events import Position
from wakeline.model.filters import Filter
from wakeline.store.events import measures
from wakeline.store.events.database import Database
from wakeline.store.events.rules import Rule, candidates, numbers_of, query_of, timely
from wakeline.store.events.sql import Query

_TELLING = 5


class Probe(NamedTuple):
    """An entity's window that ends at `end`, as it was known at `at`."""

    group: Group
    end: Micros
    at: Micros


class Reading(NamedTuple):
    value: float | None
    events: int
    labels: dict[str, str | None]  # None for a label on which the window's events differ
    telling: list[Position]  # the newest few of the events that push it over the threshold


class Funnel(NamedTuple):
    """How many of an entity's events got past each test, in order."""

    events: int
    by_filter: list[int]
    by_field: list[int]
    counted: int
    last_counted: Micros | None  # its arrival
    least_delay: Micros | None  # among those that were late


class EventProbes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(
        self, rule: Rule, upto: Position, probes: Sequence[Probe], labels: Sequence[str] = ()
    ) -> list[Reading]:
        if not probes:
            return []
        ends = [probe.end for probe in probes]
        query = query_of(rule, start=min(ends) - rule.reach, end=max(ends), upto=upto)
        extra = [f"{query.text(name)} AS label_{index}" for index, name in enumerate(labels)]
        extra.append(f"{' AND '.join(map(query.test, rule.telling)) or 'true'} AS is_telling")
        now = f"FILTER (event_time > ends - {rule.window:d})"
        before = f"FILTER (event_time <= ends - {rule.window:d})"
        value = measures.with_change(
            rule, measures.value_of(rule, now), measures.value_of(rule, before)
        )
        shared = "".join(
            f", if(min(label_{i}) = max(label_{i}) AND count(label_{i}) = count(*), "
            f"min(label_{i}), NULL)"
            for i in range(len(labels))
        )
        listed = [
            {"nth": n, "g": p.group, "ends": p.end, "seen": p.at} for n, p in enumerate(probes)
        ]
        shape = '[{"nth": "INTEGER", "g": ["VARCHAR"], "ends": "BIGINT", "seen": "BIGINT"}]'
        groups = ", ".join(f"p.g[{i + 1}] AS group_{i}" for i in range(len(rule.group_by)))
        rows = self._database.rows(
            f"""SELECT nth, printf('%.12g', ({value})::DOUBLE)::DOUBLE, count(*) {now},
                       max(position, {_TELLING}) FILTER (is_telling) {shared}
                FROM {candidates(query, rule, *extra)}
                JOIN (SELECT p.nth AS nth, p.ends AS ends, p.seen AS seen, {groups}
                      FROM unnest(from_json(
                          {query.bind(msgspec.json.encode(listed).decode())}, '{shape}')) AS t(p))
                     USING ({rule.groups})
                WHERE timely AND arrival <= seen
                  AND event_time > ends - {rule.reach:d} AND event_time <= ends
                GROUP BY nth""",
            query.parameters,
        )
        found = {
            nth: Reading(value, events, dict(zip(labels, values, strict=True)), telling or [])
            for nth, value, events, telling, *values in rows
        }
        nothing = Reading(None, 0, dict.fromkeys(labels), [])
        return [found.get(n, nothing) for n in range(len(probes))]

    def steady_labels(
        self, rule: Rule, upto: Position, start: Micros, end: Micros, labels: Sequence[str]
    ) -> dict[Group, dict[str, str | None]]:
        """Of the entities whose events in that time all have the same labels, or all lack them."""
        query = query_of(rule, start=start, end=end, upto=upto)
        extra = [f"{query.text(name)} AS label_{index}" for index, name in enumerate(labels)]
        columns = [f"label_{index}" for index in range(len(labels))]
        is_steady = " AND ".join(
            f"(count({one}) = 0 OR (count({one}) = count(*) AND min({one}) = max({one})))"
            for one in columns
        )
        rows = self._database.rows(
            f"""SELECT [{rule.groups}], {", ".join(f"min({one})" for one in columns)}
                FROM {candidates(query, rule, *extra)} WHERE timely
                GROUP BY {rule.groups} HAVING {is_steady}""",
            query.parameters,
        )
        return {tuple(group): dict(zip(labels, values, strict=True)) for group, *values in rows}

    def funnel(self, rule: Rule, entity: Sequence[Filter], since: Micros, until: Micros) -> Funnel:
        """Of the entity's events that arrived in `(since, until]`."""
        query = Query(replace(rule.selection, filters=tuple(entity)))
        fields = [sql for name, sql in numbers_of(query, rule).items() if name == "value"]
        filters = [query.test(one) for one in rule.selection.filters]
        tests = [*filters, *(f"{sql} IS NOT NULL" for sql in fields), timely(rule)]
        passed = [" AND ".join(tests[: count + 1]) for count in range(len(tests))]
        is_late = " AND ".join([*tests[:-1], f"NOT {timely(rule)}"])
        [(events, last, delay, *counts)] = self._database.rows(
            f"""SELECT count(*), max(arrival) FILTER ({passed[-1]}),
                       min(arrival - event_time) FILTER ({is_late}),
                       {", ".join(f"count(*) FILTER ({test})" for test in passed)}
                FROM {query.events()} WHERE arrival > {since:d} AND arrival <= {until:d}""",
            query.parameters,
        )
        return Funnel(
            events, counts[: len(filters)], counts[len(filters) : -1], counts[-1], last, delay
        )

    def arrived_by(self, at: Micros, after: Position, upto: Position) -> Position:
        """The newest position at that time, if it is beyond `after`."""
        [(position,)] = self._database.rows(
            f"""SELECT max(position) FROM events
                WHERE position > {after:d} AND position <= {upto:d} AND arrival <= {at:d}"""
        )
        return int(position or after)

    def arrivals(
        self, rule: Rule, upto: Position, since: Micros, until: Micros, step: Micros
    ) -> list[tuple[Micros, int]]:
        """For each stretch of `step` with events of the rule's sources: last arrival and count."""
        query = Query(replace(rule.selection, filters=(), upto=upto))
        return self._database.rows(
            f"""SELECT max({rule.arrival}) AS last, count(*) FROM {query.events()}
                WHERE {rule.arrival} > {since:d} AND {rule.arrival} <= {until:d}
                GROUP BY {rule.arrival} // {step:d} ORDER BY last""",
            query.parameters,
        )
