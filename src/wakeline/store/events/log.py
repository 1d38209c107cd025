"""Changing the event store. One thread alone may call the methods that write."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from arro3.core import Array, DataType, Table

from wakeline.model.durations import Micros
from wakeline.model.events import FAILED_STATUS, Event, Identity, Position
from wakeline.store.events.database import Database
from wakeline.store.events.stretches import stretches, within

_TEXT, _INTEGER = DataType.large_string(), DataType.int64()
_encode = msgspec.json.encode
LIVE = "waited IS NOT NULL"  # not imported history
_HAS_IDENTITY = f"identity IS NOT NULL AND {LIVE}"

# `shape` is equal for texts that differ only in numbers and hex ids, so repeats fold in SQL.
# The status of a request that failed is no such number.
_INSERT = """
INSERT INTO events SELECT
    position, source, least(event_time, coalesce(arrival, {arrival})), coalesce(arrival, {arrival}),
    waited, event_type, key, text,
    hash(regexp_replace(text, '[0-9a-fA-F-]*[0-9][0-9a-fA-F.-]*', '0', 'g')
         || regexp_extract(text, '{status}', 1)),
    labels::JSON::MAP(VARCHAR, VARCHAR), numbers::JSON::MAP(VARCHAR, DOUBLE),
    identity, mapping, payload
FROM batch
"""


@dataclass
class SourceTotal:
    events: int = 0
    last_position: Position = 0
    last_arrival: Micros | None = None


@dataclass(frozen=True)
class Doomed:
    """Which of a source's events to delete."""

    source: str
    upto: Position
    arrived_before: Micros | None = None
    # A poller learns the identities beyond its checkpoint from the events, so those stay.
    remembered_upto: Position | None = None

    @property
    def test(self) -> str:
        test = f"source = $1 AND position <= {self.upto:d}"
        if self.arrived_before is not None:
            test += f" AND arrival < {self.arrived_before:d}"
        if self.remembered_upto is not None:
            test += f" AND NOT (position > {self.remembered_upto:d} AND {_HAS_IDENTITY})"
        return test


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
            connection.execute(_INSERT.format(arrival=arrival, status=FAILED_STATUS))

    def delete(self, doomed: Doomed, stretch: range) -> int:
        """Delete those of the events that have a position in the stretch, and say how many."""
        self.retire(doomed.upto)
        with self._database.connection() as connection:
            [(deleted,)] = connection.execute(
                f"DELETE FROM events WHERE {doomed.test} AND {within(stretch)}", [doomed.source]
            ).fetchall()
        return int(deleted)

    def retire(self, upto: Position) -> None:
        """No position up to here is used again, even if it has no event."""
        with self._database.connection() as connection:
            connection.execute(
                "UPDATE format SET last_deleted_position = $1 WHERE last_deleted_position < $1",
                [upto],
            )

    def reclaim(self) -> None:
        """Make the space of deleted events free for new ones."""
        with self._database.connection() as connection:
            connection.execute("CHECKPOINT")

    def stretches(self, doomed: Doomed) -> list[range]:
        return stretches(self._database, f"events WHERE {doomed.test}", [doomed.source])

    def reusable_bytes(self) -> int:
        [(size,)] = self._database.rows(
            "SELECT block_size * free_blocks FROM pragma_database_size() "
            "WHERE database_name = 'store'"
        )
        return int(size)

    def first_arrival(self, sources: Sequence[str], *, after: Position) -> Micros | None:
        [(arrival,)] = self._database.rows(
            f"SELECT min(arrival) FROM events WHERE position > $1 AND source IN $2 AND {LIVE}",
            [after, list(sources)],
        )
        return None if arrival is None else int(arrival)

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

    def matches(
        self, events: Sequence[Event], positions: Sequence[Position]
    ) -> list[tuple[Identity | None, Position, Micros]]:
        """What is stored under the identities of these events of one source, or at `positions`."""
        times = [min(event.event_time or 0, event.arrival or 0) for event in events]
        identities = _encode([event.identity for event in events]).decode()
        return self._database.rows(
            """SELECT identity, position, arrival FROM events
               WHERE source = $1 AND event_time BETWEEN $2 AND $3
                 AND (identity IN (SELECT unnest($4::JSON::BIGINT[]))
                      OR position IN (SELECT unnest($5::JSON::BIGINT[])))""",
            [events[0].source, min(times), max(times), identities, _encode(positions).decode()],
        )

    def identities(
        self, source: str, *, after: Position = 0, since: Micros = 0, limit: int
    ) -> list[tuple[Identity, Micros]]:
        """The source's newest identities with their arrival times, oldest first."""
        rows = self._database.rows(
            f"""SELECT identity, arrival FROM events
                WHERE source = $1 AND position > $2 AND arrival >= $3 AND {_HAS_IDENTITY}
                ORDER BY position DESC LIMIT $4""",
            [source, after, since, limit],
        )
        return [(identity, arrival) for identity, arrival in reversed(rows)]
