"""How ingest, wakes and reads change with the events stored, the triggers and the entities.

    python benchmarks/growth.py [MILLIONS_STORED,TRIGGERS,ENTITIES ...]

The stored events are the last ten days'. All triggers watch the one source that is flooded.
"""

import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import msgspec
import rig

from wakeline.model.durations import DAY, HOUR, SECOND
from wakeline.model.events import Event
from wakeline.store.data_dir import DataDir
from wakeline.store.events.store import EventStore

CASES = ("1,1,50", "1,100,100000", "10,100,100000")
RECENT_BATCHES = 100
STEP = 20_000
_FAILED = {"field": "code", "op": "eq", "value": "503"}
_CONDITIONS = (
    ([_FAILED], {"aggregate": "count", "predicate": "> 50", "window": "5m"}),
    ([], {"aggregate": "p99", "field": "took_ms", "predicate": "> 2000", "window": "5m"}),
    ([], {"aggregate": "avg", "field": "took_ms", "predicate": "> 1500", "window": "1m"}),
    (
        [],
        {
            "aggregate": "ratio",
            "of": [_FAILED],
            "predicate": "> 20%",
            "window": "5m",
            "min_count": 100,
        },
    ),
)


def other_triggers(count):
    """Four kinds of condition for each region."""
    for number in range(count):
        filters, condition = _CONDITIONS[number % len(_CONDITIONS)]
        region = {"field": "region", "op": "eq", "value": f"region-{number // len(_CONDITIONS)}"}
        yield {
            "name": f"watch-{number}",
            "sources": ["logs"],
            "filters": [region, *filters],
            "condition": condition,
        }


def _as_stored(log):
    text = rig.LOGS["config"]["text_template"].format(**log)
    labels = {name: str(log[name]) for name in ("service", "region", "code")}
    payload = msgspec.json.encode(log).decode()
    numbers = {"took_ms": log["took_ms"]}
    return Event("logs", None, "log", log["service"], text, labels, numbers, payload)


def fill(data_dir, events, entities):
    draw, newest = random.Random(4), round(time.time() * SECOND) - 2 * HOUR
    steps = [[_as_stored(rig.request_log(draw, entities)) for _ in range(STEP)] for _ in range(10)]
    with closing(EventStore(DataDir(Path(data_dir)).events)) as store:
        for done in range(0, events, STEP):
            arrival = newest - 10 * DAY * (events - done) // events
            store.log.append(steps[done // STEP % len(steps)], done + 1, arrival)


def _measure(events, triggers, entities):
    with tempfile.TemporaryDirectory() as data_dir, rig.elsewhere() as sender:
        with rig.running(data_dir) as server:
            server.call("/api/sources", rig.LOGS)
        fill(data_dir, events, entities)
        with rig.running(data_dir) as server:
            for trigger in (rig.STALLED, *other_triggers(triggers - 1)):
                server.call("/api/triggers", trigger)
            subscriber, ports, bodies = rig.Subscriber(server), [server.port], rig.batches(entities)
            for body in bodies[:RECENT_BATCHES]:
                server.http.post("/ingest/logs", content=body).raise_for_status()
            read = rig.read_milliseconds(server)
            steady = sender.submit(rig.send, ports, bodies, 1, 30, per_second=1000 / rig.BATCH)
            wakes = subscriber.latencies(server, 30, per_second=1)
            sent = RECENT_BATCHES + steady.result()[0]
            batches, seconds = sender.submit(rig.send, ports, bodies, 4, 15).result()
            assert server.stored() == events + (sent + batches) * rig.BATCH + len(wakes)
            flooded = time.monotonic()
            while not all(one["health"]["caught_up"] for one in server.call("/api/triggers")):
                time.sleep(0.1)
            return {
                "events/s in batches": batches * rig.BATCH / seconds,
                "s until all is judged after that": time.monotonic() - flooded,
                "wake p50 at 1,000 events/s, ms": rig.percentile(wakes, 0.5),
                "recent read, ms": read,
                "peak memory, MB": server.peak_megabytes,
            }


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        millions, triggers, entities = map(int, case.split(","))
        print(f"{millions} million stored, {triggers} triggers, {entities:,} entities")
        rig.report(_measure(millions * 10**6, triggers, entities))
