"""Keeping one Socket Mode connection open."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

from wakeline.agent.loading import load
from wakeline.delivery.slack.bot import Bot
from wakeline.delivery.slack.setup import Setup
from wakeline.model.durations import MINUTE, SECOND
from wakeline.model.errors import RemoteError
from wakeline.model.retries import back_off
from wakeline.model.slack import NO_TOKEN
from wakeline.operations.context import Dependencies

log = logging.getLogger(__name__)

Receive = Callable[[dict[str, Any]], Awaitable[None]]
_STEADY_AFTER = 30 * SECOND


async def stay_connected(
    deps: Dependencies, setup: Setup, receive: Receive, report: Callable[[str | None], None]
) -> None:
    """`receive` is given each payload, and Slack is told that it arrived once that returns."""
    if not (setup.bot_token and setup.app_token):
        report(NO_TOKEN)
        await asyncio.Event().wait()
        return
    await load("wakeline.slack_app.socket")
    from wakeline.slack_app.socket import open_socket

    clock, app = deps.clock, Bot(deps.http, setup.api_url, setup.app_token)
    failures = 0
    async with AsyncExitStack() as open_one:
        while True:
            try:
                opening = open_socket(await app.socket_url(), deps.http.guard, receive)
                # Slack announces the end of a connection, which serves until the next one is open.
                async with AsyncExitStack() as new_one:
                    socket = await new_one.enter_async_context(opening)
                    await open_one.aclose()
                    open_one.push_async_exit(new_one.pop_all())
                report(None)
                began, reason = clock.now(), await socket.ended()
                failures = 1 if clock.now() - began >= _STEADY_AFTER else failures + 1
                if failures == 1:
                    continue  # Slack renews every connection after some hours
                error = RemoteError(reason)
            except RemoteError as refusal:
                failures, error = failures + 1, refusal
            log.warning("Slack is not connected: %s", error)
            report(str(error))
            wait = max(back_off(failures, SECOND, MINUTE), error.retry_after or 0)
            await clock.wait(asyncio.Event(), clock.now() + wait)
