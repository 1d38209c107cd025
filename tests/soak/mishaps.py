"""What is done to the server and to Postgres, at seeded moments."""

import asyncio
import os
import resource
import time
from collections import Counter

import psutil


class Victim:
    """A server process that is killed and started again."""

    def __init__(self, process, token):
        self.process, self.done = process, Counter()
        self._token, self._is_up, self._start_took = token, False, 0
        process.http.headers["Authorization"] = f"Bearer {token}"

    def urls(self):
        return [self.process.url] if self._is_up else []

    def memory(self):
        return psutil.Process(self.process.process.pid).memory_info().rss

    async def start(self):
        began = time.monotonic()
        await self.process.start(WAKELINE_AUTH_TOKEN=self._token)
        self._is_up, self._start_took = True, time.monotonic() - began

    async def kill(self, dice):
        """At times also once more, while it recovers from that."""
        self._kill()
        again, share = dice.random() < 0.25, dice.uniform(0.5, 1)
        if again:
            starting = asyncio.create_task(self.start())
            await asyncio.wait([starting], timeout=share * self._start_took)
            if not starting.cancel():
                starting.result()
            self._kill()
        await self.start()

    async def fill_disk(self, dice, *, then_kill):
        """First a write is cut short, and then none succeeds."""
        pid = self.process.process.pid
        usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        sizes = [
            entry.stat().st_size
            for entry in os.scandir(self.process.data_dir)
            if entry.name.endswith(".wal")
        ]
        for limit in (sum(sizes) + dice.randrange(20_000), 0):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, usual[1]))
            await asyncio.sleep(1)
        await self._until_ready_is(503)
        self.done["full disks"] += 1
        if then_kill:
            await self.kill(dice)
        else:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
            await self._until_ready_is(200)

    async def _until_ready_is(self, status):
        async with asyncio.timeout(60):
            while (await self.process.http.get("/health/ready")).status_code != status:
                await asyncio.sleep(0.2)

    def _kill(self):
        self._is_up = False
        assert self.process.process.poll() is None, "the server ended by itself"
        self.process.kill()
        self.done["kills"] += 1


async def inflict(victim, postgres, dice, seconds, kills):
    """A slow machine makes this take longer; nothing is left out."""

    async def restart_postgres():
        await asyncio.to_thread(postgres.restart)
        victim.done["Postgres restarts"] += 1

    mishaps = [lambda: victim.kill(dice)] * (kills - 1)
    mishaps += [
        lambda: victim.fill_disk(dice, then_kill=False),
        lambda: victim.fill_disk(dice, then_kill=True),
        restart_postgres,
    ]
    dice.shuffle(mishaps)
    began = time.monotonic()
    for moment, mishap in zip(
        sorted(dice.uniform(0, seconds) for _ in mishaps), mishaps, strict=True
    ):
        await asyncio.sleep(max(dice.uniform(0.2, 1), began + moment - time.monotonic()))
        await mishap()
    await asyncio.sleep(began + seconds - time.monotonic())
