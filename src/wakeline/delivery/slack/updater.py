"""Keeping each thread's first message up to date.

It compares what a message last showed with the incident as it is stored, so no change has to
announce itself and none is lost in a restart. It shares no queue or rate limit with the wakes.
"""

import asyncio
import logging
from collections.abc import Callable
from itertools import count

from msgspec.structs import replace

from wakeline.catalog.catalog import Catalog
from wakeline.delivery.dispatch import read_dispatch
from wakeline.delivery.slack.blocks import Message
from wakeline.delivery.slack.bot import BadToken
from wakeline.delivery.slack.messages import message
from wakeline.delivery.slack.setup import setup_of
from wakeline.delivery.slack.status import Status, statuses
from wakeline.model.clock import Clock
from wakeline.model.durations import MILLISECOND, MINUTE, SECOND, Micros
from wakeline.model.errors import Damaged, RemoteError
from wakeline.model.retries import back_off
from wakeline.model.settings import Settings
from wakeline.net.client import Http
from wakeline.store.control.slack import Head, Thread
from wakeline.store.control.store import ControlStore

log = logging.getLogger(__name__)

_LOOK_EVERY = 5 * SECOND
_PACE = 1200 * MILLISECOND  # Slack allows a workspace 50 updates a minute


class Updater:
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
        self._nudge = asyncio.Event()
        self._pressed = ""
        self._turns = count(1)
        self._last_turns: dict[Thread, int] = {}  # so that no busy message keeps others waiting

    def hurry(self, ts: str) -> None:
        """Someone is looking at this message, so it comes next."""
        self._pressed = ts
        self._nudge.set()

    async def run(self, report: Callable[[str | None], None]) -> None:
        """`report` is given what fails, or None once nothing does."""
        failures = 0
        while True:
            try:
                was_due = await self._update_one()
            except RemoteError as error:
                failures += 1
                report(str(error))
                await self._pause(max(back_off(failures, _PACE, MINUTE), error.retry_after or 0))
                continue
            failures = 0
            report(None)
            if was_due:
                await self._pause(_PACE)
            else:
                await self._clock.wait(self._nudge, self._clock.now() + _LOOK_EVERY)

    async def _pause(self, duration: Micros) -> None:
        await self._clock.wait(asyncio.Event(), self._clock.now() + duration)

    async def _update_one(self) -> bool:
        setup = setup_of(self._settings, self._catalog())
        outdated = await asyncio.to_thread(self._outdated, setup.is_interactive)
        turns = {head.thread: self._last_turns.get(head.thread, 0) for head, _ in outdated}
        self._last_turns = turns
        if not outdated:
            return False
        head, status = min(
            outdated, key=lambda one: (one[0].thread.ts != self._pressed, turns[one[0].thread])
        )
        turns[head.thread], self._pressed = next(self._turns), ""
        try:
            if sent := await asyncio.to_thread(self._message, head, status):
                await setup.bot(self._http).update(head.thread, sent)
        except (RemoteError, Damaged) as error:
            if isinstance(error, RemoteError) and (error.transient or isinstance(error, BadToken)):
                raise
            # Such as a deleted message. It is tried again at the incident's next change.
            log.warning("the Slack message of %s cannot be updated: %s", status.incident, error)
        shown = head._replace(incident=status.incident, shown=status.digest)
        await asyncio.to_thread(self._control.slack_threads.note_shown, shown)
        return True

    def _outdated(self, has_buttons: bool) -> list[tuple[Head, Status]]:
        threads = self._control.slack_threads
        if not (watched := threads.watched()):
            return []
        ids = {head.incident or "" for head in watched}
        found = statuses(self._control, self._catalog(), ids, self._clock.now(), has_buttons)
        pairs = [(head, found[head.incident]) for head in watched if head.incident in found]
        outdated = []
        for head, status in pairs:
            if (head.incident, head.shown) != (status.incident, status.digest):
                outdated.append((head, status))
            elif status.is_over:
                threads.unwatch(head)
        return outdated

    def _message(self, head: Head, status: Status) -> Message | None:
        firing = self._control.firings.get(head.dispatch_id)
        if firing is None:
            return None  # it has just been pruned, with its thread
        # A merge moves a trigger's firing to the other incident, but leaves its dispatch as it was.
        began = self._control.incidents.get(read_dispatch(firing).incident_id or "")
        status = replace(status, is_merged=bool(began and began[0].merged_into))
        return message(firing, self._settings.public_url, in_thread=False, status=status)
