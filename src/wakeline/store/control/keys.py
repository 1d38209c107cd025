"""API keys, of which only a digest is kept."""

from collections.abc import Iterable

import msgspec
from sqlalchemy import select

from wakeline.model.access import Scope
from wakeline.model.durations import Micros
from wakeline.store.control.audit import Change, note
from wakeline.store.control.database import Database, upsert
from wakeline.store.control.schema import api_keys


class Key(msgspec.Struct):
    id: str
    name: str
    digest: str
    scopes: list[Scope]
    project: str | None
    created_at: Micros
    last_used_at: Micros | None = None
    revoked_at: Micros | None = None
    # The secret that it had before a rotation, which works for a while longer.
    old_digest: str | None = None
    old_until: Micros | None = None
    old_last_used_at: Micros | None = None


class KeyRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self) -> list[Key]:
        with self._database.read() as connection:
            rows = connection.execute(select(api_keys).order_by(api_keys.c.created_at))
            return [Key(**row) for row in rows.mappings()]

    def save(self, keys: Iterable[Key], changes: Iterable[Change] = ()) -> None:
        with self._database.write() as connection:
            upsert(connection, api_keys, [msgspec.structs.asdict(key) for key in keys])
            note(connection, changes)
