"""Posting to a channel: one message at a time, at Slack's pace, in the incident's thread."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import msgspec

from wakeline.catalog.catalog import Catalog
from wakeline.delivery.channel import Receipt
from wakeline.delivery.slack.bot import Bot, ThreadIsGone
from wakeline.delivery.slack.messages import message
from wakeline.delivery.slack.setup import setup_of
from wakeline.delivery.slack.status import Status, statuses
from wakeline.delivery.webhook import post_json
from wakeline.model.clock import Clock
from wakeline.model.durations import SECOND, Micros
from wakeline.model.errors import RemoteError, Unavailable
from wakeline.model.firings import TEST_KIND, Firing
from wakeline.model.secrets import endpoint_secrets
from wakeline.model.settings import Settings
from wakeline.net.client import Http
from wakeline.runtime.workers import to_the_end
from wakeline.store.control.slack import Head
from wakeline.store.control.store import ControlStore

# Slack allows a channel about one message a second, and short bursts.
_PACE = SECOND
_BURST = 5


@dataclass
class _Line:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    free_at: Micros = 0


class Poster:
    def __init__(
        self,
        settings: Settings,
        catalog: Callable[[], Catalog],
        control: ControlStore,
        http: Http,
        clock: Clock,
    ) -> None:
        self._settings = settings
        self._catalog = catalog
        self._control = control
        self._http = http
        self._clock = clock
        self._lines: defaultdict[str, _Line] = defaultdict(_Line)

    async def to_channel(self, channel: str, firing: Firing) -> Receipt:
        setup = setup_of(self._settings, self._catalog())
        bot = setup.bot(self._http)
        async with self._turn(channel):
            # Stopping between the post and its record would start a second thread.
            return await to_the_end(self._post(bot, channel, firing, setup.is_interactive))

    async def to_webhook(self, url: str, firing: Firing) -> Receipt:
        """An incoming webhook does not tell which message it made, so there is no thread."""
        body = msgspec.json.encode(message(firing, self._settings.public_url, in_thread=False))
        async with self._turn(url):
            return await post_json(self._http, url, body, {}, secrets=[url, *endpoint_secrets(url)])

    @asynccontextmanager
    async def _turn(self, place: str) -> AsyncIterator[None]:
        line, clock = self._lines[place], self._clock
        async with line.turn:
            await clock.wait(asyncio.Event(), line.free_at)
            line.free_at = max(line.free_at, clock.now() - (_BURST - 1) * _PACE) + _PACE
            try:
                yield
            except RemoteError as error:
                if error.retry_after:
                    line.free_at = clock.now() + error.retry_after
                raise

    async def _post(self, bot: Bot, channel: str, firing: Firing, is_interactive: bool) -> Receipt:
        threads, link = self._control.slack_threads, self._settings.public_url
        topic = firing.thread or firing.grounds.follows or firing.dispatch_id
        if thread := await asyncio.to_thread(threads.get, topic, channel):
            with suppress(ThreadIsGone):
                reply = message(firing, link, in_thread=True)
                await bot.post(thread.channel_id, thread.ts, reply)
                return Receipt(200, f"posted in the thread {thread.ts}")
        is_kept = firing.notice != TEST_KIND
        incident = firing.incident if is_interactive and is_kept else None
        status = await asyncio.to_thread(self._status, incident) if incident else None
        first = message(firing, link, in_thread=False, status=status)
        thread = await bot.post(channel, None, first)
        if is_kept:
            head = Head(thread, firing.dispatch_id, incident, status.digest if status else None)
            await asyncio.to_thread(threads.put, topic, channel, head)
        return Receipt(200, f"started the thread {thread.ts}")

    def _status(self, incident: str) -> Status | None:
        try:
            found = statuses(self._control, self._catalog(), [incident], self._clock.now(), True)
        except (Unavailable, msgspec.ValidationError):
            return None  # the wake goes out without it, and the updater adds it or shows the fault
        return found.get(incident)
