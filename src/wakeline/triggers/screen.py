"""One look at new events for all the triggers of a source that they cannot make fire."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple, Protocol, TypeVar

from wakeline.ingest.writer import Writer
from wakeline.model.durations import Micros
from wakeline.model.episodes import Group
from wakeline.model.errors import WakelineError
from wakeline.model.events import Position
from wakeline.model.threads import SharedThreads
from wakeline.model.workers import cancel_and_wait
from wakeline.store.events.margins import Claim, Held
from wakeline.store.events.pressure import NO_PRESSURE, Arrivals, Pressure
from wakeline.store.events.rules import Rule
from wakeline.store.events.store import EventStore
from wakeline.triggers.pace import Pace

log = logging.getLogger(__name__)

T = TypeVar("T")


class Question(NamedTuple):
    """Whether the events after a position can matter to a rule."""

    rule: Rule
    after: Position
    heavy: frozenset[Group]
    dormant: frozenset[Group]


class Mark(NamedTuple):
    """Every event that arrived before `horizon` is at or below `position`."""

    position: Position
    horizon: Micros


class Backlog(NamedTuple):
    """Events of dormant entities, which have been screened and are still to be judged."""

    claim: Claim
    ripe: Micros  # from here on, it is judged along with any that is due
    due: Micros


class Quiet(Protocol):
    def question(self) -> Question | None:
        """None if it has none any more."""

    def answer(
        self, question: Question, upto: Mark, found: tuple[Arrivals, Pressure] | None
    ) -> Backlog | None:
        """If nothing was found, the look failed."""

    def confirm(self, claim: Claim, held: list[Held] | None) -> None:
        """What came of its backlog; None if it has to be judged window by window."""


class Screen:
    def __init__(self, writer: Writer, events: EventStore, threads: SharedThreads) -> None:
        self._writer = writer
        self._events = events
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
                await self._serve(kin, asked)
            await asyncio.sleep(self._paces[kin].rest_after(began, time.monotonic()))
        del self._tasks[kin]

    async def _serve(self, kin: Hashable, asked: dict[Quiet, Question]) -> None:
        upto, horizon = self._writer.head, self._writer.horizon()
        found = await self._each(kin, lambda: self._look([*asked.values()], upto), len(asked))
        backlogs = {
            trigger: backlog
            for (trigger, question), own in zip(asked.items(), found, strict=True)
            if (backlog := trigger.answer(question, Mark(upto, horizon), own))
            and backlog.ripe <= horizon
        }
        if any(one.due <= horizon for one in backlogs.values()):
            claims = [one.claim for one in backlogs.values()]
            held = await self._each(kin, lambda: self._events.margins.confirm(claims), len(claims))
            for trigger, claim, own_held in zip(backlogs, claims, held, strict=True):
                trigger.confirm(claim, own_held)

    def _look(self, questions: list[Question], upto: Position) -> list[tuple[Arrivals, Pressure]]:
        pressure, after = self._events.pressure, min(one.after for one in questions)
        arrivals, weighed, asleep = Arrivals(), questions, frozenset[Group]()
        if any(one.dormant for one in questions):
            arrivals = pressure.arrivals(questions[0].rule, after, upto)
            weighed = [one for one in questions if not arrivals.entities <= one.dormant]
            asleep = arrivals.entities.intersection(*(one.dormant for one in weighed))
        pressures = {}
        if weighed:
            awake = arrivals.entities - asleep
            named = frozenset().union(
                *(one.heavy & awake if awake else one.heavy for one in weighed)
            )
            found = pressure.on([one.rule for one in weighed], after, upto, named, asleep)
            pressures = dict(zip(map(id, weighed), found, strict=True))
        return [(arrivals, pressures.get(id(one), NO_PRESSURE)) for one in questions]

    async def _each(self, kin: Hashable, look: Callable[[], list[T]], count: int) -> list[T | None]:
        try:
            return [*await self._threads.run(kin, look)]
        except Exception as error:
            # Each trigger now looks for itself, and shows its own failure in health.
            if not isinstance(error, WakelineError):
                log.exception("cannot screen new events")
            return [None] * count
