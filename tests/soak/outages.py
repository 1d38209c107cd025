"""Outages that reach three triggers and three services, which all name one failing database."""

import asyncio
import time

_PATIENCE_SECONDS = 120  # then the outage goes on, and the ledger says what was missing
_SENDERS = {"pager": "cart", "monitor": "feed"}  # each source, and the service that it tells of
SERVICES = 3


def catalog():
    """The sources and the triggers. A trigger has the name of its source."""
    names = ("service", "alert_id", "status")
    labels = [{"name": name, "field": name, "primary": name == "service"} for name in names]
    config = {"labels": labels, "id_field": "id", "text_template": "{message}"}
    condition = {"aggregate": "count", "predicate": "> 0", "window": "2s"}
    options = {"condition": condition, "repeat": "never", "resolve_after": "1s"}
    sources = (*_SENDERS, "crashes")
    return (
        [{"name": name, "connector": "webhook", "config": config} for name in sources],
        [{"name": name, "sources": [name], **options} for name in sources],
    )


async def stage(ledger, send, incidents_of, name):
    """It lasts until the server has seen all of it, so that no downtime can make two of it."""
    database = f"pg-{name}"

    async def tell(source, service, status=None):
        key = f"{service}-{name}"
        event = {"id": f"{key} {status}", "service": key}
        event["message"] = f"could not connect to {database}:5432"
        await send(source, event | ({"alert_id": key, "status": status} if status else {}))
        ledger.due.add((source, key))

    async def until_it_has(services):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while sum(one["entities"] for one in await incidents_of(database)) < services:
            if time.monotonic() > deadline:
                return
            await asyncio.sleep(0.5)

    ledger.outages.add(database)
    await asyncio.gather(*(tell(*sender, "firing") for sender in _SENDERS.items()))
    await until_it_has(1)
    await tell("crashes", "news")
    await until_it_has(SERVICES)
    await asyncio.gather(*(tell(*sender, "resolved") for sender in _SENDERS.items()))
