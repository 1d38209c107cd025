"""Sending what waits in the outbox. Each subscription has its own lane, so none delays another."""

import asyncio
import logging
import random
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Subscription
from wakeline.delivery.channel import SUBSCRIBABLE, Channel
from wakeline.model.clock import Clock
from wakeline.model.durations import DAY, MINUTE, SECOND, Micros
from wakeline.model.errors import Invalid, RemoteError, Unavailable
from wakeline.model.firings import Attempt, Delivery, DeliveryState, Firing
from wakeline.model.retries import back_off
from wakeline.model.subscribers import channel_named_by
from wakeline.runtime.peers import EVERYTHING, Peers
from wakeline.runtime.workers import Workers, cancel_and_wait, to_the_end
from wakeline.store.control.outbox import AttemptOutcome
from wakeline.store.control.store import ControlStore

log = logging.getLogger(__name__)

IN_FLIGHT = 8  # for each subscription
RETRY_FOR = DAY
_MOST_AHEAD = 200
_GATHER_SECONDS = 0.2  # outcomes of a long queue wait so long for others, to share a commit
_FIRST_WAIT = SECOND
_LONGEST_WAIT = 5 * MINUTE
_JITTER = 0.2
_DUE = "delivery due"

_Due = tuple[Delivery, Firing]


@dataclass
class _Lane:
    taken: set[int] = field(default_factory=set)  # ids, until their outcomes are stored
    ready: deque[_Due] = field(default_factory=deque)
    outcomes: list[AttemptOutcome] = field(default_factory=list)


class Outbox:
    def __init__(
        self,
        control: ControlStore,
        channels: Mapping[str, Channel],
        clock: Clock,
        ago: Callable[[Micros], Micros],
        peers: Peers,
    ) -> None:
        """`ago` turns an age into a time, without what the clock has skipped."""
        self._ago = ago
        self.workers = Workers("subscription", clock, peers)
        self.channels = channels
        self.own_lanes: dict[str, Subscription] = {}  # beside those of the catalog
        self._control = control
        self._clock = clock
        self._nudges: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._peers = peers
        peers.listeners[_DUE] = self._hear

    def check_subscriber(self, url: str) -> str:
        channel = self.channels.get(channel_named_by(url))
        if channel is None or url.strip().lower().startswith(("webhook:", "probe:")):
            raise Invalid(SUBSCRIBABLE)
        return channel.check(url)

    async def follow(self, catalog: Catalog) -> None:
        subscriptions = {**catalog.lanes, **self.own_lanes}
        await self.workers.keep(
            {name: (one, partial(self._run_lane, one)) for name, one in subscriptions.items()}
        )
        for gone in self._nudges.keys() - subscriptions.keys():
            del self._nudges[gone]

    def notice(self, subscriptions: Iterable[str]) -> None:
        """These have a delivery that has just become due."""
        for name in subscriptions:
            self._peers.tell(_DUE, name)

    def _hear(self, subscription: str) -> None:
        for name in self._nudges if subscription == EVERYTHING else [subscription]:
            self._nudges[name].set()

    async def _run_lane(self, subscription: Subscription) -> None:
        """Takes deliveries from the store, and stores their outcomes, many at a time."""
        nudge, lane = self._nudges[subscription.name], _Lane()
        senders: set[asyncio.Task[None]] = set()
        try:
            while True:
                for finished in [task for task in senders if task.done()]:
                    senders.discard(finished)
                    finished.result()
                # Only a subscriber that answers quickly has dispatches wait for it in memory.
                ahead = min(_MOST_AHEAD, 2 * await self._record(lane))
                while len(lane.ready) > ahead:
                    lane.taken.discard(lane.ready.pop()[0].id)
                room = IN_FLIGHT - len(senders) + ahead - len(lane.ready)
                due, wake_at = await asyncio.to_thread(
                    self._next_up, subscription.name, list(lane.taken), room
                )
                self.workers.recovered(subscription.name)
                lane.ready += due
                lane.taken.update(delivery.id for delivery, _ in due)
                for _ in range(min(len(lane.ready), IN_FLIGHT - len(senders))):
                    sending = self._send(subscription, lane.ready.popleft(), lane)
                    senders.add(task := asyncio.create_task(sending))
                    task.add_done_callback(lambda _: nudge.set())
                if len(lane.taken) > IN_FLIGHT and senders:
                    await asyncio.wait(senders, timeout=_GATHER_SECONDS)
                await self._clock.wait(nudge, wake_at)
        finally:
            await cancel_and_wait(*senders)
            with suppress(Unavailable):  # then they are sent once more
                await self._record(lane)

    def _next_up(
        self, subscription: str, other_than: list[int], limit: int
    ) -> tuple[list[_Due], Micros | None]:
        """Those that are due, and when the next one is."""
        waiting, now = (
            self._control.outbox.next_up(subscription, other_than, limit),
            self._clock.now(),
        )
        due = [one for one in waiting if (one.next_try_at or 0) <= now]
        firings = self._control.outbox.firings_of(due)
        later = (one.next_try_at for one in waiting[len(due) :])
        found = [(one, firings[one.dispatch_id]) for one in due if one.dispatch_id in firings]
        return found, next(later, None)

    async def _record(self, lane: _Lane) -> int:
        outcomes, lane.outcomes = lane.outcomes, []
        if outcomes:
            await to_the_end(asyncio.to_thread(self._control.outbox.record, outcomes))
            lane.taken.difference_update(one.delivery.id for one in outcomes)
        return len(outcomes)

    async def _send(self, subscription: Subscription, first: _Due, lane: _Lane) -> None:
        """That one, and then any that are ready."""
        following: _Due | None = first
        while following:
            outcome = await self._attempt(subscription, *following)
            lane.outcomes.append(outcome)
            self._nudges[subscription.name].set()
            following = lane.ready.popleft() if lane.ready else None

    async def _attempt(
        self, subscription: Subscription, delivery: Delivery, firing: Firing
    ) -> AttemptOutcome:
        began = self._clock.now()
        state: DeliveryState = "delivered"
        next_try_at = None
        try:
            receipt = await self.channels[subscription.channel].send(subscription, firing)
            attempt = Attempt(began, self._clock.now() - began, *receipt, None)
        except Exception as error:
            failure, now = _as_remote(error), self._clock.now()
            attempt = Attempt(began, now - began, failure.status, "", str(failure))
            if failure.transient and delivery.queued_at > self._ago(RETRY_FOR):
                state, next_try_at = "pending", now + _wait(delivery.failures + 1, failure)
            else:
                state = "failed"
                log.warning("delivery to %s failed for good: %s", delivery.endpoint, failure)
        return AttemptOutcome(delivery, attempt, state, next_try_at)


def _as_remote(error: Exception) -> RemoteError:
    if isinstance(error, RemoteError):
        return error
    log.error("a channel failed", exc_info=error)
    return RemoteError(f"internal error: {type(error).__name__}", transient=True)


def _wait(failures: int, failure: RemoteError) -> Micros:
    usual = back_off(failures, _FIRST_WAIT, _LONGEST_WAIT)
    return max(round(usual * (1 + _JITTER * random.random())), failure.retry_after or 0)
