"""OTLP exports in JSON, and the records that they give."""

import json

from tests.support.clock import START
from wakeline.connectors.base import ConnectorConfig, Push
from wakeline.connectors.otlp.connector import Otlp
from wakeline.connectors.otlp.transport import SIGNAL_HEADER
from wakeline.model.problems import Problems

_LISTS = {
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "metrics": ("resourceMetrics", "scopeMetrics", "metrics"),
}


def nanos(seconds):
    """So long after the manual clock's start."""
    return str(START * 1000 + round(seconds * 10**9))


def pairs(attributes):
    kinds = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}
    return [
        {"key": key, "value": value if isinstance(value, dict) else {kinds[type(value)]: value}}
        for key, value in attributes.items()
    ]


def export(signal, *items, service="cart", **resource):
    resources, scopes, name = _LISTS[signal]
    attributes = pairs({"service.name": service, **resource})
    return {resources: [{"resource": {"attributes": attributes}, scopes: [{name: list(items)}]}]}


def span(name="GET /cart", start=-1, end=-0.988, **fields):
    ids = {"traceId": "ab" * 16, "spanId": "cd" * 8}
    times = {"startTimeUnixNano": nanos(start), "endTimeUnixNano": nanos(end)}
    return {"name": name, **ids, **times, **fields}


def metric(name, kind, at, start=0, *, delta=False, attributes=None, **point):
    point |= {"timeUnixNano": nanos(at), "startTimeUnixNano": nanos(start)}
    point["attributes"] = pairs(attributes or {})
    data = {"dataPoints": [point], "aggregationTemporality": 1 if delta else 2, "isMonotonic": True}
    return {"name": name, kind: data}


class Reader:
    """One source's connector."""

    def __init__(self):
        self.connector, self.problems = Otlp("otlp", ConnectorConfig()), Problems()

    def body(self, signal, body, content_type="application/json"):
        headers = {SIGNAL_HEADER: signal, "content-type": content_type}
        return self.connector.records(Push(body, body, headers), self.problems)

    def items(self, signal, *items, **resource):
        return self.body(signal, json.dumps(export(signal, *items, **resource)).encode())

    def numbers(self, *arguments, **point):
        [record] = self.items("metrics", metric(*arguments, **point))
        return record.numbers
