import asyncio
import threading
import time
from contextlib import closing

from tests.support.server import eventually
from wakeline.model.threads import SharedThreads


async def test_callers_that_were_slow_take_turns_and_no_other_waits_for_them():
    running, over = [], threading.Event()

    def hang(caller):
        return asyncio.create_task(
            threads.run(caller, lambda: (running.append(caller), over.wait()))
        )

    with closing(SharedThreads("test", places=1, patience=0.05)) as threads:
        for caller in "ab":
            await threads.run(caller, lambda: time.sleep(0.2))
        hanging = [hang("a"), hang("b"), hang("c"), hang("d")]
        try:
            await eventually(lambda: len(running) == 3)
            assert await threads.run("quick", lambda: 7) == 7
            assert sorted(running) == ["a", "c", "d"]
        finally:
            over.set()
        await asyncio.gather(*hanging)
        assert running[-1] == "b"
