"""Sending what waits in the outbox. Each subscription has its own lane, so none delays another."""

import asyncio
import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Subscription
from wakeline.delivery.channel import SUBSCRIBABLE, Channel
from wakeline.model.clock import Clock
from wakeline.model.durations import DAY, MINUTE, SECOND, Micros
from wakeline.model.errors import Invalid, RemoteError
from wakeline.model.firings import Attempt, Delivery, DeliveryState
from wakeline.model.peers import EVERYTHING, Peers
from wakeline.model.retries import back_off
from wakeline.model.workers import Workers, cancel_and_wait
from wakeline.store.control.store import ControlStore

log = logging.getLogger(__name__)

IN_FLIGHT = 8  # for each subscription
RETRY_FOR = DAY
_FIRST_WAIT = SECOND
_LONGEST_WAIT = 5 * MINUTE
_JITTER = 0.2
_DUE = "delivery due"


class Outbox:
    def __init__(
        self, control: ControlStore, channels: Mapping[str, Channel], clock: Clock, peers: Peers
    ) -> None:
        self.workers = Workers("subscription", clock, peers)
        self.channels = channels
        self._control = control
        self._clock = clock
        self._nudges: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._peers = peers
        peers.listeners[_DUE] = self._hear

    def check_subscriber(self, url: str) -> str:
        scheme = url.strip().partition("://")[0].lower()
        channel = self.channels.get("webhook" if scheme in ("http", "https") else scheme)
        if channel is None or scheme == "webhook":
            raise Invalid(SUBSCRIBABLE)
        return channel.check(url)

    async def follow(self, catalog: Catalog) -> None:
        subscriptions = catalog.lanes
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
        nudge = self._nudges[subscription.name]
        in_flight: dict[int, asyncio.Task[None]] = {}
        try:
            while True:
                for finished in [key for key, task in in_flight.items() if task.done()]:
                    in_flight.pop(finished).result()  # raises if its outcome was not stored
                waiting = await asyncio.to_thread(
                    self._control.outbox.next_up,
                    subscription.name,
                    list(in_flight),
                    IN_FLIGHT - len(in_flight),
                )
                self.workers.recovered(subscription.name)
                wake_at = None
                for delivery in waiting:
                    if (delivery.next_try_at or 0) > self._clock.now():
                        wake_at = delivery.next_try_at
                        break
                    task = asyncio.create_task(self._attempt(subscription, delivery))
                    task.add_done_callback(lambda _: nudge.set())
                    in_flight[delivery.id] = task
                await self._clock.wait(nudge, wake_at)
        finally:
            await cancel_and_wait(*in_flight.values())

    async def _attempt(self, subscription: Subscription, delivery: Delivery) -> None:
        firing = await asyncio.to_thread(self._control.firings.get, delivery.dispatch_id)
        if firing is None:
            return
        began = self._clock.now()
        state: DeliveryState = "delivered"
        next_try_at = None
        try:
            receipt = await self.channels[subscription.channel].send(subscription, firing)
            attempt = Attempt(began, self._clock.now() - began, *receipt, None)
        except Exception as error:
            failure, now = _as_remote(error), self._clock.now()
            attempt = Attempt(began, now - began, failure.status, "", str(failure))
            if failure.transient and now < delivery.queued_at + RETRY_FOR:
                state, next_try_at = "pending", now + _wait(delivery.failures + 1, failure)
            else:
                state = "failed"
                log.warning("delivery to %s failed for good: %s", delivery.endpoint, failure)
        await asyncio.to_thread(self._control.outbox.record, delivery, attempt, state, next_try_at)


def _as_remote(error: Exception) -> RemoteError:
    if isinstance(error, RemoteError):
        return error
    log.error("a channel failed", exc_info=error)
    return RemoteError(f"internal error: {type(error).__name__}", transient=True)


def _wait(failures: int, failure: RemoteError) -> Micros:
    usual = back_off(failures, _FIRST_WAIT, _LONGEST_WAIT)
    return max(round(usual * (1 + _JITTER * random.random())), failure.retry_after or 0)
