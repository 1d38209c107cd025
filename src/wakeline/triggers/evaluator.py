"""One watch for each trigger that is not paused."""

from collections import defaultdict
from collections.abc import Callable, Collection

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Trigger
from wakeline.ingest.writer import Writer
from wakeline.model.clock import Clock
from wakeline.model.workers import Threads, Workers
from wakeline.store.control.triggers import TriggerRows
from wakeline.store.events.windows import EventWindows
from wakeline.triggers.watch import Machinery, Watch


class Evaluator:
    def __init__(
        self,
        clock: Clock,
        writer: Writer,
        windows: EventWindows,
        rows: TriggerRows,
        on_fired: Callable[[str], None],
    ) -> None:
        self.workers = Workers("trigger", clock)
        self.watches: dict[str, Watch] = {}
        self._catalog = Catalog()
        self._by_source: dict[str, list[Watch]] = {}
        self._shared = Machinery(
            clock=clock,
            writer=writer,
            windows=windows,
            rows=rows,
            threads=Threads("triggers", 4),
            catalog=lambda: self._catalog,
            on_fired=on_fired,
            on_judged=self.workers.recovered,
        )
        writer.followers.append(self._notice)

    async def follow(self, catalog: Catalog) -> None:
        earlier, self.watches = self.watches, {}
        self._catalog, self._by_source = catalog, defaultdict(list)
        for name, trigger in catalog.all(Trigger).items():
            if trigger.spec.paused:
                continue
            watch = earlier.get(name)
            if watch is None or watch.trigger is not trigger:
                watch = Watch(trigger, self._shared)
            self.watches[name] = watch
            for source in trigger.spec.sources:
                self._by_source[source].append(watch)
        await self.workers.keep({name: (one, one.run) for name, one in self.watches.items()})

    async def stop(self) -> None:
        await self.workers.stop()
        self._shared.threads.close()

    def _notice(self, sources: Collection[str]) -> None:
        for source in sources:
            for watch in self._by_source.get(source, ()):
                watch.nudge.set()
