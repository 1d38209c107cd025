"""The queue of requests from Slack.

Slack wants each envelope acknowledged within three seconds, and does not send it again after that.
So a request is stored first, then acknowledged, and only then acted on.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.errors import RemoteError, Unavailable
from wakeline.model.retries import back_off
from wakeline.model.slack_requests import SlackRequest
from wakeline.operations.context import Dependencies
from wakeline.runtime.workers import cancel_and_wait
from wakeline.slack_app.handler import Handler
from wakeline.slack_app.payloads import request_in

_ARRIVED = "request from Slack"
_PEOPLE_AT_ONCE = 20
_LOOK_AT_RUNS = 2 * SECOND
_LOOK_EVERY = 30 * SECOND  # for a hint from another node that was lost


@dataclass
class _Wait:
    until: Micros = 0
    failures: int = 0
    error: str | None = None


class Inbox:
    def __init__(self, deps: Dependencies, report: Callable[[str | None], None]) -> None:
        """`report` is given what keeps a request waiting, or None once nothing does."""
        self._deps = deps
        self._report = report
        self._handler = Handler(deps)
        self._nudge = asyncio.Event()
        self._waits: dict[str, _Wait] = {}  # by request
        deps.peers.listeners[_ARRIVED] = lambda _: self._nudge.set()

    async def receive(self, payload: dict[str, Any]) -> None:
        if request := request_in(payload, self._deps.clock.now()):
            await asyncio.to_thread(self._deps.control.slack_requests.add, request)
            self._deps.peers.tell(_ARRIVED)

    async def run(self) -> None:
        """Each person's requests are acted on in order, and none waits for another person's."""
        clock = self._deps.clock
        working: dict[str, asyncio.Task[None]] = {}  # by person
        try:
            while True:
                for user in [user for user, task in working.items() if task.done()]:
                    working.pop(user).result()
                pending = await asyncio.to_thread(self._deps.control.slack_requests.pending)
                self._waits = {one.id: self._waits.get(one.id, _Wait()) for one in pending}
                waits, now = self._waits.values(), clock.now()
                self._report(next((one.error for one in waits if one.error), None))
                held = set(working)
                for request in pending:
                    is_due = self._waits[request.id].until <= now
                    if is_due and request.user not in held and len(working) < _PEOPLE_AT_ONCE:
                        task = working[request.user] = asyncio.create_task(self._work(request))
                        task.add_done_callback(lambda _: self._nudge.set())
                    if is_due or not (request.answer or request.run_id):
                        held.add(request.user)
                dues = [one.until for one in waits if one.until > now]
                await clock.wait(self._nudge, min(dues, default=now + _LOOK_EVERY))
        finally:
            await cancel_and_wait(*working.values())

    async def _work(self, request: SlackRequest) -> None:
        wait, clock = self._waits.get(request.id, _Wait()), self._deps.clock
        try:
            await self._handler.advance(request)
        except (RemoteError, Unavailable) as error:
            wait.failures, wait.error = wait.failures + 1, str(error)
            asked = error.retry_after if isinstance(error, RemoteError) else None
            wait.until = clock.now() + max(back_off(wait.failures, SECOND, MINUTE), asked or 0)
        else:
            wait.until, wait.failures, wait.error = clock.now() + _LOOK_AT_RUNS, 0, None
