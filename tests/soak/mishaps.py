"""What is done to the server and to Postgres, at seeded moments."""

import asyncio
import os
import resource
import time
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from tests.soak import outages
from tests.support.mock_http import HANG, MockServer
from tests.support.server import eventually

_SLACK_CHANNELS = 20
# Under the load's windows and lateness, so that its ledger holds whatever is polled meanwhile.
_CLOCK_STEP_SECONDS = 600
_PROGRESS_SAVED_SECONDS = 6


class Victim:
    """A server process that is killed and started again."""

    def __init__(self, process, token):
        self.process, self.done = process, Counter()
        self._token, self._is_up, self._start_took = token, False, 0
        self._is_held = False
        self.slack = MockServer(HANG)
        self._clock_offset = process.home / "clock_offset"
        self._clock_offset.write_bytes(bytes(8))
        process.http.headers["Authorization"] = f"Bearer {token}"

    def urls(self):
        return [self.process.url] if self._is_up and not self._is_held else []

    def memory(self):
        return psutil.Process(self.process.process.pid).memory_info().rss

    async def start(self):
        began = time.monotonic()
        await self.process.start(
            WAKELINE_AUTH_TOKEN=self._token,
            WAKELINE_SLACK_BOT_TOKEN="xoxb-0000-made-up-for-tests",
            WAKELINE_SLACK_API_URL=self.slack.url,
            PYTHONPATH=str(Path(__file__).with_name("site")),
            SOAK_CLOCK_OFFSET=str(self._clock_offset),
        )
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

    async def lose_tail(self, load):
        """Only events that the ledger does not know of, but which a trigger has passed."""
        process = self.process
        store, log = (process.data_dir / f"events.duckdb{end}" for end in ("", ".wal"))
        async with self._senders_held(load):
            await self._to_polled_sources("pause")
            is_in_log = False
            while not is_in_log:  # a checkpoint may move the tail out of it
                stored_at, size = store.stat().st_mtime_ns, log.exists() and log.stat().st_size
                await self._send_harmless_alerts(load, 2000)
                await asyncio.sleep(_PROGRESS_SAVED_SECONDS)
                self._kill()
                if is_in_log := store.stat().st_mtime_ns == stored_at:
                    os.truncate(log, size)
                await self.start()
            assert "has lost events" in (await process.get("/health"))["detail"]
            await self._to_polled_sources("resume")
        self.done["lost tails"] += 1

    async def step_clock(self, load):
        """The server's own clock, forward and back, with events that arrive in between."""
        async with self._senders_held(load):
            await eventually(self._has_judged_outages, seconds=180)
            await self.process.get("/api/incidents")  # waits for the alerts to be grouped
            self._set_clock(_CLOCK_STEP_SECONDS)
            await self._send_harmless_alerts(load, 1)
            await self._to_polled_sources("poll")
            await asyncio.sleep(2)
            self._set_clock(0)
        self.done["clock steps"] += 1

    @asynccontextmanager
    async def hanging_slack(self):
        """Channels whose every call hangs, beside the subscribers of the ledger."""
        urls = [f"slack://channel/C{number:04}" for number in range(_SLACK_CHANNELS)]
        made = [
            await self.process.post("/subscribe", {"trigger": "third_alert", "url": url})
            for url in urls
        ]
        yield
        await eventually(lambda: self.slack.requests, seconds=120)
        for one in made:
            await self.process.post("/unsubscribe", {"subscription_id": one["subscription_id"]})
        self.done["hanging Slack calls"] += len(self.slack.requests)

    @asynccontextmanager
    async def _senders_held(self, load):
        self._is_held = True
        await eventually(lambda: not load.in_flight, seconds=120)
        yield
        self._is_held = False

    async def _has_judged_outages(self):
        """Polls go on, so on a slow machine the other triggers may never rest."""
        names = {one["name"] for one in outages.catalog()[1]}
        triggers = await self.process.get("/api/triggers")
        return all(one["health"]["caught_up"] for one in triggers if one["name"] in names)

    async def _send_harmless_alerts(self, load, count):
        names = [f"harmless-{self.done['kills']}-{count}-{number}" for number in range(count)]
        load.ledger.offered["alerts"].update(names)
        await self.process.send([{"id": name, "service": name} for name in names], "alerts")

    async def _to_polled_sources(self, action):
        for source in ("tickets", "orders"):
            await self.process.post(f"/api/sources/{source}/{action}")

    def _set_clock(self, seconds_ahead):
        with self._clock_offset.open("r+b") as file:
            file.write((seconds_ahead * 10**9).to_bytes(8))

    async def _until_ready_is(self, status):
        async with asyncio.timeout(60):
            while (await self.process.http.get("/health/ready")).status_code != status:
                await asyncio.sleep(0.2)

    def _kill(self):
        self._is_up = False
        assert self.process.process.poll() is None, "the server ended by itself"
        self.process.kill()
        self.done["kills"] += 1


async def inflict(victim, load, postgres, dice, seconds, kills):
    """A slow machine makes this take longer; nothing is left out."""

    async def restart_postgres():
        await asyncio.to_thread(postgres.restart)
        victim.done["Postgres restarts"] += 1

    mishaps = [lambda: victim.kill(dice)] * (kills - 1)
    mishaps += [
        lambda: victim.fill_disk(dice, then_kill=False),
        lambda: victim.fill_disk(dice, then_kill=True),
        lambda: victim.lose_tail(load),
        lambda: victim.step_clock(load),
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
