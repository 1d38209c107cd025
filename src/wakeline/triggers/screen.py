"""One look at new events for all the quiet triggers of a source, which spares each its own."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple, Protocol

from wakeline.ingest.writer import Writer
from wakeline.model.episodes import Group
from wakeline.model.errors import WakelineError
from wakeline.model.events import Position
from wakeline.model.threads import SharedThreads
from wakeline.model.workers import cancel_and_wait
from wakeline.store.events.pressure import EventPressure, Pressure
from wakeline.store.events.rules import Rule
from wakeline.triggers.pace import Pace

log = logging.getLogger(__name__)


class Question(NamedTuple):
    """Whether the events after a position can matter to a rule."""

    rule: Rule
    after: Position
    heavy: frozenset[Group]


class Quiet(Protocol):
    def question(self) -> Question | None:
        """None if it has none any more."""

    def answer(self, question: Question, upto: Position, pressure: Pressure | None) -> None:
        """With no pressure, the look failed."""


class Screen:
    def __init__(self, writer: Writer, pressure: EventPressure, threads: SharedThreads) -> None:
        self._writer = writer
        self._pressure = pressure
        self._threads = threads
        self._waiting: dict[Hashable, set[Quiet]] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._paces: dict[Hashable, Pace] = defaultdict(Pace)

    def queue(self, kin: Hashable, trigger: Quiet) -> None:
        """Triggers of the same `kin` have the same sources and `group_by`."""
        self._waiting.setdefault(kin, set()).add(trigger)
        if kin not in self._tasks:
            self._tasks[kin] = asyncio.create_task(self._drain(kin))

    async def stop(self) -> None:
        await cancel_and_wait(*self._tasks.values())

    async def _drain(self, kin: Hashable) -> None:
        while triggers := self._waiting.pop(kin, None):
            began = time.monotonic()
            if asked := {one: question for one in triggers if (question := one.question())}:
                upto = self._writer.head
                pressures = await self._look(kin, list(asked.values()), upto)
                for (trigger, question), pressure in zip(asked.items(), pressures, strict=True):
                    trigger.answer(question, upto, pressure)
            await asyncio.sleep(self._paces[kin].rest_after(began, time.monotonic()))
        del self._tasks[kin]

    async def _look(
        self, kin: Hashable, questions: list[Question], upto: Position
    ) -> list[Pressure | None]:
        rules, after = [one.rule for one in questions], min(one.after for one in questions)
        heavy = frozenset().union(*(one.heavy for one in questions))
        try:
            return [
                *await self._threads.run(kin, lambda: self._pressure.on(rules, after, upto, heavy))
            ]
        except Exception as error:
            # Each trigger now looks for itself, and shows its own failure in health.
            if not isinstance(error, WakelineError):
                log.exception("cannot screen new events")
            return [None] * len(questions)
