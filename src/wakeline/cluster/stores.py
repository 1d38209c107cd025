"""Opening a cluster's stores, as one of its nodes."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

from wakeline.cluster.health import SharedHealth
from wakeline.cluster.loops import Routine, repeating
from wakeline.cluster.peers import ClusterPeers
from wakeline.cluster.writer import SharedWriter
from wakeline.model.clock import Clock
from wakeline.model.errors import CannotStart
from wakeline.model.events import Position
from wakeline.model.settings import Settings
from wakeline.store.control.moving import MoveRows
from wakeline.store.control.nodes import NodeRows
from wakeline.store.control.postgres import PostgresDatabase
from wakeline.store.control.recent_ids import RecentIdRows
from wakeline.store.control.sequence import SequenceRows
from wakeline.store.control.store import ControlStore
from wakeline.store.data_dir import DataDir, Usage
from wakeline.store.events.clickhouse.log import ClickHouseLog
from wakeline.store.events.clickhouse.store import ClickHouseStore
from wakeline.upkeep.stores import Stores

_HEALTH_SECONDS = 1


@dataclass
class _Sight:
    """How far reads of the event store see."""

    head: Position = 0


class _ClickHouseGauge:
    def __init__(self, settings: Settings, log: ClickHouseLog) -> None:
        self._settings = settings
        self._log = log
        self.look()

    def look(self) -> None:
        space = self._log.space()
        self._usage = Usage.of(self._settings, space.events, 0, 0, space.disk, space.free)

    def usage(self) -> Usage:
        return self._usage


@asynccontextmanager
async def cluster_stores(_: DataDir, settings: Settings, clock: Clock) -> AsyncIterator[Stores]:
    assert settings.control_url and settings.events_url
    node, sight = secrets.token_hex(4), _Sight()
    database = PostgresDatabase(settings.control_url, node)
    with (
        closing(ControlStore(database)) as control,
        closing(ClickHouseStore(settings.events_url, lambda: sight.head)) as events,
    ):
        if MoveRows(database).is_under_way():
            raise CannotStart("`wakeline migrate` has not finished on this cluster; run it again")
        sequence = SequenceRows(database)
        _align(sequence, NodeRows(database), events.log, sight)
        gauge = _ClickHouseGauge(settings, events.log)
        writer = SharedWriter(node, sequence, RecentIdRows(database), events.log, gauge, clock)
        sight.head = writer.head
        writer.followers.append(lambda _: setattr(sight, "head", writer.head))
        health, peers = SharedHealth(control.sources), ClusterPeers(node, database, writer)
        async with (
            peers.running(),
            writer.running(),
            repeating(Routine(health.flush, _HEALTH_SECONDS)),
        ):
            yield Stores(control, events, gauge, writer, health, peers)


def _align(sequence: SequenceRows, nodes: NodeRows, log: ClickHouseLog, sight: _Sight) -> None:
    """After a migration, or a restore of either database, go on from what ClickHouse holds."""
    counted = max((total.last_position for total in sequence.view(-1).totals.values()), default=0)
    last = log.last_position()
    view = sequence.view(-1)
    if counted <= last <= view.reserved:
        return
    if nodes.members():
        if sequence.view(-1).reserved >= last > view.reserved:
            return  # a node that started at the same time has seen to it
        raise CannotStart(
            "the database at --events-url does not hold the events that the running nodes have "
            "stored; give this node their URL or, after a restore, stop all nodes first"
        )
    sight.head = last
    sequence.start_over(view, last, log.totals())
