"""One watch or schedule for each trigger."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Silence, Trigger
from wakeline.incidents.grouper import ALERTS_CHANGED
from wakeline.incidents.project import Action
from wakeline.ingest.writer import Writer
from wakeline.model.clock import Clock
from wakeline.model.durations import Micros
from wakeline.model.errors import Unavailable
from wakeline.model.events import Position
from wakeline.runtime.peers import Peers
from wakeline.runtime.threads import SharedThreads
from wakeline.runtime.workers import Workers
from wakeline.services.atlas import Atlas
from wakeline.store.control.firings import DispatchSeries
from wakeline.store.control.store import ControlStore
from wakeline.store.control.triggers import TriggerStep
from wakeline.store.events.store import EventStore
from wakeline.triggers.job import TriggerDependencies, TriggerJob
from wakeline.triggers.prefilter import Prefilter
from wakeline.triggers.restorer import Restorer
from wakeline.triggers.schedule import Schedule
from wakeline.triggers.tracker import Tracker
from wakeline.triggers.watch import Watch

_CLEAR, _CHANGE, _STANDINGS = "clear cooldowns", "change episodes", "standings"
_CATCH_UP = "catch up"
_READER_WAITS = 3  # seconds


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
        services: Atlas,
        peers: Peers,
        on_fired: Callable[[DispatchSeries], None],
    ) -> None:
        self.workers = Workers("trigger", clock, peers)
        self._peers = peers
        self._on_fired = on_fired
        self.jobs: dict[str, TriggerJob] = {}
        self._catalog = Catalog()
        self._by_source: dict[str, list[TriggerJob]] = {}
        self.threads = threads = SharedThreads("triggers", 4)
        self._shared = TriggerDependencies(
            clock=clock,
            writer=writer,
            events=events,
            control=control,
            threads=threads,
            prefilter=Prefilter(writer, events, threads),
            restorer=Restorer(control.triggers),
            catalog=lambda: self._catalog,
            services=services.map_of,
            on_stored=self._pass_on,
            on_evaluated=self.workers.recovered,
        )
        writer.followers.append(self._notice)
        peers.answers |= {_CLEAR: self._clear_cooldowns, _CHANGE: self._change_episodes}
        peers.answers[_CATCH_UP] = self._catch_up
        peers.reporters[_STANDINGS] = self._report

    def standing(self, trigger: Trigger) -> Standing:
        """As the node that holds the trigger last told."""
        if self.workers.holds(trigger.name):
            job = self.jobs.get(trigger.name)
            return self._standing(job, trigger) if job else Standing()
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

    async def catch_up(self, triggers: Iterable[str]) -> None:
        """Have them evaluate and store what they have put off, for a reader of their episodes.

        A trigger that is slow or out of reach leaves the reader with what was stored before.
        """
        known = self.jobs.keys() & triggers
        asked = [self.workers.ask(trigger, _CATCH_UP, trigger=trigger) for trigger in known]
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(_READER_WAITS):
                await asyncio.gather(*asked)

    async def clear_cooldowns(self, trigger: str, keys: Collection[str]) -> None:
        await self.workers.ask(trigger, _CLEAR, trigger=trigger, keys=list(keys))

    async def change_episodes(self, episodes: Mapping[str, str], action: Action, by: str) -> None:
        """Each is given with its trigger. One that is no longer open is left as it is."""
        by_trigger = defaultdict(list)
        for episode, trigger in episodes.items():
            if trigger in self.jobs:
                by_trigger[trigger].append(episode)
        asked = (
            self.workers.ask(trigger, _CHANGE, trigger=trigger, episodes=own, action=action, by=by)
            for trigger, own in by_trigger.items()
        )
        await asyncio.gather(*asked)

    async def follow(self, catalog: Catalog) -> None:
        before, self._catalog = self._catalog, catalog
        if catalog.all(Silence) != before.all(Silence):
            for watch in self.jobs.values():
                if isinstance(watch, Watch):
                    watch.notice_silences()
        jobs: dict[str, TriggerJob] = {}
        self._by_source = defaultdict(list)
        for name, trigger in catalog.all(Trigger).items():
            condition = trigger.spec.condition
            job = self.jobs.get(name)
            if job is None or job.trigger is not trigger:
                job = (Schedule if condition.every else Watch)(trigger, self._shared)
            jobs[name] = job
            for source in trigger.spec.sources if condition.aggregate else ():
                self._by_source[source].append(job)
        await self.workers.keep({name: (job, job.run) for name, job in jobs.items()})
        self.jobs = jobs  # only now, as until here an earlier version may still be storing

    async def stop(self) -> None:
        await self.workers.stop()
        await self._shared.prefilter.stop()
        await self._shared.restorer.stop()
        self._shared.threads.close()

    async def _catch_up(self, trigger: str) -> None:
        if isinstance(watch := self.jobs.get(trigger), Watch):
            with suppress(TimeoutError):
                await asyncio.wait_for(watch.catch_up(), _READER_WAITS)

    async def _clear_cooldowns(self, trigger: str, keys: list[str]) -> None:
        if isinstance(watch := self.jobs.get(trigger), Watch):
            await watch.clear_cooldowns(keys)

    async def _change_episodes(
        self, trigger: str, episodes: list[str], action: Action, by: str
    ) -> None:
        def change(tracker: Tracker, _: Position, now: Micros) -> None:
            for episode in filter(None, map(tracker.open.get, episodes)):
                if action == "acknowledge":
                    tracker.acknowledge(episode, now, by)
                elif action == "unacknowledge":
                    tracker.unacknowledge(episode, now)
                else:
                    tracker.resolve(episode, now, "user", by)

        if isinstance(watch := self.jobs.get(trigger), Watch):
            await watch.act(change)
            watch.nudge.set()  # it may owe a firing now

    def _pass_on(self, step: TriggerStep) -> None:
        for project in {project for project, _ in step.alerts}:
            self._peers.tell(ALERTS_CHANGED, project)
        if step.messages:
            self._on_fired(DispatchSeries(step.progress.trigger))

    def _standing(self, job: TriggerJob, trigger: Trigger) -> Standing:
        caught_up = job.trigger is trigger and not job.is_behind
        return Standing(caught_up, job.progress.late_events, job.progress.turned_away)

    def _report(self) -> tuple[Position, dict[str, tuple[Micros, Standing]]]:
        return self._shared.writer.head, {
            name: (job.trigger.updated_at, self._standing(job, job.trigger))
            for name, job in self.jobs.items()
            if self.workers.holds(name)
        }

    def _notice(self, sources: Collection[str]) -> None:
        for source in sources:
            for job in self._by_source.get(source, ()):
                job.notice()
