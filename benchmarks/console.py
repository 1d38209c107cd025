"""How long the console's pages take with 1,000,000 events stored.

    python benchmarks/console.py

All the events are of the last minutes, so each is within every page's range of time: the worst
case, as older ones are not read. They are request logs of 50 services, and 200 more have fired.
"""

import itertools
import random
import tempfile
import time

from rig import (
    BATCH,
    LOGS,
    STALLED,
    Subscriber,
    batches,
    median_milliseconds,
    report,
    request_log,
    running,
)

EVENTS, FIRINGS = 1_000_000, 200
FAILED = [{"field": "code", "op": "eq", "value": "503"}]
CONDITIONS = {
    "p95": {"aggregate": "p95", "field": "took_ms", "predicate": "> 90000", "window": "5m"},
    "ratio": {"aggregate": "ratio", "of": FAILED, "predicate": "> 50%", "window": "5m"},
    "change": {"aggregate": "count", "change": True, "predicate": "> 500%", "window": "5m"},
    "absent": {"absent": "1h"},
}


def fill(server):
    """Gives the address of each page, by its name."""
    server.call("/api/sources", LOGS)
    for body in itertools.islice(itertools.cycle(batches()), EVENTS // BATCH):
        server.http.post("/ingest/logs", content=body).raise_for_status()
    server.call("/api/triggers", STALLED)
    subscriber, draw = Subscriber(server), random.Random(1)
    stalls = [{"service": f"stalling-{number}", "took_ms": 60000} for number in range(FIRINGS)]
    server.call("/ingest/logs", [request_log(draw, 1) | stall for stall in stalls])
    while len(subscriber.woken) < FIRINGS:
        time.sleep(0.1)
    for name, condition in CONDITIONS.items():
        server.call("/api/triggers", {"name": name, "sources": ["logs"], "condition": condition})
    [firing] = server.call("/api/activity/dispatches?limit=1")
    return {
        "Overview": "/",
        "Incidents": "/incidents",
        "an incident": f"/incidents/{firing['incident_id']}",
        "Firings": "/firings",
        "a firing": f"/firings/{firing['dispatch_id']}",
        "Explore": "/explore",
        "Explore, an entity": "/explore?entity=service-7",
        "Explore, a label": "/explore?label=code=503",
        "Explore, a text": "/explore?q=basket/77",
        "Explore, a chart": "/explore?chart=took_ms",
        "Explore, a briefing": "/explore?entity=service-7&view=briefing",
        "an event": "/events/e500000",
        "Sources": "/sources",
        "a source": "/sources/logs",
        "its Fields": "/sources/logs/fields",
        "Triggers": "/triggers",
        "a trigger on max": "/triggers/stalled",
        **{f"a trigger on {name}": f"/triggers/{name}" for name in CONDITIONS},
        "a trigger, with why": "/triggers/stalled?why=service-7",
        "Activity": "/projects/Default/activity",
        "Storage": "/settings/storage",
    }


def milliseconds(server, path):
    return median_milliseconds(5 * [lambda: server.http.get(path).raise_for_status()])


def measure():
    with tempfile.TemporaryDirectory() as directory, running(directory) as server:
        pages = fill(server)
        return {f"console: {name}, ms": milliseconds(server, path) for name, path in pages.items()}


if __name__ == "__main__":
    report(measure())
