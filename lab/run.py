"""One run: a calm, each fault with its recovery, and a calm again."""

import asyncio
import time
from contextlib import asynccontextmanager
from datetime import datetime
from typing import NamedTuple

from lab.faults import FAULTS, Fault
from lab.recording import Period, Recording, Wake
from lab.score import paired, rank
from lab.system import running_shop
from tests.support.mock_http import MockServer


class Pace(NamedTuple):
    """In seconds."""

    first_calm: int
    recovery: int
    last_calm: int


# A recovery outlasts the triggers' window, so that each fault's alerts clear before the next.
FULL = Pace(first_calm=180, recovery=75, last_calm=45)
SHORT = Pace(first_calm=60, recovery=30, last_calm=0)


@asynccontextmanager
async def _nothing(shop):
    yield []


@asynccontextmanager
async def _harmless_changes(shop):
    await shop.set_flag("web", "holiday-banner", True)
    await shop.deploy("inventory", "2.3.1", "Update dependencies")
    yield []


async def run(home, names, pace):
    steps = [
        ("calm", Fault(_nothing, seconds=pace.first_calm // 2), 0),
        ("calm", Fault(_harmless_changes, seconds=pace.first_calm // 2), 0),
        *((name, FAULTS[name], pace.recovery) for name in names),
    ]
    if pace.last_calm:
        steps.append(("calm", Fault(_nothing, seconds=pace.last_calm), 0))
    recording = Recording()

    def receive(request):
        # Delivery is at least once.
        if all(wake.body["dispatch_id"] != request.json["dispatch_id"] for wake in recording.wakes):
            recording.wakes.append(Wake(time.time(), request.json))
        return {}

    with MockServer(receive) as agent:
        began = time.time()
        async with running_shop(home, agent.url) as shop:
            print(f"Wakeline is at {shop.wakeline.url}", flush=True)
            for name, fault, recovery in steps:
                print(f"{time.strftime('%X')} {name}", flush=True)
                period = await _play(shop, name, fault, recovery, began)
                recording.periods.append(period)
                await _give_feedback(shop, period, recording.wakes_in(period))
                recording.save(home)
                began = period.ended
    return recording


async def _play(shop, name, fault, recovery, began):
    async with fault.inject(shop) as causes:
        broken = time.time()
        await asyncio.sleep(fault.seconds)
    repaired = time.time()
    await asyncio.sleep(recovery)
    ended = time.time()
    firings = [
        f"{firing['trigger']} {firing['key']}"
        for firing in reversed(await shop.wakeline.get("/api/activity/dispatches?limit=500"))
        if firing.get("per") != "incident"
        and began <= datetime.fromisoformat(firing["fired_at"]).timestamp() < ended
    ]
    return Period(name, began, broken, repaired, ended, causes, firings, fault.fix, fault.repeats)


async def _give_feedback(shop, period, wakes):
    for cause, wake in paired(period.causes, wakes):
        if wake:
            place, suspects = rank(cause, wake), wake.body["briefing"]["suspects"]
            said = {"suspect": suspects[place - 1]["entity"]} if place else {"cause": cause.name}
            path = f"/api/incidents/{wake.body['incident_id']}/feedback"
            await shop.wakeline.post(path, said | {"fix": period.fix})
