"""The control store in a SQLite file, for one machine."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, text
from sqlalchemy.exc import DatabaseError, OperationalError

from wakeline.model.errors import CannotStart, Unavailable
from wakeline.store.control.database import Database, T


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)), max_overflow=-1, hide_parameters=True
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        # SQLite's own wait for its write lock sleeps in steps; this one hands over at once.
        self._writing = threading.Lock()
        try:
            with self.write() as connection:
                self._bring_up_to_date(connection, str(path))
        except (DatabaseError, sqlite3.DatabaseError, Unavailable) as error:
            self.close()
            raise CannotStart(f"cannot open {path}: {getattr(error, 'orig', error)}") from None
        except CannotStart:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except OperationalError as error:
            raise Unavailable(f"the control store failed: {error.orig}") from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._writing, self.read() as connection:
            yield connection

    def copy_to(self, path: Path, at_that_moment: Callable[[], T]) -> T:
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


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # we begin transactions, so that DDL is inside them too
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        "PRAGMA secure_delete = ON"  # so that a retired secret key opens nothing in the file
    )
