"""What goes wrong. Each fault breaks the shop, yields its true causes, and then repairs it."""

import re
from collections.abc import Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from lab.recording import Cause


def _cause(shop, name, *evidence):
    return Cause(name, shop.keys_of(name), list(evidence))


@asynccontextmanager
async def _release(shop, name, version, summary, patch):
    before = shop.services[name].version
    await shop.deploy(name, version, summary, patch)
    yield
    await shop.deploy(name, before, "Roll back")


@asynccontextmanager
async def bad_deploy(shop, version="1.1.0", decoy=("search", "4.1.0", "Rank by popularity")):
    await shop.deploy(*decoy)
    async with _release(shop, "payments", version, "Update the fee schedule", "fees"):
        yield [_cause(shop, "payments", "KeyError", re.escape(version))]


@asynccontextmanager
async def lock(shop):
    with shop.postgres.connect() as migration:
        migration.execute("ALTER TABLE stock ADD COLUMN warehouse text")
        yield [_cause(shop, "postgres", r"\Ablocking statement.*ALTER TABLE stock")]
        migration.rollback()


@asynccontextmanager
async def heavy_customer(shop):
    export = shop.load.repeat(partial(shop.load.search, "corvid", limit=5000), per_second=1.5)
    yield [_cause(shop, "search", "corvid")]
    export.cancel()


@asynccontextmanager
async def killed(shop, name, evidence):
    shop.services[name].kill()
    yield [_cause(shop, name, evidence)]
    await shop.services[name].start()


@asynccontextmanager
async def flag(shop):
    await shop.set_flag("checkout", "split-shipments", True)
    yield [_cause(shop, "checkout", "split-shipments")]
    await shop.set_flag("checkout", "split-shipments", False)


@asynccontextmanager
async def leak(shop):
    async with _release(shop, "search", "4.2.0", "Show previews in results", "previews"):
        yield [_cause(shop, "search", "memory", re.escape("4.2.0"))]


@asynccontextmanager
async def two_at_once(shop):
    async with _release(shop, "checkout", "3.8.0", "Accept coupons", "coupons"):
        moved = shop.index.rename(shop.index.with_suffix(".old"))
        yield [
            _cause(shop, "checkout", "TypeError", re.escape("3.8.0")),
            _cause(shop, "search", "FileNotFoundError"),
        ]
        moved.rename(shop.index)


class Fault(NamedTuple):
    inject: Callable
    fix: str = ""  # what the responder reports afterwards
    seconds: int = 50
    repeats: str = ""  # the fault whose incident its briefing must name


_UNREACHABLE = "refused|ConnectionError"
FAULTS = {
    "bad_deploy": Fault(bad_deploy, "Rolled back, as the fee schedule lacks euros"),
    "lock": Fault(lock, "Cancelled the migration"),
    "heavy_customer": Fault(heavy_customer, "Stopped the customer's export"),
    "dead_third_party": Fault(
        partial(killed, name="gateway", evidence=_UNREACHABLE), "The gateway came back"
    ),
    "flag": Fault(flag, "Turned the flag off"),
    "leak": Fault(leak, "Rolled the previews back", seconds=90),
    "crash": Fault(
        partial(killed, name="inventory", evidence=f"{_UNREACHABLE}|TargetDown|silen"),
        "Restarted inventory",
    ),
    "two_at_once": Fault(two_at_once, "Rolled the coupons back, and restored the index"),
    "repeat": Fault(
        partial(bad_deploy, version="1.1.1", decoy=("web", "5.3.0", "New footer")),
        "Rolled back again",
        repeats="bad_deploy",
    ),
}
