"""The parts that differ between one machine and a cluster, and those of one machine."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from typing import NamedTuple

from wakeline.ingest.health import HealthBoard
from wakeline.ingest.sole_writer import SoleWriter
from wakeline.ingest.writer import Writer
from wakeline.model.clock import Clock
from wakeline.model.peers import Peers
from wakeline.model.settings import Settings
from wakeline.store.control.store import ControlStore
from wakeline.store.data_dir import DataDir
from wakeline.store.events.store import EventStore
from wakeline.upkeep.storage import DiskGauge, Gauge


class Stores(NamedTuple):
    control: ControlStore
    events: EventStore
    gauge: Gauge
    writer: Writer
    health: HealthBoard
    peers: Peers


Opener = Callable[[DataDir, Settings, Clock], AbstractAsyncContextManager[Stores]]


def open_control(data_dir: DataDir, settings: Settings) -> ControlStore:
    """For a look before the server starts."""
    if not settings.control_url:
        return ControlStore(data_dir.control)
    from wakeline.store.control.postgres import PostgresDatabase  # it would slow every start

    return ControlStore(PostgresDatabase(settings.control_url, "start"))


@asynccontextmanager
async def embedded_stores(
    data_dir: DataDir, settings: Settings, clock: Clock
) -> AsyncIterator[Stores]:
    with (
        closing(ControlStore(data_dir.control)) as control,
        closing(EventStore(data_dir.events, f"{settings.memory_limit}B")) as events,
    ):
        gauge = DiskGauge(data_dir, settings, events.log)
        async with SoleWriter(events.log, clock, lambda: gauge.usage().full).running() as writer:
            yield Stores(control, events, gauge, writer, HealthBoard(control.sources), Peers())
