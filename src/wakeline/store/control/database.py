"""The SQLite file: its format, its transactions, and its errors in our words."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Insert, Table, create_engine, event, inspect, text
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DatabaseError, OperationalError

from wakeline.model.errors import CannotStart, Unavailable
from wakeline.store.control.schema import REVISION, metadata

T = TypeVar("T")
_PARAMETERS_AT_ONCE = 5000


class Database:
    def __init__(self, path: Path) -> None:
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)), max_overflow=-1, hide_parameters=True
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        # SQLite's own wait for its write lock sleeps in steps; this one hands over at once.
        self._writing = threading.Lock()
        try:
            self._bring_up_to_date(path)
        except (DatabaseError, sqlite3.DatabaseError, Unavailable) as error:
            self.close()
            raise CannotStart(f"cannot open {path}: {getattr(error, 'orig', error)}") from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except OperationalError as error:
            raise Unavailable(f"the control store failed: {error.orig}") from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One durable transaction."""
        with self._writing, self.read() as connection:
            yield connection

    def copy_to(self, path: Path, at_that_moment: Callable[[], T]) -> T:
        """Copy the store as it is at one moment, while others go on writing."""
        with self.read() as connection:
            with self._writing:
                connection.execute(text("SELECT 1 FROM alembic_version")).all()  # fixes the moment
                noted = at_that_moment()
            source: Any = connection.connection.driver_connection
            try:
                with closing(sqlite3.connect(path)) as copy:
                    source.backup(copy)
            except sqlite3.OperationalError as error:
                raise Unavailable(f"the control store cannot be copied: {error}") from error
        return noted

    def close(self) -> None:
        self._engine.dispose()

    def _bring_up_to_date(self, path: Path) -> None:
        with self.write() as connection:
            if not inspect(connection).has_table("alembic_version"):
                # The same result as running every migration, without the time to import Alembic.
                metadata.create_all(connection)
                connection.execute(
                    text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
                )
                connection.execute(text("INSERT INTO alembic_version VALUES (:v)"), {"v": REVISION})
            found = connection.scalar(text("SELECT version_num FROM alembic_version"))
            if found < REVISION:
                migrate(connection)
        if found > REVISION:
            self.close()
            raise CannotStart(
                f"{path} has format {found}, and this release reads up to {REVISION}; "
                "upgrade Wakeline"
            )


def migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "wakeline.store.control:migrations")
    command.upgrade(config, "head")


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows, replacing those with the same primary key."""
    if rows:
        statement = insert(table)
        changes = {
            name: statement.excluded[name] for name in rows[0] if name not in table.primary_key
        }
        connection.execute(statement.on_conflict_do_update(table.primary_key, set_=changes), rows)


def insert_new(table: Table) -> Insert:
    """An insert that leaves out a row which any unique key already has."""
    return insert(table).on_conflict_do_nothing()


def in_chunks(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces small enough for one `IN (...)`."""
    for start in range(0, len(values), _PARAMETERS_AT_ONCE):
        yield values[start : start + _PARAMETERS_AT_ONCE]


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # we begin transactions, so that DDL is inside them too
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        "PRAGMA secure_delete = ON"  # so that a retired secret key opens nothing in the file
    )
