"""The audit log. A change of the catalog or a key is noted in the transaction that makes it."""

from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection, insert, select

from wakeline.model.access import Caller
from wakeline.model.durations import Micros
from wakeline.store.control.database import ControlDatabase
from wakeline.store.control.schema import audit


class AuditEntry(msgspec.Struct, frozen=True):
    at: Micros
    actor: str  # a caller's id
    actor_name: str
    action: str
    kind: str
    name: str
    detail: str  # never a setting's value, as any of those can be a secret

    @classmethod
    def by(
        cls, caller: Caller, at: Micros, action: str, kind: str, name: str, detail: str = ""
    ) -> "AuditEntry":
        return cls(at, caller.id, caller.named(), action, kind, name, detail)


def note(connection: Connection, changes: Iterable[AuditEntry]) -> None:
    if rows := [msgspec.structs.asdict(change) for change in changes]:
        connection.execute(insert(audit), rows)


class AuditRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def add(self, change: AuditEntry) -> None:
        with self._database.write() as connection:
            note(connection, [change])

    def newest(self, limit: int, before: int | None, **equal: str | None) -> dict[int, AuditEntry]:
        """By id, newest first. `equal` narrows by actor, kind or name, unless None."""
        query = select(audit).filter_by(**{k: v for k, v in equal.items() if v is not None})
        if before is not None:
            query = query.where(audit.c.id < before)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
            return {row.id: msgspec.convert(row, AuditEntry, from_attributes=True) for row in rows}
