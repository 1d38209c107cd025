"""Reading a DuckDB file that may be damaged, and copying what is whole into a new one."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from wakeline.model.events import Position
from wakeline.store.events.database import check_format, literal
from wakeline.store.events.embedded.database import EmbeddedDatabase

_ROWS_AT_ONCE = 16384  # a row group, whose blocks are damaged together
_FAILURES = (duckdb.Error, UnicodeDecodeError)


@dataclass
class EventFile:
    """What can be read of it."""

    error: str | None = None  # why it cannot be opened
    events: int = 0
    last_position: Position = 0
    whole: list[range] = field(default_factory=list)  # row ids
    unreadable: int = 0  # rows, some of which may have been deleted before


@contextmanager
def _attached(path: Path, memory_limit: int) -> Iterator[duckdb.DuckDBPyConnection]:
    """Read-only, so a log beside it is replayed in memory alone."""
    config = {"memory_limit": f"{memory_limit}B", "temp_directory": "", "threads": "1"}
    with duckdb.connect(config={**config, "autoinstall_known_extensions": False}) as connection:
        yield connection.execute(f"ATTACH {literal(path)} AS old (READ_ONLY)")


def examine(path: Path, memory_limit: int) -> EventFile:
    """Reads every value, as a block's checksum is tested only then."""
    found = EventFile()
    try:
        with _attached(path, memory_limit) as connection:
            [(version, found.last_position)] = connection.execute("FROM old.format").fetchall()
            check_format(version, str(path))
            [(last,)] = connection.execute("SELECT max(rowid) FROM old.events").fetchall()
    except _FAILURES as error:
        return EventFile(str(error).partition("\n")[0])
    end = 0 if last is None else last + 1
    left = [range(at, min(at + _ROWS_AT_ONCE, end)) for at in range(0, end, _ROWS_AT_ONCE)][::-1]
    while left:
        try:  # after a fatal error, DuckDB has to be opened again
            with _attached(path, memory_limit) as connection:
                while left:
                    _read(connection, left[-1], found)
                    found.whole.append(left.pop())
        except _FAILURES:
            found.unreadable += len(left.pop())
    return found


def _read(connection: duckdb.DuckDBPyConnection, rows: range, found: EventFile) -> None:
    [(events, last, *_)] = connection.execute(
        f"SELECT count(*), max(position), max(hash(COLUMNS(*))) FROM old.events WHERE {_in(rows)}"
    ).fetchall()
    found.events += events
    found.last_position = max(found.last_position, last or 0)


def _in(rows: range) -> str:
    return f"rowid >= {rows.start:d} AND rowid < {rows.stop:d}"


def copy_whole_events(path: Path, found: EventFile, target: Path, memory_limit: int) -> None:
    with closing(EmbeddedDatabase(target, f"{memory_limit}B")) as new, new.connection() as copying:
        if found.whole:
            copying.execute(f"ATTACH {literal(path)} AS old (READ_ONLY)")
        for rows in found.whole:
            copying.execute(f"INSERT INTO store.events FROM old.events WHERE {_in(rows)}")
        copying.execute("UPDATE store.format SET last_deleted_position = $1", [found.last_position])


def with_whole_start_of_log(path: Path, log: Path, place: Path, memory_limit: int) -> Path:
    """The file under the name `place`, with as much of its log as can be replayed."""
    place.hardlink_to(path)
    if log.exists() and _opens(place, memory_limit):
        cut = Path(f"{place}.wal")
        good, bad = 0, log.stat().st_size + 1
        while bad - good > 1:  # DuckDB takes a log that ends early, and stops at its last commit
            size = (good + bad) // 2
            _copy_start(log, cut, size)
            good, bad = (size, bad) if _opens(place, memory_limit) else (good, size)
        _copy_start(log, cut, good)
    return place


def _copy_start(file: Path, target: Path, size: int) -> None:
    shutil.copyfile(file, target)
    with target.open("r+b") as copy:
        copy.truncate(size)


def _opens(path: Path, memory_limit: int) -> bool:
    try:
        with _attached(path, memory_limit):
            return True
    except _FAILURES:
        return False
