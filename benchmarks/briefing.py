"""How long a briefing takes, and how much memory, for windows of 10,000 and 1,000,000 events.

    python benchmarks/briefing.py

The events are request logs of 50 services, with as many again in the window before. One tenant's
requests to one service turn slow after a deploy, so every step of the search has work to do.

Then the CPU that one firing and ten at once take, with half an hour of the spans of 200 services at
three rates, and at one of them with 900 log lines a second and 3,000 series of metrics. One fails
in one zone, just after a new version. Each is measured as a running server has it, with rollups
of all but the last 15 seconds, and one firing also as just after a start.
"""

import json
import random
import resource
import statistics
import string
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import product
from multiprocessing import get_context
from pathlib import Path

from wakeline.briefing.compose import Briefer
from wakeline.briefing.request import BriefingRequest, Cause
from wakeline.briefing.roller import Roller
from wakeline.connectors.base import ConnectorConfig
from wakeline.connectors.otlp.connector import Otlp
from wakeline.model.durations import MINUTE, SECOND
from wakeline.model.events import Event
from wakeline.model.labels import Label
from wakeline.model.selection import Selection, SourceView
from wakeline.model.triggers import TriggerSpec
from wakeline.services.tracing import Tracer
from wakeline.store.events.store import EventStore

NOW, WINDOW, BATCH = 1_800_000_000 * SECOND, 15 * MINUTE, 20_000
TELEMETRY = ((100, False), (1000, False), (3000, False), (1000, True))  # spans/s, and whether mixed
LINES_A_SECOND, METRICS = 900, 15
SERVICES = ["front", *(f"middle-{n}" for n in range(19)), *(f"leaf-{n}" for n in range(180))]
SERVICE = Label(name="service", field="service", primary=True)
SOURCES = (
    SourceView(
        "requests",
        (
            SERVICE,
            Label(name="status", field="status"),
            Label(name="tenant", field="tenant"),
            Label(name="duration_ms", field="duration_ms", type="number"),
        ),
    ),
    SourceView("deploys", (SERVICE,)),
)
TRIGGER = TriggerSpec(
    name="slow",
    sources=["requests"],
    condition={"aggregate": "max", "field": "duration_ms", "predicate": "> 1000", "window": "1m"},
)


def request_log(draw: random.Random, moment: int) -> Event:
    labels = {
        "service": f"service-{draw.randrange(50)}",
        "status": draw.choice(["200"] * 8 + ["404", "500"]),
        "tenant": f"tenant-{draw.randrange(500)}",
    }
    took = draw.lognormvariate(3.5, 0.4)
    if labels["service"] == "service-7" and moment > NOW - 3 * MINUTE and draw.random() < 0.7:
        labels["tenant"], took = "acme", took * 100
    numbers = {"duration_ms": round(took, 1)}
    path = f"/v1/{draw.choice(['orders', 'carts', 'users'])}/{draw.randrange(10**6)}"
    text = f"GET {path} {labels['status']} in {took:.1f} ms"
    payload = json.dumps({**labels, **numbers, "path": path})
    return Event("requests", moment, "log", labels["service"], text, labels, numbers, payload)


