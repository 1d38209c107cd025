"""The one writer. It takes all that is waiting, commits it as one batch, then answers everyone."""

import asyncio
import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from wakeline.ingest.repeats import RecentIdentities
from wakeline.model.clock import Clock
from wakeline.model.durations import Micros
from wakeline.model.errors import QueryTooCostly, Unavailable, WakelineError
from wakeline.model.events import Event, Position
from wakeline.model.workers import Threads, to_the_end
from wakeline.store.events.log import Doomed, EventLog, SourceTotal

log = logging.getLogger(__name__)

_EVENTS_A_COMMIT = 10_000  # so that one flood does not keep a small request waiting
_OUT_OF_MEMORY_TRIES = 5


@dataclass(slots=True)
class _Request:
    events: list[Event]  # of one source
    skip_repeats: bool
    stored: asyncio.Future[int]


class Writer:
    def __init__(self, events: EventLog, clock: Clock, is_full: Callable[[], bool]) -> None:
        self._log = events
        self._clock = clock
        self._is_full = is_full
        self._thread = Threads("writer", 1)
        self._turn = asyncio.Lock()
        self._waiting: deque[_Request] = deque()
        self._nudge = asyncio.Event()
        self._stopping = False
        self._repeats = RecentIdentities(events)
        self._in_doubt = False
        self._is_committing = False
        self._next: Position = 1
        self._arrival: Micros = 0
        self.head: Position = 0  # every event up to here is stored and visible
        self.totals: defaultdict[str, SourceTotal] = defaultdict(SourceTotal)
        self.stored_since_start: Counter[str] = Counter()
        self.failure: str | None = None
        # Each is called with the sources of a commit.
        self.followers: list[Callable[[Collection[str]], None]] = []
        self._adopt(*self._survey())

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Writer"]:
        task = asyncio.create_task(self._run())
        try:
            yield self
        finally:
            self._stopping = True
            self._nudge.set()
            await task
            self._thread.close()

    def now(self) -> Micros:
        """The time, which here never goes back: windows and cooldowns rely on that."""
        return max(self._arrival, self._clock.now())

    def horizon(self) -> Micros:
        """Every event that arrived before this time is at or below `head`."""
        return self._arrival if self._is_committing else self.now()

    async def write(self, events: list[Event], *, skip_repeats: bool = False) -> int:
        """Returns how many were stored, once they and all earlier ones are on disk.

        After Unavailable they may or may not be stored.
        """
        if self._stopping:
            raise Unavailable("Wakeline is stopping; try again")
        request = _Request(events, skip_repeats, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        self._nudge.set()
        return await request.stored

    async def delete(self, doomed: Doomed, stretch: range) -> int:
        async def delete() -> int:
            async with self._turn:
                await self._resolve_doubt()
                self._in_doubt = True
                deleted = await self._thread.run(self._log.delete, doomed, stretch)
                self._in_doubt = False
                self.totals[doomed.source].events -= deleted
                return deleted

        return await to_the_end(delete())

    async def reclaim(self) -> None:
        async with self._turn:
            await self._thread.run(self._log.reclaim)

    async def forget(self, source: str) -> None:
        """Once its events are deleted, so that the same ids can be stored again."""
        async with self._turn:
            self._repeats.reload()
            if not self.totals[source].events:
                del self.totals[source]
                del self.stored_since_start[source]

    async def _run(self) -> None:
        while self._waiting or not self._stopping:
            if not self._waiting:
                await self._clock.wait(self._nudge)
                continue
            batch, size = [], 0
            while self._waiting and size < _EVENTS_A_COMMIT:
                batch.append(self._waiting.popleft())
                size += len(batch[-1].events)
            async with self._turn:
                outcomes = await self._commit(batch)
            for request, outcome in zip(batch, outcomes, strict=True):
                if request.stored.cancelled():
                    continue
                if isinstance(outcome, int):
                    request.stored.set_result(outcome)
                else:
                    request.stored.set_exception(Unavailable(outcome))

    async def _commit(self, batch: list[_Request]) -> Sequence[int | str]:
        """For each request, the number stored or the reason for the failure."""
        try:
            await self._resolve_doubt()
            self._arrival, self._is_committing = self.now(), True
            counts = await self._thread.run(self._append, batch)
        except Exception as error:
            expected = isinstance(error, WakelineError)
            reason = str(error) if expected else "the event store failed; see the server's log"
            if reason != self.failure:
                log.error("cannot store events: %s", reason, exc_info=not expected)
            self.failure, self._is_committing = reason, False
            return [reason] * len(batch)
        self.failure, self._is_committing = None, False
        position = self._next - 1 - sum(counts)
        touched = set()
        for request, count in zip(batch, counts, strict=True):
            if count:
                position += count
                source = request.events[0].source
                self.stored_since_start[source] += count
                total = self.totals[source]
                total.events += count
                total.last_position, total.last_arrival = position, self._arrival
                touched.add(source)
        self.head = position
        self._announce(touched)
        return counts

    async def _resolve_doubt(self) -> None:
        """A commit that raised may be durable all the same, so ask the store what it holds."""
        if self._in_doubt:
            self._repeats.reload()
            self._adopt(*await self._thread.run(self._survey))
            self._in_doubt = False
            self._announce(list(self.totals))

    def _append(self, batch: list[_Request]) -> list[int]:
        if self._is_full():
            raise Unavailable("the disk is nearly full, or the size limit is reached; free space")
        self._in_doubt = True
        parts = [
            self._repeats.unseen(request.events, self._arrival)
            if request.skip_repeats
            else request.events
            for request in batch
        ]
        if events := [event for part in parts for event in part]:
            first, self._next = self._next, self._next + len(events)
            self._append_despite_queries(events, first)
        self._in_doubt = False
        return [len(part) for part in parts]

    def _append_despite_queries(self, events: list[Event], first: Position) -> None:
        """A hungry query can take the memory that a commit needs, for a moment."""
        for tries_left in reversed(range(_OUT_OF_MEMORY_TRIES)):
            try:
                return self._log.append(events, first, self._arrival)
            except QueryTooCostly:
                if self._log.last_position() >= first:
                    break
                if not tries_left:
                    raise Unavailable("the event store is out of memory; try again") from None
                time.sleep(0.1)
        return None

    def _survey(self) -> tuple[Position, dict[str, SourceTotal]]:
        return self._log.last_position(), self._log.totals()

    def _adopt(self, last: Position, totals: dict[str, SourceTotal]) -> None:
        self.head = max(self.head, last)
        self._next = max(self._next, last + 1)
        self._arrival = max([self._arrival, *(t.last_arrival or 0 for t in totals.values())])
        self.totals = defaultdict(SourceTotal, totals)

    def _announce(self, sources: Collection[str]) -> None:
        for follower in self.followers:
            follower(sources)
