"""How long a briefing may still take."""

import math
import time

from wakeline.model.errors import QueryTooCostly


class Deadline:
    """In real time, not the injected clock's: it bounds work, and no result depends on it."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        """Seconds for the next query; whole ones, as each new limit costs the store a statement."""
        seconds = self._end - time.monotonic()
        if seconds <= 0:
            raise QueryTooCostly("it ran out of time")
        return math.ceil(seconds)
