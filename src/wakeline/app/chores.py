"""What the server does by the clock. A chore that fails shows in health, and is tried again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.errors import Unavailable
from wakeline.model.workers import Job
from wakeline.operations.context import Parts
from wakeline.upkeep.history import prune_history


@asynccontextmanager
async def running_chores(parts: Parts) -> AsyncIterator[None]:
    flushes = {"source health": parts.health.flush, "key use": parts.keyring.flush}
    chores: dict[str, tuple[Micros, Job]] = {
        **{name: (5 * SECOND, flush) for name, flush in flushes.items()},
        "storage": (5 * SECOND, partial(_look_at_storage, parts)),
        "retention": (MINUTE, parts.expiry.expire),
        "history": (10 * MINUTE, partial(_prune, parts)),
    }
    await parts.chores.keep(
        {name: (name, partial(_repeat, parts, name, *chore)) for name, chore in chores.items()}
    )
    try:
        yield
    finally:
        await parts.chores.stop()
        for flush in flushes.values():
            with suppress(Unavailable):  # a full disk must not spoil the stop
                await flush()


async def _repeat(parts: Parts, name: str, every: Micros, chore: Job) -> None:
    pause = min(every, 5 * SECOND)  # soon after a start or a failure
    while True:
        await parts.clock.wait(asyncio.Event(), parts.clock.now() + pause)
        await chore()
        parts.chores.recovered(name)
        pause = every


async def _look_at_storage(parts: Parts) -> None:
    await parts.storage.measure()
    if parts.writer.failure:
        # A load balancer sends nothing to a server that is not ready, so nothing else would tell.
        with suppress(Unavailable):
            await parts.writer.write([])


async def _prune(parts: Parts) -> None:
    await prune_history(parts.control.history, parts.evaluator, parts.settings, parts.writer.now())
