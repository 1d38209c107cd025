"""Giving each new firing its dispatch, off the evaluator's path and before any attempt to send."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextvars import Context
from itertools import takewhile

from wakeline.briefing.compose import Briefer
from wakeline.catalog.catalog import Catalog
from wakeline.delivery.dispatch import briefing_requests, dispatch_body, resolved_body
from wakeline.model.clock import Clock
from wakeline.model.durations import MINUTE, SECOND
from wakeline.model.errors import Unavailable
from wakeline.model.threads import SharedThreads
from wakeline.model.workers import cancel_and_wait
from wakeline.store.control.firings import FiringRows

log = logging.getLogger(__name__)

_AT_ONCE = 200
_RETRY_AFTER = 2 * SECOND


class Composer:
    """A trigger's waiting firings are composed together; different triggers side by side."""

    def __init__(
        self,
        rows: FiringRows,
        briefer: Briefer,
        catalog: Callable[[], Catalog],
        clock: Clock,
        on_composed: Callable[[Iterable[str]], None],
    ) -> None:
        self.failures: dict[str, str] = {}
        self._rows = rows
        self._briefer = briefer
        self._catalog = catalog
        self._clock = clock
        self._on_composed = on_composed  # is given the subscriptions that now have work
        self._threads = SharedThreads("briefings", 3)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._waiting: set[str] = set()

    async def start(self) -> None:
        for trigger in await asyncio.to_thread(self._rows.triggers_to_compose):
            self.notice(trigger)

    def notice(self, trigger: str) -> None:
        self._waiting.add(trigger)
        if trigger not in self._tasks:
            # Outside the trigger's lease: of two nodes that compose, the first one's body stands.
            self._tasks[trigger] = asyncio.create_task(self._drain(trigger), context=Context())

    async def stop(self) -> None:
        await cancel_and_wait(*self._tasks.values())
        self._threads.close()

    async def _drain(self, trigger: str) -> None:
        while trigger in self._waiting:
            self._waiting.discard(trigger)
            try:
                subscriptions, more = await self._threads.run(
                    trigger, lambda: self._compose(trigger)
                )
            except Exception as error:
                expected = isinstance(error, Unavailable)
                cause = error if expected else type(error).__name__
                reason = f"cannot compose its dispatches: {cause}"
                if trigger not in self.failures:
                    log.error("trigger %s %s", trigger, reason, exc_info=not expected)
                self.failures[trigger] = reason
                await self._clock.wait(asyncio.Event(), self._clock.now() + _RETRY_AFTER)
                more = True
            else:
                self.failures.pop(trigger, None)
                self._on_composed(subscriptions)
            if more:
                self._waiting.add(trigger)
        del self._tasks[trigger]

    def _compose(self, trigger: str) -> tuple[set[str], bool]:
        waiting = self._rows.to_compose(trigger, _AT_ONCE + 1)
        if not waiting:
            return set(), False
        first = waiting[0]
        if first.notice:
            bodies = {one.dispatch_id: resolved_body(one) for one in waiting if one.notice}
            return self._rows.set_bodies(bodies, self._clock.now()), True
        firings = list(
            takewhile(
                lambda firing: (
                    not firing.notice
                    and firing.grounds.trigger == first.grounds.trigger
                    and firing.fired_at - first.fired_at < MINUTE
                ),
                waiting[:_AT_ONCE],
            )
        )
        briefings = self._briefer.compose(briefing_requests(firings, self._catalog()))
        agents = self._rows.agents_woken([firing.dispatch_id for firing in firings])
        bodies = {
            firing.dispatch_id: dispatch_body(firing, briefing, agents[firing.dispatch_id])
            for firing, briefing in zip(firings, briefings, strict=True)
        }
        return self._rows.set_bodies(bodies, self._clock.now()), len(firings) < len(waiting)
