"""What a tracker has to look at again, and when."""

import heapq
from collections.abc import Iterator
from typing import Literal

from wakeline.model.durations import Micros

Kind = Literal["alert", "entity", "episode", "silences"]  # at the same time, in this order


class Agenda:
    """Keeps only the earliest time for each thing, so a look must plan the next one."""

    def __init__(self) -> None:
        self._heap: list[tuple[Micros, Kind, str]] = []
        self._earliest: dict[tuple[Kind, str], Micros] = {}

    @property
    def next_time(self) -> Micros | None:
        return self._heap[0][0] if self._heap else None

    def time_of(self, kind: Kind, key: str) -> Micros | None:
        return self._earliest.get((kind, key))

    def add(self, at: Micros, kind: Kind, key: str) -> None:
        if at < self._earliest.get((kind, key), at + 1):
            self._earliest[kind, key] = at
            heapq.heappush(self._heap, (at, kind, key))

    def due(self, by: Micros) -> Iterator[tuple[Micros, Kind, str]]:
        """In order, also those that are added meanwhile."""
        while self._heap and self._heap[0][0] <= by:
            at, kind, key = heapq.heappop(self._heap)
            if self._earliest.get((kind, key)) == at:
                del self._earliest[kind, key]
                yield at, kind, key
