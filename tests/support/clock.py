import asyncio

from wakeline.model.clock import Clock
from wakeline.model.durations import parse_duration
from wakeline.model.times import parse_time

START = parse_time("2026-03-04T10:00:00Z")


class ManualClock(Clock):
    """Stands still until a test moves it."""

    def __init__(self, start=START):
        self._now = start
        self._sleepers = {}
        self._offset = 0

    def now(self):
        return self._now

    def offset(self):
        return self._offset

    def step(self, by):
        """Set the clock, with no time passing."""
        self._offset += by
        self.advance(by)
        for nudge, until in self._sleepers.items():
            if until is not None and by < 0:
                nudge.set()

    def advance(self, duration):
        self._now += parse_duration(duration) if isinstance(duration, str) else duration
        for nudge, until in self._sleepers.items():
            if until is not None and until <= self._now:
                nudge.set()

    async def wait(self, nudge: asyncio.Event, until=None):
        if until is None or until > self._now:
            self._sleepers[nudge] = until
            try:
                await nudge.wait()
            finally:
                del self._sleepers[nudge]
        nudge.clear()
