"""How near some new events can bring many conditions to holding, in one query."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.episodes import Group
from wakeline.model.events import Position
from wakeline.store.events import measures
from wakeline.store.events.database import Database
from wakeline.store.events.rules import Rule, table_of
from wakeline.store.events.shared_scan import SharedScan

# Entities are weighed in this many lots. That bounds memory, and can only overstate a weight.
_LOTS = 1024


class Arrivals(NamedTuple):
    """Some new events, whatever a rule's filters."""

    entities: frozenset[Group] = frozenset()
    first: Micros = 0
    last: Micros = 0
    delay: Micros = 0  # of the latest of them


class Pressure(NamedTuple):
    counts: bool  # whether any of them passes the rule's filters and has its number
    weights: dict[float, float]  # what the other entities' events add, by lot
    touched: dict[Group, tuple[float, float]]  # the named entities with one: lot and weight
    oldest: Micros = 0
    delay: Micros = 0  # of the latest of them


NO_PRESSURE = Pressure(False, {}, {})


class EventPressure:
    def __init__(self, database: Database) -> None:
        self._database = database

    def arrivals(self, rule: Rule, after: Position, upto: Position) -> Arrivals:
        scan = SharedScan(rule, after=after, upto=upto)
        rows = self._database.rows(
            f"""SELECT min(arrival), max(arrival), max(delay), {rule.groups}
                FROM {scan.rows()} GROUP BY {rule.groups}""",
            scan.parameters,
        )
        if not rows:
            return Arrivals()
        firsts, lasts, delays, *_ = zip(*rows, strict=True)
        return Arrivals(frozenset(row[3:] for row in rows), min(firsts), max(lasts), max(delays))

    def on(
        self,
        rules: Sequence[Rule],
        after: Position,
        upto: Position,
        named: Collection[Group],
        left_out: Collection[Group] = (),
    ) -> list[Pressure]:
        """The rules have the same sources and `group_by`."""
        scan, entity = SharedScan(rules[0], after=after, upto=upto), rules[0].groups
        weights = ", ".join(f"sum({weight_of(scan, rule)})" for rule in rules)

        def is_among(groups: Collection[Group]) -> str:
            return f"({entity}) IN (SELECT {entity} FROM {table_of(scan, rules[0], groups)})"

        touched = f"if({is_among(named)}, [{entity}], [])" if named else "[]::VARCHAR[]"
        rows = self._database.rows(
            f"""SELECT (hash({entity}) % {_LOTS})::DOUBLE AS lot, {touched} AS touched,
                       min(event_time), max(delay), {weights}
                FROM {scan.rows()} WHERE {f"NOT {is_among(left_out)}" if left_out else "true"}
                GROUP BY lot, touched""",
            scan.parameters,
        )
        if not rows:
            return [NO_PRESSURE] * len(rules)
        lots, groups, oldests, delays, *columns = zip(*rows, strict=True)

        def pressure(column: Sequence[float | None]) -> Pressure:
            counted = {row: weight for row, weight in enumerate(column) if weight is not None}
            if not counted:
                return NO_PRESSURE
            others: dict[float, float] = defaultdict(float)
            own = {}
            for row, weight in counted.items():
                if groups[row]:
                    own[tuple(groups[row])] = lots[row], weight
                elif weight:
                    others[lots[row]] += weight
            oldest, delay = min(oldests[row] for row in counted), max(delays[r] for r in counted)
            return Pressure(True, others, own, oldest, delay)

        return list(map(pressure, columns))


def weight_of(scan: SharedScan, rule: Rule) -> str:
    is_counted, numbers = scan.counted(rule)
    weight, _ = measures.weighing(rule, [rule.predicate.threshold], numbers.get("value", "1"))
    return f"CASE WHEN {is_counted} THEN {weight} END"
