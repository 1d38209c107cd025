"""Changing the events in the DuckDB file. One thread alone may call the methods that write."""

from collections.abc import Sequence

import msgspec
from arro3.core import Array, DataType, Table

from wakeline.model.durations import Micros
from wakeline.model.events import Event, Position
from wakeline.store.events.embedded.database import EmbeddedDatabase
from wakeline.store.events.log import SHAPE, Doomed, EventLog
from wakeline.store.events.stretches import within

_TEXT, _INTEGER = DataType.large_string(), DataType.int64()
_encode = msgspec.json.encode
_INSERT = """
INSERT INTO events SELECT
    position, source, least(event_time, coalesce(arrival, {arrival})), coalesce(arrival, {arrival}),
    waited, event_type, key, text, {shape},
    labels::JSON::MAP(VARCHAR, VARCHAR), numbers::JSON::MAP(VARCHAR, DOUBLE),
    identity, mapping, payload
FROM batch
"""


class EmbeddedLog(EventLog):
    _database: EmbeddedDatabase

    def append(self, events: Sequence[Event], first: Position, arrival: Micros) -> None:
        batch = Table.from_pydict(  # noqa: F841 - DuckDB finds it by its name
            {
                "position": Array(list(range(first, first + len(events))), _INTEGER),
                "source": Array([event.source for event in events], _TEXT),
                "event_time": Array([event.event_time for event in events], _INTEGER),
                "arrival": Array([event.arrival for event in events], _INTEGER),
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
            connection.execute(_INSERT.format(arrival=arrival, shape=SHAPE))

    def delete(self, doomed: Doomed, stretch: range) -> int:
        self.retire(doomed.upto)
        with self._database.connection() as connection:
            [(deleted,)] = connection.execute(
                f"DELETE FROM events WHERE {doomed.test} AND {within(stretch)}", [doomed.source]
            ).fetchall()
        return int(deleted)

    def retire(self, upto: Position) -> None:
        with self._database.connection() as connection:
            connection.execute(
                "UPDATE format SET last_deleted_position = $1 WHERE last_deleted_position < $1",
                [upto],
            )

    def reclaim(self) -> None:
        with self._database.connection() as connection:
            connection.execute("CHECKPOINT")

    def reusable_bytes(self) -> int:
        [(size,)] = self._database.rows(
            "SELECT block_size * free_blocks FROM pragma_database_size() "
            "WHERE database_name = 'store'"
        )
        return int(size)

    def last_position(self) -> Position:
        [(last,)] = self._database.rows(
            "SELECT greatest(last_deleted_position, (SELECT max(position) FROM events)) FROM format"
        )
        return int(last)
