"""How long a briefing may still take."""

import math
import threading
import time

from wakeline.model.errors import QueryTooCostly

_GRACE = 2  # seconds


class Deadline:
    """In real time, not the injected clock's: it bounds work, and no result depends on it."""

    def __init__(self, seconds: float, called_off: threading.Event) -> None:
        self._called_off = called_off
        self._end = time.monotonic() + seconds

    def extended(self) -> "Deadline":
        """A little more time, in which to finish with what has been found."""
        return Deadline(max(_GRACE, self._end - time.monotonic()), self._called_off)

    def left(self) -> float:
        """Seconds for the next query; whole ones, as each new limit costs the store a statement."""
        seconds = self._end - time.monotonic()
        if seconds <= 0 or self._called_off.is_set():
            raise QueryTooCostly("it ran out of time")
        return math.ceil(seconds)
