"""One trigger at work: it follows the events, or the clock, and records what fires."""

import asyncio
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Trigger
from wakeline.ingest.writer import Writer
from wakeline.model.clock import Clock
from wakeline.model.durations import SECOND, Micros, parse_duration
from wakeline.model.errors import QueryTooCostly
from wakeline.model.events import Position
from wakeline.model.firings import Firing, Grounds
from wakeline.model.workers import Threads, to_the_end
from wakeline.store.control.triggers import Progress, TriggerRows
from wakeline.store.events.windows import Breach, EventWindows, Rule
from wakeline.triggers.rules import key_of, past_cooldown, rule_of

_EVENTS_A_TICK = 200_000
# Judging the same events again after a crash gives the same result, so a quiet position can wait.
_SAVE_POSITION_EVERY = 5 * SECOND
_LONGEST_REST_SECONDS = 0.25
_FIRST_SCHEDULED_FIRING = 5 * SECOND  # time enough to subscribe


@dataclass(frozen=True)
class Machinery:
    """What all watches share."""

    clock: Clock
    writer: Writer
    windows: EventWindows
    rows: TriggerRows
    threads: Threads
    catalog: Callable[[], Catalog]
    on_fired: Callable[[str], None]  # is given the trigger's name
    on_judged: Callable[[str], None]


class Watch:
    def __init__(self, trigger: Trigger, shared: Machinery) -> None:
        self.trigger = trigger
        self.nudge = asyncio.Event()
        self.progress = Progress(trigger.name, trigger.after)
        self._shared = shared
        self._step = _EVENTS_A_TICK

    @property
    def is_behind(self) -> bool:
        if self.trigger.spec.condition.every:
            return False
        totals = self._shared.writer.totals
        return any(
            source in totals and totals[source].last_position > self.progress.position
            for source in self.trigger.spec.sources
        )

    async def run(self) -> None:
        shared, name = self._shared, self.trigger.name
        saved = await shared.threads.run(shared.rows.progress, name)
        self.progress = Progress(
            name,
            max(saved.position, self.progress.position),
            max(saved.late_events, self.progress.late_events),
        )
        if every := self.trigger.spec.condition.every:
            await self._follow_clock(parse_duration(every))
            return
        try:
            await self._follow_events()
        except asyncio.CancelledError:
            # An edited trigger must not judge again what this version has judged.
            if self.progress != saved and name in shared.catalog().all(Trigger):
                await self._commit(self.progress, [], {})
            raise

    async def _follow_events(self) -> None:
        shared = self._shared
        saved_at, saved = shared.clock.now(), self.progress
        while True:
            began = time.monotonic()
            if self.is_behind:
                await self._tick()
            shared.on_judged(self.trigger.name)
            save_at = None if self.progress == saved else saved_at + _SAVE_POSITION_EVERY
            if save_at and shared.clock.now() >= save_at:
                await self._commit(self.progress, [], {})
                saved_at, saved, save_at = shared.clock.now(), self.progress, None
            # Under a flood, resting leaves the cores to ingest and makes each tick do more.
            await asyncio.sleep(min(2 * (time.monotonic() - began), _LONGEST_REST_SECONDS))
            if not self.is_behind:
                await shared.clock.wait(self.nudge, save_at)

    async def _tick(self) -> None:
        shared, after = self._shared, self.progress.position
        catalog = shared.catalog()
        if catalog.all(Trigger).get(self.trigger.name) is not self.trigger:
            return  # it has changed, and this watch is about to be stopped
        rule = rule_of(self.trigger.spec, catalog)
        upto = min(shared.writer.head, after + self._step)
        try:
            firing, late = await shared.threads.run(self._judge, rule, after, upto)
        except QueryTooCostly:
            self._step = max(1, (upto - after) // 4)
            raise
        self._step = min(2 * self._step, _EVENTS_A_TICK)
        progress = Progress(self.trigger.name, upto, self.progress.late_events + late)
        if firing:
            fired = [
                self._firing(
                    key,
                    breach.arrival,
                    dict(zip(rule.group_by, breach.group, strict=True)),
                    breach.value,
                    breach.end,
                    upto,
                )
                for key, breach in firing
            ]
            await self._commit(progress, fired, {key: breach.arrival for key, breach in firing})
        self.progress = progress

    def _judge(
        self, rule: Rule, after: Position, upto: Position
    ) -> tuple[list[tuple[str, Breach]], int]:
        breaches, late = self._shared.windows.judge(rule, after, upto)
        if not breaches:
            return [], late
        keyed = [(key_of(rule.group_by, breach.group), breach) for breach in breaches]
        cooling = self._shared.rows.cooling_since(self.trigger.name, list(dict(keyed)))
        return past_cooldown(keyed, cooling, parse_duration(self.trigger.spec.cooldown)), late

    async def _follow_clock(self, every: Micros) -> None:
        shared, name = self._shared, self.trigger.name
        last = (await shared.threads.run(shared.rows.cooling_since, name, [name])).get(name)
        due = self.trigger.created_at + _FIRST_SCHEDULED_FIRING if last is None else last + every
        while True:
            shared.on_judged(name)
            await shared.clock.wait(self.nudge, due)
            if (now := shared.clock.now()) >= due:
                # On time, it keeps its beat. After downtime it fires once and starts a new one.
                last = due if now - due < every // 2 else now
                firing = self._firing(name, now, {}, None, now, shared.writer.head)
                await self._commit(self.progress, [firing], {name: last})
                due = last + every

    def _firing(
        self,
        key: str,
        at: Micros,
        selector: dict[str, str],
        observed: float | None,
        window_end: Micros,
        upto: Position,
    ) -> Firing:
        spec = self.trigger.spec
        declared = spec.model_dump(mode="json", exclude_unset=True)
        grounds = Grounds(declared, selector, observed, window_end, upto)
        kind = spec.emit.kind or spec.name
        return Firing(uuid.uuid4().hex, spec.name, spec.project, key, kind, at, grounds)

    async def _commit(
        self, progress: Progress, fired: Sequence[Firing], cooling: Mapping[str, Micros]
    ) -> None:
        shared = self._shared
        recipients = [one.recipient for one in shared.catalog().subscribers(self.trigger)]
        try:
            await to_the_end(
                shared.threads.run(shared.rows.commit, progress, fired, cooling, recipients)
            )
        finally:
            if fired:
                shared.on_fired(self.trigger.name)
