"""A trigger's condition as the store evaluates it, and the events that it is evaluated on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from wakeline.model.conditions import Aggregate, Predicate
from wakeline.model.durations import Micros
from wakeline.model.episodes import Group
from wakeline.model.events import Position
from wakeline.model.filters import Filter
from wakeline.model.selection import Selection, SourceView
from wakeline.store.events.fragments import text_table
from wakeline.store.events.sql import Query


@dataclass(frozen=True)
class Rule:
    selection: Selection  # sources and filters
    group_by: tuple[str, ...]
    aggregate: Aggregate
    field: str | None
    predicate: Predicate
    window: Micros
    lateness: Micros
    of: tuple[Filter, ...] = ()
    telling: tuple[Filter, ...] = ()  # pick the events that push it over the threshold
    over: str | None = None
    change: bool = False
    relative: bool = False  # a change is a fraction of the window before
    min_count: int = 1
    times_normal: float = 0  # each event then has a `bar`, which the value must pass too
    on_time: bool = False  # take every event to have arrived at its own time

    @property
    def groups(self) -> str:
        return ", ".join(f"group_{index}" for index in range(len(self.group_by)))

    @property
    def reach(self) -> Micros:
        """How far back from a window's end an event can matter."""
        return 2 * self.window if self.change else self.window

    @property
    def senders(self) -> tuple[SourceView, ...]:
        """The sources that say when an alert is over."""
        sources = self.selection.sources
        return tuple(one for one in sources if {"alert_id", "status"} <= one.types.keys())

    @property
    def arrival(self) -> str:
        return "event_time" if self.on_time else "arrival"


@dataclass(frozen=True)
class Slice:
    """The events to evaluate: `after < position <= upto` and `since < arrival <= until`.

    Earlier ones fill the windows. Live triggers go by position, and a backtest by arrival.
    """

    after: Position
    upto: Position
    since: Micros | None = None
    until: Micros | None = None

    def is_new(self) -> str:
        since = "" if self.since is None else f" AND arrival > {self.since:d}"
        return f"(position > {self.after:d}{since})"

    def is_known(self) -> str:
        return "true" if self.until is None else f"arrival <= {self.until:d}"


def query_of(rule: Rule, **bounds: int | None) -> Query:
    return Query(replace(rule.selection, **bounds))  # type: ignore[arg-type]


def numbers_of(query: Query, rule: Rule) -> dict[str, str]:
    """The numbers that an event must have to count, as SQL by the name of their column."""
    if rule.of:
        return {"value": f"coalesce({' AND '.join(map(query.test, rule.of))}, false)::DOUBLE"}
    if rule.over and rule.field:
        # The two numbers of a ratio may come in different events.
        value, base = query.number(rule.field), query.number(rule.over)
        return {"value": f"coalesce({value}, 0 * {base})", "base": f"coalesce({base}, 0)"}
    if rule.aggregate != "count" and rule.field:
        return {"value": query.number(rule.field)}
    return {}


def timely(rule: Rule) -> str:
    return f"{rule.arrival} - waited - event_time <= {rule.lateness:d}"


def candidates(query: Query, rule: Rule, *extra: str) -> str:
    """The selected events that have every field that the rule needs.

    Its columns: position, event_time, arrival, timely, the groups, value, base, and `extra`.
    """
    columns = {f"group_{index}": query.text(name) for index, name in enumerate(rule.group_by)}
    columns |= numbers_of(query, rule)
    selected = [*(f"{sql} AS {name}" for name, sql in columns.items()), *extra]
    return f"""(FROM (
        SELECT position, event_time, {rule.arrival} AS arrival, {timely(rule)} AS timely,
               {", ".join(selected)}
        FROM {query.events()})
        WHERE {" AND ".join(f"{name} IS NOT NULL" for name in columns)})"""


def table_of(query: Query, rule: Rule, groups: Iterable[Group]) -> str:
    return text_table(query, rule.groups.split(", "), groups)
