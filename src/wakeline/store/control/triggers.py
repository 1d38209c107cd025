"""What each trigger has judged, and who is cooling down."""

from collections.abc import Mapping, Sequence

import msgspec
from sqlalchemy import delete, insert, select

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.firings import Firing, Recipient
from wakeline.store.control.database import Database, in_chunks, upsert
from wakeline.store.control.schema import cooldowns, deliveries, firings, trigger_progress


class Progress(msgspec.Struct):
    trigger: str
    position: Position = 0
    late_events: int = 0


class TriggerRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def progress(self, trigger: str) -> Progress:
        with self._database.read() as connection:
            row = connection.execute(select(trigger_progress).filter_by(trigger=trigger)).first()
            return Progress(**row._asdict()) if row else Progress(trigger)

    def cooling_since(self, trigger: str, keys: Sequence[str]) -> dict[str, Micros]:
        found: dict[str, Micros] = {}
        of_trigger = select(cooldowns.c.key, cooldowns.c.since).filter_by(trigger=trigger)
        with self._database.read() as connection:
            for chunk in in_chunks(keys):
                rows = connection.execute(of_trigger.where(cooldowns.c.key.in_(chunk)))
                found.update(rows.all())
        return found

    def start_cooldowns(self, trigger: str, since: Mapping[str, Micros]) -> None:
        rows = [{"trigger": trigger, "key": key, "since": at} for key, at in since.items()]
        with self._database.write() as connection:
            upsert(connection, cooldowns, rows)

    def clear_cooldowns(self, trigger: str, keys: Sequence[str]) -> None:
        of_trigger = delete(cooldowns).filter_by(trigger=trigger)
        with self._database.write() as connection:
            for chunk in in_chunks(keys):
                connection.execute(of_trigger.where(cooldowns.c.key.in_(chunk)))

    def commit(
        self,
        progress: Progress,
        fired: Sequence[Firing],
        cooling: Mapping[str, Micros],
        recipients: Sequence[Recipient],
    ) -> None:
        """The position, the firings, their cooldowns and their outbox rows: all or none."""
        started = [{"trigger": progress.trigger, "key": k, "since": t} for k, t in cooling.items()]
        outbox = [
            msgspec.structs.asdict(recipient)
            | {
                "dispatch_id": firing.dispatch_id,
                "state": "pending",
                "failures": 0,
                "queued_at": firing.fired_at,
            }
            for firing in fired
            for recipient in recipients
        ]
        with self._database.write() as connection:
            upsert(connection, trigger_progress, [msgspec.structs.asdict(progress)])
            upsert(connection, cooldowns, started)
            if fired:
                connection.execute(insert(firings), msgspec.to_builtins(list(fired)))
            if outbox:
                connection.execute(insert(deliveries), outbox)
