"""Moving a stopped server's data directory into an empty cluster. The directory keeps its data.

The cluster is marked first and unmarked last, so no node starts on half of the data. Events keep
their positions, so the last one in ClickHouse says where to resume.
"""

from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from wakeline.catalog.secret_key import open_vault
from wakeline.catalog.vault import Vault
from wakeline.ingest.repeats import HORIZON, MOST_REMEMBERED
from wakeline.model.durations import Micros
from wakeline.model.errors import Conflict, Invalid
from wakeline.model.settings import SECRET_KEY_FILE, Settings
from wakeline.store.control.moving import MoveRows
from wakeline.store.control.postgres import PostgresDatabase
from wakeline.store.control.recent_ids import RecentIdRows
from wakeline.store.control.sqlite import SqliteDatabase
from wakeline.store.control.store import ControlStore
from wakeline.store.data_dir import DataDir
from wakeline.store.events.clickhouse.store import ClickHouseStore
from wakeline.store.events.log import SourceTotal
from wakeline.store.events.store import EventStore
from wakeline.upkeep.restore import Progress


class Moved(NamedTuple):
    events: dict[str, int]  # by source
    rows: dict[str, int]  # by table of the control store


def migrate(settings: Settings, now: Micros, progress: Progress) -> Moved:
    assert settings.control_url and settings.events_url
    data_dir = DataDir(settings.data_dir)
    if not (data_dir.control.exists() and data_dir.events.exists()):
        raise Invalid(f"{data_dir.path} holds no server's data; give its --data-dir")
    with data_dir.locked(), ExitStack() as stack:
        sqlite = stack.enter_context(closing(SqliteDatabase(data_dir.control)))
        old_key = _key_of(ControlStore(sqlite), data_dir, settings)
        origin = stack.enter_context(
            closing(EventStore(data_dir.events, f"{settings.memory_limit}B"))
        )
        last = origin.log.last_position()
        postgres = stack.enter_context(closing(PostgresDatabase(settings.control_url, "migrate")))
        target = stack.enter_context(closing(ClickHouseStore(settings.events_url, lambda: last)))
        control, move = ControlStore(postgres), MoveRows(postgres)
        if not move.is_under_way() and (control.catalog.load() or target.log.last_position()):
            raise Conflict(
                "this cluster already holds data; migrate into empty databases, before any node "
                "has started on them"
            )
        move.mark(under_way=True)
        totals = _move_events(origin, target, data_dir, progress)
        target.log.retire(last)
        for source in totals:
            recent = origin.log.identities(source, since=now - HORIZON, limit=MOST_REMEMBERED)
            RecentIdRows(postgres).remember(source, dict(recent))
        rows = move.copy_from(sqlite)
        open_vault(control.catalog, data_dir, replace(settings, old_secret_key=old_key), now)
        move.mark(under_way=False)
    return Moved({source: total.events for source, total in sorted(totals.items())}, rows)


def _key_of(control: ControlStore, data_dir: DataDir, settings: Settings) -> str:
    """The key of the directory's catalog, which need not be the cluster's."""
    keys = [settings.secret_key, settings.old_secret_key]
    if (data_dir.path / SECRET_KEY_FILE).exists():
        keys.append(data_dir.secret(SECRET_KEY_FILE))
    entries = control.catalog.load().values()
    for key in filter(None, keys):
        if all(map(Vault(key).can_open, entries)):
            return key
    raise Invalid(
        f"the catalog in {data_dir.path} was encrypted with another key; give that as "
        "WAKELINE_OLD_SECRET_KEY"
    )


def _move_events(
    origin: EventStore, target: EventStore, data_dir: DataDir, progress: Progress
) -> dict[str, SourceTotal]:
    wanted = origin.log.totals()
    total = sum(one.events for one in wanted.values())
    done = sum(one.events for one in target.log.totals().values())
    progress(done, total)
    with data_dir.scratch_file() as part:
        upto, after = origin.log.last_position(), target.log.last_position()
        for _ in origin.copies.as_stored(upto, part, after=after):
            done += target.copies.load(part)
            progress(done, total)
    found = target.log.totals()
    for source in sorted(wanted.keys() | found.keys()):
        here, there = wanted.get(source, SourceTotal()), found.get(source, SourceTotal())
        if here != there:
            raise Conflict(
                f"the events of {source} differ: ClickHouse has {there.events:,}, and the "
                f"directory {here.events:,}; if its server ran between two tries, start again "
                "with empty databases"
            )
    return wanted
