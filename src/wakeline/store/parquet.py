"""Exported events as one Parquet file. The client does this, to spare the server."""

import glob
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import duckdb
import msgspec
from arro3.core import Array, DataType, Table

from wakeline.model.errors import Unavailable
from wakeline.model.settings import MIB
from wakeline.store.events.database import literal

_BYTES_A_PART = 16 * MIB
_COLUMNS = {
    **dict.fromkeys(("id", "source", "key", "event_type", "text"), "VARCHAR"),
    **dict.fromkeys(("event_time", "ingest_time"), "TIMESTAMPTZ"),
    "labels": "MAP(VARCHAR, VARCHAR)",
    "numbers": "MAP(VARCHAR, DOUBLE)",
}
# The payload is cut out as text, so that every digit stays.
_TYPED = f"""SELECT unnest(from_json(line, '{msgspec.json.encode(_COLUMNS).decode()}')), payload
             FROM part"""
_STORED = f"""SELECT id[2:]::BIGINT AS position, source, epoch_us(event_time) AS event_time,
                     epoch_us(ingest_time) AS arrival, 0 AS waited, event_type, key, text, labels,
                     numbers, NULL::BIGINT AS identity, 0 AS mapping, payload
              FROM ({_TYPED})"""


class _Line(msgspec.Struct):
    payload: msgspec.Raw


def write_parquet(lines: Iterable[bytes], path: Path, *, as_stored: bool = False) -> None:
    """`as_stored` gives the columns that an event store loads."""
    rows = _STORED if as_stored else _TYPED
    decode, text = msgspec.json.Decoder(_Line).decode, DataType.large_string()
    try:
        with (
            tempfile.TemporaryDirectory(dir=path.parent) as scratch,
            duckdb.connect(config={"memory_limit": "1GB", "temp_directory": scratch}) as database,
        ):
            for number, batch in enumerate(_batches(lines)):
                payloads = [str(decode(line).payload, "utf-8") for line in batch]
                part = Table.from_pydict(  # noqa: F841 - DuckDB finds it by its name
                    {
                        "line": Array([line.decode() for line in batch], text),
                        "payload": Array(payloads, text),
                    }
                )
                target = literal(Path(scratch, f"{number:09}.parquet"))
                database.execute(f"COPY ({rows}) TO {target} (COMPRESSION zstd)")
            parts = literal(Path(glob.escape(scratch), "*.parquet"))
            database.execute(
                f"""COPY (FROM read_parquet({parts}))
                    TO {literal(path)} (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 16384,
                                        USE_TMP_FILE false)"""
            )
    except duckdb.OperationalError as error:
        raise Unavailable(f"cannot write the Parquet file: {error}") from None


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    """At least one, so that a file without events has its columns too."""
    batch: list[bytes] = []
    size = 0
    for line in lines:
        if size >= _BYTES_A_PART:
            yield batch
            batch, size = [], 0
        batch.append(line)
        size += len(line)
    yield batch
