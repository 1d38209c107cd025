"""Giving each new firing its dispatch, off the evaluator's path and before any attempt to send."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from contextvars import Context
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from wakeline.briefing.compose import Briefer
from wakeline.briefing.request import Briefing
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Trigger
from wakeline.delivery.dispatch import briefing_requests, dispatch_body, resolved_body
from wakeline.delivery.explanations import explain_incidents
from wakeline.delivery.precedents import precedents_of
from wakeline.incidents.grouper import GROUPED
from wakeline.model.clock import Clock
from wakeline.model.durations import MINUTE, SECOND
from wakeline.model.errors import Unavailable
from wakeline.model.firings import Firing
from wakeline.runtime.peers import Peers
from wakeline.runtime.threads import SharedThreads
from wakeline.runtime.workers import cancel_and_wait
from wakeline.services.atlas import Atlas
from wakeline.store.control.firings import DispatchSeries
from wakeline.store.control.store import ControlStore

log = logging.getLogger(__name__)

_AT_ONCE = 200
_RETRY_AFTER = 2 * SECOND
_GROUPING_SECONDS = 3  # then a firing goes out with its episode's id, which finds its incident too

Draft = tuple[Firing, Briefing | None]  # a notice has no briefing


class Composer:
    """A series' waiting firings are composed together; different series side by side."""

    def __init__(
        self,
        control: ControlStore,
        briefer: Briefer,
        catalog: Callable[[], Catalog],
        services: Atlas,
        clock: Clock,
        peers: Peers,
        on_composed: Callable[[Iterable[str]], None],
    ) -> None:
        self.failures: dict[str, str] = {}
        self._control = control
        self._briefer = briefer
        self._catalog = catalog
        self._services = services
        self._clock = clock
        self._on_composed = on_composed  # is given the subscriptions that now have work
        self._threads = SharedThreads("briefings", 3)
        self._tasks: dict[DispatchSeries, asyncio.Task[None]] = {}
        self._waiting: set[DispatchSeries] = set()
        self._grouped = asyncio.Event()
        peers.listeners[GROUPED] = self._hear_of_grouping

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    async def start(self) -> None:
        for series in await asyncio.to_thread(self._control.firings.series_to_compose):
            self.notice(series)

    def notice(self, series: DispatchSeries) -> None:
        self._waiting.add(series)
        if series not in self._tasks:
            # Outside the trigger's lease: of two nodes that compose, the first one's body stands.
            self._tasks[series] = asyncio.create_task(self._drain(series), context=Context())

    async def stop(self) -> None:
        await cancel_and_wait(*self._tasks.values())
        self._threads.close()

    def _hear_of_grouping(self, _: str) -> None:
        self._grouped.set()
        self._grouped = asyncio.Event()

    async def _drain(self, series: DispatchSeries) -> None:
        trigger = series.trigger
        while series in self._waiting:
            self._waiting.discard(series)
            try:
                more = await self._compose(series)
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
            if more:
                self._waiting.add(series)
        del self._tasks[series]

    async def _compose(self, series: DispatchSeries) -> bool:
        """Returns whether more are waiting. Alerts are grouped while briefings are written."""
        trigger = self._catalog().all(Trigger).get(series.trigger)
        # An incident's one wake must not wait behind the firings of all its members.
        sources = trigger.spec.sources if trigger and series.per == "firing" else ()
        drafts, more = await self._threads.run(series, partial(self._draft, series), sources)
        if drafts:
            firings = await self._in_incidents([firing for firing, _ in drafts])
            drafts = [(one, briefing) for one, (_, briefing) in zip(firings, drafts, strict=True)]
            self._on_composed(await asyncio.to_thread(self._finish, drafts))
            await asyncio.to_thread(explain_incidents, self._control, drafts)
        return more

    def _draft(self, series: DispatchSeries) -> tuple[list[Draft], bool]:
        waiting = self._control.firings.to_compose(series, _AT_ONCE + 1)
        batch = list(takewhile(lambda one: _go_together(waiting[0], one), waiting[:_AT_ONCE]))
        briefings: Sequence[Briefing | None] = [None] * len(batch)
        if batch and not batch[0].notice:
            services = self._services.map_of(batch[0].project)
            requests = briefing_requests(batch, self._catalog(), services)
            recall = partial(precedents_of, self._control.records, batch)
            briefings = self._briefer.compose(requests, recall)
            # Most have been grouped meanwhile, and asking now spares them a trip to a thread.
            if ungrouped := [one.dispatch_id for one in batch if one.episode and not one.incident]:
                found = self._control.firings.incidents_of(ungrouped)
                batch = [
                    replace(one, incident=found.get(one.dispatch_id, one.incident)) for one in batch
                ]
        return list(zip(batch, briefings, strict=True)), len(batch) < len(waiting)

    async def _in_incidents(self, firings: list[Firing]) -> list[Firing]:
        found = {one.dispatch_id: one.incident for one in firings if one.episode}
        with suppress(TimeoutError):
            async with asyncio.timeout(_GROUPING_SECONDS):
                while not all(found.values()):
                    grouped = self._grouped
                    found = await asyncio.to_thread(self._control.firings.incidents_of, [*found])
                    if not all(found.values()):
                        await grouped.wait()
        return [
            replace(one, incident=found.get(one.dispatch_id) or one.incident or one.episode)
            for one in firings
        ]

    def _finish(self, drafts: list[Draft]) -> set[str]:
        rows = self._control.firings
        agents = rows.agents_woken([firing.dispatch_id for firing, _ in drafts])
        ended = [one.incident or "" for one, _ in drafts if one.notice and one.per == "incident"]
        explained = self._control.incidents.get_all(ended) if ended else []
        titles = {one.id: said.headline for one, said in explained if said}
        composed = [
            replace(
                firing,
                body=dispatch_body(firing, briefing, agents[firing.dispatch_id])
                if briefing
                else resolved_body(firing, titles.get(firing.incident or "")),
            )
            for firing, briefing in drafts
        ]
        return rows.set_bodies(composed, self._clock.now())


def _go_together(first: Firing, other: Firing) -> bool:
    if first.notice or other.notice:
        return bool(first.notice and other.notice)
    is_alike = other.grounds.trigger == first.grounds.trigger
    return is_alike and other.fired_at - first.fired_at < MINUTE
