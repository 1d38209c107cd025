"""The one source of time, injected so that tests of windows and back-off never sleep."""

import asyncio
import contextlib
import time

from wakeline.model.durations import SECOND, Micros

# The loop's timers ignore suspend and clock changes, so a long wait looks at the time again.
_LONGEST_NAP_SECONDS = 30
STEP = 30 * SECOND  # a smaller change of the clock is waited out


class Clock:
    def now(self) -> Micros:
        return time.time_ns() // 1000

    def offset(self) -> Micros:
        """From a clock that is never set. It changes when this one steps, or the machine sleeps."""
        return self.now() - time.monotonic_ns() // 1000

    async def wait(self, nudge: asyncio.Event, until: Micros | None = None) -> None:
        """Return once `nudge` is set or the time `until` has come, and clear `nudge`.

        A clock that is set back ends the wait too, or every poll and chore would pause that long.
        """
        began = self.now()
        while not nudge.is_set() and (until is None or began <= self.now() < until):
            nap = None if until is None else (until - self.now()) / SECOND
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(nap and min(nap, _LONGEST_NAP_SECONDS)):
                    await nudge.wait()
        nudge.clear()
