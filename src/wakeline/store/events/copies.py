"""Events to and from files, a stretch at a time, so that no query grows with the store."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from wakeline.model.errors import QueryTooCostly
from wakeline.model.events import Position
from wakeline.model.selection import Selection
from wakeline.store.events.database import Database, literal
from wakeline.store.events.sql import Query
from wakeline.store.events.stretches import stretches, within

_PARQUET = "FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 8192"
_LINES = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\x01'"
_ISO = "strftime(make_timestamp({}), '%Y-%m-%dT%H:%M:%S.%fZ')"
# The payload is joined on as text, so that every digit stays. JSON has line breaks only between
# its values.
_LINE = f"""left(json_object(
        'id', 'e' || position, 'source', source, 'key', key, 'event_type', event_type,
        'text', text, 'event_time', {_ISO.format("event_time")},
        'ingest_time', {_ISO.format("arrival")}, 'labels', labels, 'numbers', numbers
    ), -1) || ',"payload":' || replace(replace(payload, chr(10), ''), chr(13), '') || '}}'
"""


class EventCopies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def as_stored(self, upto: Position, path: Path) -> Iterator[int]:
        """Write each part of the events to `path` in turn, as Parquet, and yield its count."""
        for stretch in stretches(self._database, f"events WHERE position <= {upto:d}", []):
            yield from self._copy("FROM events WHERE {within}", [], stretch, path, _PARQUET)

    def as_ndjson(self, selection: Selection, path: Path) -> Iterator[int]:
        """The same for a selection, with today's labels, as lines of JSON."""
        query = Query(selection)
        events = query.events()
        lines = f"SELECT {_LINE} FROM {events} WHERE {{within}} ORDER BY position"
        for stretch in stretches(self._database, events, query.parameters):
            yield from self._copy(lines, query.parameters, stretch, path, _LINES)

    def load(self, path: Path) -> int:
        """Add a part that `as_stored` wrote, to a store that no server has open."""
        with self._database.connection() as connection:
            [(count,)] = connection.execute(
                f"INSERT INTO events BY NAME FROM read_parquet({literal(path)})"
            ).fetchall()
        return int(count)

    def _copy(
        self, query: str, parameters: Sequence[Any], stretch: range, path: Path, options: str
    ) -> Iterator[int]:
        rows = query.replace("{within}", within(stretch))
        try:
            [(count,)] = self._database.rows(
                f"COPY ({rows}) TO {literal(path)} ({options})", parameters
            )
        except QueryTooCostly:
            if not (half := len(stretch) // 2):
                raise
            for part in (stretch[:half], stretch[half:]):
                yield from self._copy(query, parameters, part, path, options)
        else:
            yield count
