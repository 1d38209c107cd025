"""Who is signed in to the console."""

from sqlalchemy import delete, insert, select, update

from wakeline.model.durations import Micros
from wakeline.store.control.database import ControlDatabase
from wakeline.store.control.schema import sessions


class SessionRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def add(self, digest: str, sealed: bytes, now: Micros, expires_at: Micros) -> None:
        with self._database.write() as connection:
            connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
            connection.execute(
                insert(sessions).values(digest=digest, sealed=sealed, expires_at=expires_at)
            )

    def get(self, digest: str, now: Micros) -> bytes | None:
        query = select(sessions.c.sealed).filter_by(digest=digest)
        with self._database.read() as connection:
            sealed: bytes | None = connection.scalar(query.where(sessions.c.expires_at > now))
        return sealed

    def replace(self, digest: str, old: bytes, new: bytes) -> bool:
        """Returns whether it still held `old`. Of two concurrent callers, only one gets True."""
        change = update(sessions).filter_by(digest=digest, sealed=old).values(sealed=new)
        with self._database.write() as connection:
            return connection.execute(change).rowcount > 0

    def remove(self, digest: str) -> bool:
        """Returns whether the session existed. Of two concurrent callers, only one gets True."""
        with self._database.write() as connection:
            return connection.execute(delete(sessions).filter_by(digest=digest)).rowcount > 0
