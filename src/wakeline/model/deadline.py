"""How long some queries may still take."""

import math
import threading
import time

from wakeline.model.errors import QueryTooCostly


class Deadline:
    """In real time, not the injected clock's: it bounds work, and no result depends on it."""

    def __init__(self, seconds: float, called_off: threading.Event | None = None) -> None:
        self._called_off = called_off or threading.Event()
        self._end = time.monotonic() + seconds

    def at_least(self, seconds: float) -> "Deadline":
        return Deadline(max(seconds, self._end - time.monotonic()), self._called_off)

    def left(self) -> float:
        """Seconds for the next query; whole ones, as each new limit costs the store a statement."""
        seconds = self._end - time.monotonic()
        if seconds <= 0 or self._called_off.is_set():
            raise QueryTooCostly("it ran out of time")
        return math.ceil(seconds)
