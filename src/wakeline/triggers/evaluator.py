"""One watch or schedule for each trigger."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any, Literal, NamedTuple

import msgspec

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Trigger
from wakeline.ingest.writer import Writer
from wakeline.model.clock import Clock
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.incidents import Incident
from wakeline.model.peers import Peers
from wakeline.model.threads import SharedThreads
from wakeline.model.workers import Workers
from wakeline.store.control.store import ControlStore
from wakeline.store.events.store import EventStore
from wakeline.triggers.machinery import Duty, Machinery
from wakeline.triggers.schedule import Schedule
from wakeline.triggers.screen import Screen
from wakeline.triggers.tracker import Tracker
from wakeline.triggers.watch import Watch

Action = Literal["acknowledge", "resolve"]
_CLEAR, _CHANGE, _STANDINGS = "clear cooldowns", "change incident", "standings"


class Standing(NamedTuple):
    caught_up: bool = False
    late_events: int = 0
    turned_away: int = 0


class Evaluator:
    def __init__(
        self,
        clock: Clock,
        writer: Writer,
        events: EventStore,
        control: ControlStore,
        peers: Peers,
        on_fired: Callable[[str], None],
    ) -> None:
        self.workers = Workers("trigger", clock, peers)
        self._peers = peers
        self.duties: dict[str, Duty] = {}
        self._catalog = Catalog()
        self._by_source: dict[str, list[Duty]] = {}
        threads = SharedThreads("triggers", 4)
        self._shared = Machinery(
            clock=clock,
            writer=writer,
            events=events,
            control=control,
            threads=threads,
            screen=Screen(writer, events.pressure, threads),
            catalog=lambda: self._catalog,
            on_fired=on_fired,
            on_judged=self.workers.recovered,
        )
        writer.followers.append(self._notice)
        peers.answers |= {_CLEAR: self._clear_cooldowns, _CHANGE: self._change_incident}
        peers.reporters[_STANDINGS] = self._report

    def standing(self, trigger: Trigger) -> Standing:
        """As the node that holds the trigger last told."""
        if self.workers.holds(trigger.name):
            duty = self.duties.get(trigger.name)
            return self._standing(duty, trigger) if duty else Standing()
        totals = self._shared.writer.totals
        for head, standings in self._peers.reports(_STANDINGS):
            if trigger.name in standings:
                version, (caught_up, *counts) = standings[trigger.name]
                has_more = not trigger.spec.paused and any(
                    source in totals and totals[source].last_position > head
                    for source in trigger.spec.sources
                )
                return Standing(
                    caught_up and version == trigger.updated_at and not has_more, *counts
                )
        return Standing()

    async def clear_cooldowns(self, trigger: str, keys: Collection[str]) -> None:
        await self.workers.ask(trigger, _CLEAR, trigger=trigger, keys=list(keys))

    async def change_incident(self, incident: Incident, action: Action, by: str) -> Incident | None:
        """None if it is not open."""
        if incident.resolved_at is not None:
            return None
        asked = {
            "trigger": incident.trigger,
            "incident_id": incident.id,
            "action": action,
            "by": by,
        }
        changed = await self.workers.ask(incident.trigger, _CHANGE, **asked)
        return msgspec.convert(changed, Incident) if changed else None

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
        await self._shared.screen.stop()
        self._shared.threads.close()

    async def _clear_cooldowns(self, trigger: str, keys: list[str]) -> None:
        if isinstance(watch := self.duties.get(trigger), Watch):
            await watch.clear_cooldowns(keys)

    async def _change_incident(
        self, trigger: str, incident_id: str, action: Action, by: str
    ) -> Any:
        def change(tracker: Tracker, _: Position, now: Micros) -> Any:
            incident = tracker.open.get(incident_id)
            if incident and action == "acknowledge":
                tracker.acknowledge(incident, now, by)
            elif incident:
                tracker.resolve(incident, now, "user", by)
            return msgspec.to_builtins(incident)

        watch = self.duties.get(trigger)
        return await watch.act(change) if isinstance(watch, Watch) else None

    def _standing(self, duty: Duty, trigger: Trigger) -> Standing:
        caught_up = duty.trigger is trigger and not duty.is_behind
        return Standing(caught_up, duty.progress.late_events, duty.progress.turned_away)

    def _report(self) -> tuple[Position, dict[str, tuple[Micros, Standing]]]:
        return self._shared.writer.head, {
            name: (duty.trigger.updated_at, self._standing(duty, duty.trigger))
            for name, duty in self.duties.items()
            if self.workers.holds(name)
        }

    def _notice(self, sources: Collection[str]) -> None:
        for source in sources:
            for duty in self._by_source.get(source, ()):
                duty.notice()