def fill(path: Path, in_window: int) -> None:
    draw, total = random.Random(1), 2 * in_window
    with closing(EventStore(path)) as store:
        for start in range(0, total, BATCH):
            numbers = range(start, min(total, start + BATCH))
            moments = (NOW - (total - number - 1) * WINDOW // in_window for number in numbers)
            store.log.append([request_log(draw, moment) for moment in moments], start + 1, NOW)
        labels = {"service": "service-7"}
        deploy = Event("deploys", NOW - 4 * MINUTE, "deploy", "service-7", "v2", labels, {}, "{}")
        store.log.append([deploy], total + 1, NOW)


def brief(path: Path) -> tuple[float, float]:
    """The median of five briefings in seconds, and the whole process's peak memory in MB."""
    took = []
    with closing(EventStore(path)) as store:
        cause = Cause(TRIGGER, "service-7", 3000, NOW)
        upto = store.log.last_position()
        request = BriefingRequest(SOURCES, {"key_value": cause.key}, NOW, WINDOW, upto, cause=cause)
        list(Roller(store, Tracer(store)).steps(SOURCES, upto - upto // 120, NOW))
        for _ in range(5):
            began = time.perf_counter()
            [briefing] = Briefer(store).compose([request])
            took.append(time.perf_counter() - began)
            if "\n1. service-7" not in briefing.text or "tenant=acme is on" not in briefing.text:
                raise AssertionError(f"the briefing missed the cause:\n{briefing.text}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return statistics.median(took), peak / (2**20 if sys.platform == "darwin" else 2**10)


def resource_of(service: str, moment: int) -> dict[str, str]:
    is_new = service == "leaf-117" and moment > NOW - 5 * MINUTE
    return {"service": service, "version": "2.0" if is_new else "1.9"}


def log_line(draw: random.Random, moment: int) -> Event:
    service, level = draw.choice(SERVICES), "info"
    text = f"{draw.choice(['cache miss for', 'served', 'queued'])} item {draw.randrange(10**6)}"
    if service == "leaf-117" and moment > NOW - 260 * SECOND and draw.random() < 0.3:
        level, text = "error", "KeyError: 'EUR'"
    labels = resource_of(service, moment) | {"level": level}
    return Event("otlp", moment, level.upper(), service, text, labels, {}, json.dumps(labels))


def point(draw: random.Random, moment: int, service: str, metric: str) -> Event:
    labels, value = resource_of(service, moment) | {"metric": metric}, draw.gauss(40, 4)
    text = f"{metric}={value}"
    return Event("otlp", moment, metric, service, text, labels, {"value": value}, "{}")


def trace(draw: random.Random, moment: int) -> list[Event]:
    leaf, zone = draw.randrange(180), draw.choice(["a", "b", "c"])
    is_bad = leaf == 117 and zone == "b" and moment > NOW - 260 * SECOND
    took = (5 + leaf % 30) * draw.lognormvariate(0, 0.3) * (8 if is_bad else 1)
    status = "error" if is_bad or draw.random() < 0.002 else "ok"
    ids, spans = {"trace_id": f"{draw.getrandbits(128):032x}"}, []
    text = f"GET ({took:.1f}ms)" + " ERROR" * (status == "error")
    for service in ("front", f"middle-{leaf % 19}", f"leaf-{leaf}"):
        ids["span_id"] = f"{draw.getrandbits(64):016x}"
        labels = {
            **resource_of(service, moment),
            "operation": "GET",
            "status": status,
            **ids,
        }
        payload = json.dumps({**labels, "attributes": {"zone": zone}})
        spans.append(
            Event("otlp", moment, "span", service, text, labels, {"duration_ms": took}, payload)
        )
        ids["parent_span_id"] = ids["span_id"]
    return spans


def fill_with_telemetry(path: Path, rate: int, is_mixed: bool) -> None:
    draw, position = random.Random(1), 1
    metrics = [f"pool.{letter}.size" for letter in string.ascii_lowercase[:METRICS]]
    with closing(EventStore(path)) as store:
        for start in range(NOW - 2 * WINDOW, NOW, 15 * SECOND):
            moments = range(start, start + 15 * SECOND, 3 * SECOND // rate)
            spans = (span for moment in moments for span in trace(draw, moment))
            events = sorted(spans, key=lambda span: span.key)
            if is_mixed:
                moments = range(start, start + 15 * SECOND, SECOND // LINES_A_SECOND)
                events += (log_line(draw, moment) for moment in moments)
                events += (point(draw, start, *series) for series in product(SERVICES, metrics))
            store.log.append(events, position, NOW)
            position += len(events)


def brief_at_once(path: Path) -> dict[str, float]:
    """Seconds of CPU."""
    with closing(EventStore(path)) as store, ThreadPoolExecutor(3) as threads:
        sources = (Otlp("otlp", ConnectorConfig()).view(), *SOURCES)
        cause, upto = Cause(TRIGGER, "front", 3000, NOW), store.log.last_position()
        request = BriefingRequest(sources, {"key_value": "front"}, NOW, WINDOW, upto, cause=cause)

        def prepared() -> Tracer:
            tracer = Tracer(store)
            tracer.prepare(Selection(sources[:1], end=NOW, upto=upto), lambda: 60)
            return tracer

        def fire(triggers: int, tracer: Tracer) -> float:
            batches = [[replace(request, at=NOW + 1000 * number)] for number in range(triggers)]
            store.release_memory()
            began = time.process_time()
            for [briefing] in threads.map(Briefer(store, tracer=tracer).compose, batches):
                if not briefing.headline.endswith(" for zone=b after deploy 2.0"):
                    raise AssertionError(f"the briefing missed the cause:\n{briefing.text}")
            return time.process_time() - began

        figures = {"one, after a start": fire(1, Tracer(store))}
        began = time.process_time()
        list(Roller(store, Tracer(store)).steps(sources, upto - upto // 120, NOW))
        store.rollups.prune()
        figures["rolling up"] = time.process_time() - began
        return figures | {"one": fire(1, prepared()), "ten at once": fire(10, prepared())}


def measure() -> dict[str, float]:
    figures = {}
    # Each step gets a fresh process, so that filling the store does not count as memory.
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as directory, fresh:
        for events in (10_000, 1_000_000):
            path = Path(directory, f"{events}.duckdb")
            fresh.submit(fill, path, events).result()
            seconds, megabytes = fresh.submit(brief, path).result()
            figures[f"briefing of {events:,} events, ms"] = 1000 * seconds
            figures[f"briefing of {events:,} events, peak MB"] = megabytes
        for rate, is_mixed in TELEMETRY:
            case = f"{rate:,} spans/s" + ", logs and metrics" * is_mixed
            path = Path(directory, f"spans-{rate}-{is_mixed}.duckdb")
            fresh.submit(fill_with_telemetry, path, rate, is_mixed).result()
            for name, seconds in fresh.submit(brief_at_once, path).result().items():
                figures[f"{case}: {name}, CPU s"] = seconds
    return figures


if __name__ == "__main__":
    from rig import report  # only here, or its imports would count as a briefing's memory

    report(measure())
