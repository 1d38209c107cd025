import asyncio
from itertools import chain, repeat

from wakeline.model.clock import Clock
from wakeline.model.durations import HOUR, MILLISECOND


async def test_a_wait_does_not_grow_when_the_clock_is_set_back(monkeypatch):
    clock, times = Clock(), chain(repeat(HOUR, 3), repeat(0))
    monkeypatch.setattr(clock, "now", lambda: next(times))
    nudge = asyncio.Event()
    assert await asyncio.wait_for(clock.wait(nudge, HOUR + MILLISECOND), 10) is None
