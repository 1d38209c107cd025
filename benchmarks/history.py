"""What a long history and many triggers cost: the first wake after a start, and whole searches.

    python benchmarks/history.py [DATA_DIR]

The events and triggers are those of `growth.py`. A DATA_DIR is filled once, and kept for next time.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import growth
import rig

EVENTS, TRIGGERS, ENTITIES = 10_000_000, 1000, 100_000
RECENT_BATCHES = 100
IN_PAYLOADS = {"window": "30d", "selector": {"customer": "customer-7"}}
READS = {
    "a search of all payloads": ("/api/search", IN_PAYLOADS),
    "a search of all text": ("/api/search", {"window": "30d", "text": "stock/1234"}),
    "/api/entities": ("/api/entities", None),
}


def prepare(data_dir):
    if not Path(data_dir, "events.duckdb").exists():
        with rig.running(data_dir) as server:
            server.call("/api/sources", rig.LOGS)
        growth.fill(data_dir, EVENTS, ENTITIES)
    with rig.running(data_dir) as server:
        if not server.call("/api/triggers"):
            triggers = [*growth.other_triggers(TRIGGERS - 1), rig.STALLED]
            catalog = json.dumps({"triggers": triggers})
            server.call("/api/catalog/import", {"yaml": catalog, "mode": "merge"})
        for body in rig.batches(ENTITIES, RECENT_BATCHES):
            server.http.post("/ingest/logs", content=body).raise_for_status()
        subscriber = rig.Subscriber(server)
        catch_up(server)
    return subscriber


def catch_up(server):
    while not all(one["health"]["caught_up"] for one in server.call("/api/triggers")):
        time.sleep(2)


def measure(data_dir):
    subscriber, [batch] = prepare(data_dir), rig.batches(ENTITIES, 1)
    with rig.running(data_dir) as server:
        used = server.cpu_seconds()
        server.http.post("/ingest/logs", content=batch).raise_for_status()
        [first] = subscriber.latencies(server, 1, 1)
        figures = {
            "start, s": server.start_seconds,
            "first wake after that, s": first / 1000,
            "first wake after that, CPU s": server.cpu_seconds() - used,
        }
        catch_up(server)
        for name, request in READS.items():
            began, used = time.monotonic(), server.cpu_seconds()
            server.call(*request)
            figures[f"{name}, s"] = time.monotonic() - began
            figures[f"{name}, CPU s"] = server.cpu_seconds() - used
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        rig.report(measure(sys.argv[1] if sys.argv[1:] else temporary))
