"""Changing the event store. One thread alone may call `append` and `purge`."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from arro3.core import Array, DataType, Table

from wakeline.model.durations import Micros
from wakeline.model.events import Event, Identity, Position
from wakeline.store.events.database import Database

_TEXT, _INTEGER = DataType.large_string(), DataType.int64()
_encode = msgspec.json.encode

# `shape` is equal for texts that differ only in numbers and hex ids, so repeats fold in SQL.
_INSERT = """
INSERT INTO events SELECT
    position, source, least(event_time, {arrival}), {arrival}, waited, event_type, key, text,
    hash(regexp_replace(text, '[0-9a-fA-F-]*[0-9][0-9a-fA-F.-]*', '0', 'g')),
    labels::JSON::MAP(VARCHAR, VARCHAR), numbers::JSON::MAP(VARCHAR, DOUBLE),
    identity, mapping, payload
FROM batch
"""


@dataclass
class SourceTotal:
    events: int = 0
    last_position: Position = 0
    last_arrival: Micros | None = None


class EventLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, events: Sequence[Event], first: Position, arrival: Micros) -> None:
        """Commit the events durably. If this raises, they may or may not have been stored."""
        batch = Table.from_pydict(  # noqa: F841 - DuckDB finds it by its name
            {
                "position": Array(list(range(first, first + len(events))), _INTEGER),
                "source": Array([event.source for event in events], _TEXT),
                "event_time": Array([event.event_time for event in events], _INTEGER),
                "waited": Array([event.waited for event in events], _INTEGER),
                "event_type": Array([event.event_type for event in events], _TEXT),
                "key": Array([event.key for event in events], _TEXT),
                "text": Array([event.text for event in events], _TEXT),
                "labels": Array([_encode(event.labels).decode() for event in events], _TEXT),
                "numbers": Array([_encode(event.numbers).decode() for event in events], _TEXT),
                "identity": Array([event.identity for event in events], _INTEGER),
                "mapping": Array([event.mapping for event in events], _INTEGER),
                "payload": Array([event.payload for event in events], _TEXT),
            }
        )
        with self._database.connection() as connection:
            connection.execute(_INSERT.format(arrival=arrival))

    def purge(self, source: str) -> int:
        """Delete a source's events, and say how many there were."""
        last = self.last_position()
        with self._database.connection() as connection:
            connection.execute("UPDATE format SET last_deleted_position = $1", [last])
            [(deleted,)] = connection.execute(
                "DELETE FROM events WHERE source = $1", [source]
            ).fetchall()
        return int(deleted)

    def last_position(self) -> Position:
        [(last,)] = self._database.rows(
            "SELECT greatest(last_deleted_position, (SELECT max(position) FROM events)) FROM format"
        )
        return int(last)

    def totals(self) -> dict[str, SourceTotal]:
        with self._database.connection() as connection:
            rows = connection.execute(
                "SELECT source, count(*), max(position), max(arrival) FROM events GROUP BY source"
            ).fetchall()
        return {source: SourceTotal(*figures) for source, *figures in rows}

    def identities(
        self, source: str, *, after: Position = 0, since: Micros = 0, limit: int
    ) -> list[tuple[Identity, Micros]]:
        """The source's newest identities with their arrival times, oldest first."""
        rows = self._database.rows(
            """SELECT identity, arrival FROM events
               WHERE source = $1 AND position > $2 AND arrival >= $3 AND identity IS NOT NULL
               ORDER BY position DESC LIMIT $4""",
            [source, after, since, limit],
        )
        return [(identity, arrival) for identity, arrival in reversed(rows)]
