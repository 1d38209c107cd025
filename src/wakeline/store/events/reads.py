"""Looking at stored events."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from wakeline.model.durations import Micros
from wakeline.model.events import Position, StoredEvent
from wakeline.model.selection import Selection
from wakeline.store.events.database import QUERY_SECONDS, Database
from wakeline.store.events.fragments import is_at
from wakeline.store.events.sql import Query

Order = Literal["newest_time", "newest_arrival", "oldest_arrival"]
_ORDERS = {
    "newest_time": "event_time DESC, position DESC",
    "newest_arrival": "position DESC",
    "oldest_arrival": "position",
}
_POSITIONS = 2**62  # more than there will be, so that a time and a position make one number
_MOST_RANKED = 10_000  # kept in memory for each source


class ValueCount(NamedTuple):
    value: str
    events: int
    last_arrival: Micros


class ValueChange(NamedTuple):
    value: str
    now: int
    before: int


class ValueChanges(NamedTuple):
    rows: list[ValueChange]
    values: int  # how many there are in all
    now: int
    before: int


class EventReads:
    def __init__(self, database: Database) -> None:
        self._database = database

    def events(
        self,
        selection: Selection,
        order: Order,
        limit: int,
        *,
        offset: int = 0,
        payloads: bool = False,
    ) -> list[StoredEvent]:
        # Positions first: sorting whole rows would unpack every payload in the selection.
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT position FROM {query.events()}
                ORDER BY {_ORDERS[order]} LIMIT {int(limit)} OFFSET {int(offset)}""",
            query.parameters,
        )
        return self.at(Selection(selection.sources), [row[0] for row in rows], payloads=payloads)

    def page(
        self, selection: Selection, limit: int, offset: int = 0, *, payloads: bool = False
    ) -> tuple[list[StoredEvent], dict[str, int]]:
        """The newest by time, and how many each source has in all.

        A filter may have to unpack every payload, so one scan does both.
        """
        if not (selection.filters or selection.words) or offset + limit > _MOST_RANKED:
            events = self.events(selection, "newest_time", limit, offset=offset, payloads=payloads)
            return events, self.count_by_source(selection)
        query, ranked = Query(selection), max(1, offset + limit)
        rows = self._database.rows(
            f"""SELECT source, count(*),
                       max(event_time::HUGEINT * {_POSITIONS} + position, {ranked:d})
                FROM {query.events()} GROUP BY source ORDER BY source""",
            query.parameters,
        )
        ranks = sorted((rank for *_, newest in rows for rank in newest), reverse=True)
        positions = [rank % _POSITIONS for rank in ranks[offset : offset + limit]]
        events = self.at(Selection(selection.sources), positions, payloads=payloads)
        return events, {source: count for source, count, _ in rows}

    def at(
        self,
        selection: Selection,
        positions: Sequence[Position],
        *,
        payloads: bool = False,
        seconds: float = QUERY_SECONDS,
    ) -> list[StoredEvent]:
        """The selected events at these positions, in the order given."""
        if not positions:
            return []
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT position, source, event_time, arrival, event_type, key, text, labels,
                       numbers, {"payload" if payloads else "NULL"}
                FROM {query.events()} WHERE {is_at(query, positions)}""",
            query.parameters,
            seconds,
        )
        found = {row[0]: StoredEvent(*row) for row in rows}
        return [found[position] for position in positions if position in found]

    def count_by_source(self, selection: Selection) -> dict[str, int]:
        query = Query(selection)
        sql = f"SELECT source, count(*) FROM {query.events()} GROUP BY source ORDER BY source"
        return dict(self._database.rows(sql, query.parameters))

    def values(self, selection: Selection, field: str, limit: int) -> tuple[list[ValueCount], int]:
        """The field's most frequent values, and how many values there are."""
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT value, count(*) AS events, max(arrival), count(*) OVER ()
                FROM (SELECT {query.text(field)} AS value, arrival FROM {query.events()})
                WHERE value IS NOT NULL GROUP BY value
                ORDER BY events DESC, value LIMIT {int(limit)}""",
            query.parameters,
        )
        return [ValueCount(*row[:3]) for row in rows], rows[0][3] if rows else 0

    def changes(
        self,
        selection: Selection,
        field: str,
        split: Micros,
        limit: int,
        seconds: float = QUERY_SECONDS,
    ) -> ValueChanges:
        """Counts for each value of the field, after `split` and up to it, largest change first."""
        query = Query(selection)
        rows = self._database.rows(
            f"""SELECT *, count(*) OVER (), sum(later) OVER (), sum(earlier) OVER ()
                FROM (SELECT value, count(*) FILTER (event_time > {split:d}) AS later,
                             count(*) FILTER (event_time <= {split:d}) AS earlier
                      FROM (SELECT {query.text(field)} AS value, event_time FROM {query.events()})
                      WHERE value IS NOT NULL GROUP BY value)
                ORDER BY abs(later - earlier) DESC, later DESC, value LIMIT {int(limit)}""",
            query.parameters,
            seconds,
        )
        return ValueChanges(
            [ValueChange(*row[:3]) for row in rows], *(rows[0][3:] if rows else [0] * 3)
        )
