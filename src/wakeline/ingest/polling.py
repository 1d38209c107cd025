"""One poller for each polled source that is not paused."""

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Source
from wakeline.connectors.base import PollConnector
from wakeline.ingest.poller import Machinery, Poller
from wakeline.model.errors import Invalid
from wakeline.model.workers import Workers


class Polling:
    def __init__(self, shared: Machinery) -> None:
        self.workers = Workers("source", shared.clock)
        self._shared = shared
        self._pollers: dict[str, tuple[object, Poller]] = {}

    async def follow(self, catalog: Catalog) -> None:
        sources = catalog.all(Source)
        earlier, self._pollers = self._pollers, {}
        for name, source in sources.items():
            if isinstance(source.connector, PollConnector) and not source.paused:
                version = (source.connector_name, source.config, source.poll, source.mapping)
                if name not in earlier or earlier[name][0] != version:
                    earlier[name] = version, Poller(source, source.connector, self._shared)
                self._pollers[name] = earlier[name]
        await self.workers.keep({name: (one, one.run) for name, (_, one) in self._pollers.items()})
        self._shared.health.keep_only(sources)

    def poll_now(self, source: str) -> None:
        if source not in self._pollers:
            raise Invalid(f"{source!r} is paused, or is not a polled source")
        self._pollers[source][1].nudge.set()
