"""The bound on request bodies held in memory, from their first byte until they are stored."""

import asyncio
from collections import defaultdict, deque

from wakeline.model.errors import Unavailable
from wakeline.model.settings import MIB

_SMALL = 64 * 1024  # most alerts are under this size, and some of their senders never retry
_LARGE_ALERT = 2 * MIB  # with a stack trace, a whole group of alerts, or a push's commits
# Of one source, this much is read and written at a time. It is all that another source waits for.
_AT_WORK = 2 * MIB


class Room:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._lanes: defaultdict[str, _Lane] = defaultdict(_Lane)

    def claim(self, source: str, *, is_bulk: bool, is_alerts: bool = False) -> "Claim":
        """`is_bulk` is for logs and traces, which can flood in requests of any size.

        `is_alerts` is for a source that is known to take alerts or changes.
        """
        largest_alert = 0 if is_bulk else _LARGE_ALERT if is_alerts else _SMALL
        return Claim(self, self._lanes[source], largest_alert)


class Claim:
    """One request's share, given back at the end of a `with`."""

    __slots__ = ("_lane", "_largest_alert", "_room", "size")

    def __init__(self, room: Room, lane: "_Lane", largest_alert: int) -> None:
        self._room = room
        self._lane = lane
        self._largest_alert = largest_alert
        self.size = 0

    def __enter__(self) -> "Claim":
        return self

    def __exit__(self, *_: object) -> None:
        self._room.used -= self.size
        self._lane.leave(self)

    @property
    def is_bulk(self) -> bool:
        return not self._largest_alert

    def grow(self, size: int) -> None:
        room = self._room
        # The last eighth is kept for what may be an alert.
        limit = room.capacity if self.size + size <= self._largest_alert else room.capacity * 7 // 8
        if room.used + size > limit and room.used > self.size:
            raise Unavailable("Wakeline is taking in all that it can; try again in a moment")
        room.used += size
        self.size += size

    async def turn(self) -> None:
        """Wait, as bytes, until the source's earlier requests are nearly stored."""
        if self.size > min(_SMALL, self._largest_alert):
            await self._lane.enter(self)


class _Lane:
    """One source's requests, in their order of arrival."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Claim, asyncio.Future[None]]] = deque()
        self._at_work: set[Claim] = set()
        self._bytes = 0

    async def enter(self, claim: Claim) -> None:
        admitted = asyncio.get_running_loop().create_future()
        self._waiting.append((claim, admitted))
        self._admit()
        await admitted

    def leave(self, claim: Claim) -> None:
        if claim in self._at_work:
            self._at_work.remove(claim)
            self._bytes -= claim.size
            self._admit()

    def _admit(self) -> None:
        # Two of any size, so that one is read while the other is written.
        while self._waiting and (self._bytes < _AT_WORK or len(self._at_work) < 2):
            claim, admitted = self._waiting.popleft()
            if not admitted.cancelled():
                self._at_work.add(claim)
                self._bytes += claim.size
                admitted.set_result(None)
