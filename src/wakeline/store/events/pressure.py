"""How near some new events can bring many conditions to holding, in one query."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.episodes import Group
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events import measures
from wakeline.store.events.database import Database
from wakeline.store.events.rules import Rule, numbers_of, table_of
from wakeline.store.events.sql import Query

# Entities are weighed in this many lots. That bounds memory, and can only overstate a weight.
_LOTS = 1024


class Pressure(NamedTuple):
    counts: bool  # whether any of them passes the rule's filters and has its number
    weights: dict[float, float]  # what they add, by lot of entities
    oldest: Micros
    delay: Micros  # of the latest of them
    touched: frozenset[Group] = frozenset()  # the heavy entities that have one


class EventPressure:
    def __init__(self, database: Database) -> None:
        self._database = database

    def on(
        self, rules: Sequence[Rule], after: Position, upto: Position, heavy: Collection[Group]
    ) -> list[Pressure]:
        """The rules have the same sources and `group_by`."""
        query = _ReadingOnce(replace(rules[0].selection, filters=(), after=after, upto=upto))
        entity = ", ".join(map(query.text, rules[0].group_by))
        weights = ", ".join(f"sum({_weight(query, rule)})" for rule in rules)
        touched = "[]::VARCHAR[]"
        if heavy:
            is_heavy = (
                f"({entity}) IN (SELECT {rules[0].groups} FROM {table_of(query, rules[0], heavy)})"
            )
            touched = f"if({is_heavy}, [{entity}], [])"
        rows = self._database.rows(
            f"""WITH lots AS (
                    SELECT (hash({entity}) % {_LOTS})::DOUBLE AS lot, {touched} AS touched,
                           [{weights}] AS weights, min(event_time) AS oldest, max(delay) AS delay
                    FROM (SELECT event_time, arrival - waited - event_time AS delay,
                                 {query.columns()} FROM {query.events()})
                    GROUP BY lot, touched
                )
                SELECT nth, list([lot, weight]) FILTER (weight > 0), min(oldest), max(delay),
                       list(touched) FILTER (touched != [])
                FROM (SELECT *, weights[nth + 1] AS weight
                      FROM (SELECT *, unnest(range({len(rules)})) AS nth FROM lots))
                WHERE weight IS NOT NULL GROUP BY nth""",
            query.parameters,
        )
        found = {
            nth: Pressure(
                True, _added(lots or ()), oldest, delay or 0, frozenset(map(tuple, groups or ()))
            )
            for nth, lots, oldest, delay, groups in rows
        }
        return [found.get(nth, Pressure(False, {}, 0, 0)) for nth in range(len(rules))]


def _added(lots: Iterable[Sequence[float]]) -> dict[float, float]:
    """A heavy entity has a row of its own, and may be a light one to another rule."""
    weights: dict[float, float] = defaultdict(float)
    for lot, weight in lots:
        weights[lot] += weight
    return weights


class _ReadingOnce(Query):
    """Gives each field a column, as the engine would look it up again for every rule."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self._plain = Query(selection)
        self._plain.parameters = self.parameters
        self._fields: dict[tuple[str, bool], int] = {}

    def text(self, field: str) -> str:
        return f"f{self._fields.setdefault((field, False), len(self._fields))}"

    def number(self, field: str) -> str:
        return f"f{self._fields.setdefault((field, True), len(self._fields))}"

    def columns(self) -> str:
        return ", ".join(
            f"{(self._plain.number if is_number else self._plain.text)(field)} AS f{index}"
            for (field, is_number), index in self._fields.items()
        )


def _weight(query: Query, rule: Rule) -> str:
    value = numbers_of(query, rule).get("value", "1")
    tests = [*map(query.test, rule.selection.filters), f"{value} IS NOT NULL"]
    weight, _ = measures.weighing(rule, [rule.predicate.threshold], value)
    return f"CASE WHEN {' AND '.join(tests)} THEN {weight} END"
