"""Background work: long-lived tasks that follow the catalog, and threads for blocking calls."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from wakeline.model.clock import Clock
from wakeline.model.durations import SECOND
from wakeline.model.errors import WakelineError

P = ParamSpec("P")
T = TypeVar("T")
Job = Callable[[], Awaitable[None]]

log = logging.getLogger(__name__)
_RESTART_AFTER = 2 * SECOND


class Workers:
    """One task for each name. A task that fails is shown in `failures`, and started again."""

    def __init__(self, role: str, clock: Clock) -> None:
        self.role = role
        self.failures: dict[str, str] = {}
        self._clock = clock
        self._running: dict[str, tuple[object, asyncio.Task[None]]] = {}

    async def keep(self, wanted: Mapping[str, tuple[object, Job]]) -> None:
        """Run exactly these jobs. One whose version changed ends before its successor starts."""
        outdated = [
            name
            for name, (version, _) in self._running.items()
            if name not in wanted or wanted[name][0] != version
        ]
        ending = [self._running.pop(name)[1] for name in outdated]
        for task in ending:
            task.cancel()
        await asyncio.gather(*ending, return_exceptions=True)
        for name in outdated:
            self.recovered(name)
        for name, (version, job) in wanted.items():
            if name not in self._running:
                self._running[name] = version, asyncio.create_task(self._persist(name, job))

    def recovered(self, name: str) -> None:
        self.failures.pop(name, None)

    async def stop(self) -> None:
        await self.keep({})

    async def _persist(self, name: str, job: Job) -> None:
        while True:
            try:
                return await job()
            except Exception as error:
                expected = isinstance(error, WakelineError)
                reason = str(error) if expected else f"internal error: {type(error).__name__}"
                if self.failures.get(name) != reason:
                    log.error("%s %s failed: %s", self.role, name, reason, exc_info=not expected)
                self.failures[name] = reason
            await self._clock.wait(asyncio.Event(), self._clock.now() + _RESTART_AFTER)


class Threads:
    """Threads kept for one kind of blocking call, so that no other kind can use them up."""

    def __init__(self, name: str, count: int) -> None:
        self._executor = ThreadPoolExecutor(count, thread_name_prefix=name)

    async def run(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._executor, partial(call, *args, **kwargs))

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


async def to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """Finish `work` even if the caller is cancelled, and only then let the cancellation through."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
