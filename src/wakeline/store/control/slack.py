"""Which Slack message heads each incident's thread, and what it shows."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select, update

from wakeline.store.control.database import ControlDatabase, upsert
from wakeline.store.control.schema import slack_threads


class Thread(NamedTuple):
    channel_id: str  # as Slack gave it
    ts: str


class Head(NamedTuple):
    """A thread's first message."""

    thread: Thread
    dispatch_id: str
    incident: str | None  # the one whose state it shows; None if it is not kept up to date
    shown: str | None  # a digest of that state
    watch: int | None = 1


class SlackThreads:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def get(self, topic: str, channel: str) -> Thread | None:
        found = self._heads(slack_threads.c.topic == topic, slack_threads.c.channel == channel)
        return found[0].thread if found else None

    def head_of(self, thread: Thread) -> Head | None:
        return next(iter(self._heads(_is(thread))), None)

    def put(self, topic: str, channel: str, head: Head) -> None:
        row = head._asdict() | head.thread._asdict() | {"topic": topic, "channel": channel}
        row["watch"] = head.watch if head.incident else None
        del row["thread"]
        with self._database.write() as connection:
            upsert(connection, slack_threads, [row])

    def watched(self) -> list[Head]:
        """Those that may be out of date."""
        return self._heads(slack_threads.c.watch > 0)

    def note_shown(self, head: Head) -> None:
        self._update(_is(head.thread), incident=head.incident, shown=head.shown)

    def unwatch(self, head: Head) -> None:
        """Unless its incident's record has changed since `head` was read."""
        self._update(_is(head.thread) & (slack_threads.c.watch == head.watch), watch=None)

    def _heads(self, *tests: ColumnElement[bool]) -> list[Head]:
        columns = (slack_threads.c[name] for name in (*Thread._fields, *Head._fields[1:]))
        with self._database.read() as connection:
            rows = connection.execute(select(*columns).where(*tests))
            return [Head(Thread(channel_id, ts), *rest) for channel_id, ts, *rest in rows]

    def _update(self, test: ColumnElement[bool], **values: Any) -> None:
        with self._database.write() as connection:
            connection.execute(update(slack_threads).where(test).values(values))


def watch_threads(connection: Connection, incident: str) -> None:
    """For a change that can come after the incident is resolved, in its transaction."""
    raised = func.coalesce(slack_threads.c.watch, 0) + 1
    connection.execute(update(slack_threads).filter_by(incident=incident).values(watch=raised))


def _is(thread: Thread) -> ColumnElement[bool]:
    return (slack_threads.c.ts == thread.ts) & (slack_threads.c.channel_id == thread.channel_id)
