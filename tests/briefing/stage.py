"""Staging events in a real event store, and asking for their briefing."""

import json
import random
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from tests.support.otlp import Reader, export, pairs
from wakeline.briefing import roller
from wakeline.briefing.compose import Briefer
from wakeline.briefing.request import BriefingRequest, Cause
from wakeline.ingest.mapping import Mapper
from wakeline.model.durations import MINUTE, SECOND
from wakeline.model.events import Event
from wakeline.model.labels import Label
from wakeline.model.selection import Selection, SourceView
from wakeline.model.triggers import TriggerSpec
from wakeline.services.tracing import Tracer

NOW = 1_800_000_000 * SECOND
ALERT = {"aggregate": "max", "field": "value", "predicate": "> 0", "window": "1m"}
SERVICES = ["web", "cart", "ledger", "search", "mail"]


class Call(NamedTuple):
    service: str
    name: str
    took: float  # milliseconds
    calls: tuple = ()
    error: str | None = None
    attributes: dict | None = None
    kind: int = 2  # a server's span; 3 is a client's
    version: str = "1.0"


class Stage:
    """Times are in seconds from the firing. Text fields become labels, and numbers numbers."""

    def __init__(self, store):
        self.store = store
        self.roller = roller.Roller(store, Tracer(store))
        self.random = random.Random(7)
        self.labels = {}
        self.views = {}
        self.waiting = []
        self.stored = 0

    def add(self, source, time, key, text, *, type="event", by="service", raw=None, **fields):
        """Returns the event's id. `raw` goes only into the payload."""
        labels = {by: key} | {name: v for name, v in fields.items() if isinstance(v, str)}
        numbers = {name: v for name, v in fields.items() if name not in labels}
        declared = self.labels.setdefault(source, {})
        for name in (*labels, *numbers):
            if name not in declared:
                kind = "number" if name in numbers else "string"
                declared[name] = Label(name=name, field=name, type=kind, primary=name == by)
        payload = json.dumps(labels | numbers | (raw or {}))
        moment = NOW + round(time * SECOND)
        self.waiting.append(Event(source, moment, type, key, text, labels, numbers, payload))
        return f"e{self.stored + len(self.waiting)}"

    def spans(self, *spans):
        """Through the real connector, into the source `otlp`. See `Call`."""
        by_resource = defaultdict(list)
        for resource, span in spans:
            by_resource[resource].append(span)
        for (service, version), own in by_resource.items():
            self.otlp("traces", *own, service=service, **{"service.version": version})

    def otlp(self, signal, *items, **resource):
        reader = Reader()
        self.views["otlp"] = view = reader.connector.view()
        records = reader.body(signal, json.dumps(export(signal, *items, **resource)).encode())
        self.waiting += Mapper(view, 0).events(records, reader.problems, NOW)

    def request_trace(self, time, call, parent="", trace=None):
        """The spans of one request, for `spans`."""
        trace, own = trace or f"{self.random.getrandbits(128):032x}", self.random.getrandbits(64)
        start = (NOW + round(time * SECOND)) * 1000
        span = {
            "traceId": trace,
            "spanId": f"{own:016x}",
            "parentSpanId": parent,
            "name": call.name,
        }
        span |= {"startTimeUnixNano": start, "endTimeUnixNano": start + round(call.took * 1e6)}
        span |= {"kind": call.kind, "attributes": pairs(call.attributes or {})}
        if call.error is not None:
            span["status"] = {"code": 2, "message": call.error}
        below = (self.request_trace(time + 0.001, one, span["spanId"], trace) for one in call.calls)
        return [((call.service, call.version), span), *(one for some in below for one in some)]

    def alert(self, key="web", time=0, **fields):
        return self.add("alerts", time, key, "monitor triggered", value=1, **fields)

    def noise(self, lines=1500, services=SERVICES, start=-1800):
        for number in range(lines):
            path = self.random.choice(["orders", "users", "items"])
            text = f"GET /{path}/{self.random.randrange(10**6)} served"
            self.add("logs", start * (1 - number / lines), self.random.choice(services), text)

    def gauge(self, key, name, before, after=None, since=-180, jitter=0.05):
        """A sample every 30 seconds for half an hour."""
        for time in range(-1790, 0, 30):
            level = before if after is None or time < since else after
            self.add("metrics", time, key, "sample", **{name: self.around(level, jitter)})

    def around(self, level, jitter=0.05):
        return level * self.random.lognormvariate(0, jitter)

    def word(self):
        return "".join(self.random.choices("ghijklmnopqrstuvwxyz", k=8))

    def request(self, key="web", *, condition=ALERT, sources=("alerts",), late=0, **changes):
        trigger = TriggerSpec(
            name="paging", sources=sources, condition=condition, filters=changes.pop("filters", [])
        )
        observed = None if trigger.condition.every else 1
        cause = Cause(trigger, key, observed, NOW - late * SECOND)
        if "views" in changes:
            changes["sources"] = changes.pop("views")
        return replace(self.reading({"key_value": key}), cause=cause, **changes)

    def reading(self, selector, **changes):
        if self.waiting:
            self.store.log.append(self.waiting, self.stored + 1, NOW)
            self.stored += len(self.waiting)
            self.waiting = []
        views = tuple(SourceView(name, tuple(own.values())) for name, own in self.labels.items())
        views += tuple(self.views.values())
        return replace(BriefingRequest(views, selector, NOW, 15 * MINUTE, self.stored), **changes)

    def everything(self):
        return Selection(self.reading({}).sources)

    def roll_up(self, monkeypatch, least_gain=2, now=NOW):
        """Every source, as if it were busy. Returns the rollups by source."""
        limits = {"BUSY": 0, "LEAST_STEP": 1, "_SLOTS_A_STEP": 0, "_LEAST_GAIN": least_gain}
        for name, value in limits.items():
            monkeypatch.setattr(roller, name, value)
        list(self.roller.steps(self.everything().sources, self.stored, now))
        return self.store.rollups.current()

    def compose(self, request):
        [briefing] = Briefer(self.store).compose([request])
        return briefing

    def brief(self, key="web", **options):
        briefing = self.compose(self.request(key, **options))
        assert options.get("late") or briefing.data["notices"] == []
        return briefing

    def read(self, key="web", **changes):
        briefing = self.compose(self.reading({"key_value": key}, **changes))
        assert briefing.data["notices"] == []
        return briefing


def suspects(briefing):
    """Those that are more than weak leads, likeliest first."""
    return [one["entity"] for one in briefing.data["suspects"] if not one["weak"]]


def changes(briefing, kind=None):
    found = [change for one in briefing.data["suspects"] for change in one["changes"]]
    return [change for change in found if kind in (None, change["kind"])]


def section(briefing, title):
    return briefing.text.partition(f"\n## {title}")[2].partition("\n\n")[0]
