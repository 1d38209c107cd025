"""One watch or schedule for each trigger."""

from collections import defaultdict
from collections.abc import Callable, Collection

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Trigger
from wakeline.ingest.writer import Writer
from wakeline.model.clock import Clock
from wakeline.model.workers import Threads, Workers
from wakeline.store.control.store import ControlStore
from wakeline.store.events.store import EventStore
from wakeline.triggers.machinery import Duty, Machinery
from wakeline.triggers.schedule import Schedule
from wakeline.triggers.watch import Watch


class Evaluator:
    def __init__(
        self,
        clock: Clock,
        writer: Writer,
        events: EventStore,
        control: ControlStore,
        on_fired: Callable[[str], None],
    ) -> None:
        self.workers = Workers("trigger", clock)
        self.duties: dict[str, Duty] = {}
        self._catalog = Catalog()
        self._by_source: dict[str, list[Duty]] = {}
        self._shared = Machinery(
            clock=clock,
            writer=writer,
            events=events,
            control=control,
            threads=Threads("triggers", 4),
            catalog=lambda: self._catalog,
            on_fired=on_fired,
            on_judged=self.workers.recovered,
        )
        writer.followers.append(self._notice)

    def watch(self, trigger: str) -> Watch | None:
        duty = self.duties.get(trigger)
        return duty if isinstance(duty, Watch) else None

    async def follow(self, catalog: Catalog) -> None:
        self._catalog = catalog
        duties: dict[str, Duty] = {}
        self._by_source = defaultdict(list)
        for name, trigger in catalog.all(Trigger).items():
            condition = trigger.spec.condition
            duty = self.duties.get(name)
            if duty is None or duty.trigger is not trigger:
                duty = (Schedule if condition.every else Watch)(trigger, self._shared)
            duties[name] = duty
            for source in trigger.spec.sources if condition.aggregate else ():
                self._by_source[source].append(duty)
        await self.workers.keep({name: (duty, duty.run) for name, duty in duties.items()})
        self.duties = duties  # only now, as until here an earlier version may still be storing

    async def stop(self) -> None:
        await self.workers.stop()
        self._shared.threads.close()

    def _notice(self, sources: Collection[str]) -> None:
        for source in sources:
            for duty in self._by_source.get(source, ()):
                duty.nudge.set()
