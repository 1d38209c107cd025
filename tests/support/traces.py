"""A simulated system that exports spans, and the triggers that a user writes on the first day."""

import random
from collections import defaultdict
from itertools import count

from tests.support.server import SERVICE, eventually
from wakeline.model.durations import MILLISECOND, SECOND

BUY = ("web", "checkout", "payments")
FIND = ("web", "search")
_SPANS = [{"field": "event_type", "op": "eq", "value": "span"}]
FAILING = {
    "aggregate": "ratio",
    "of": [{"field": "status", "op": "eq", "value": "error"}],
    "predicate": "> 5%",
    "window": "1m",
    "min_count": 5,
}
SLOW = {"aggregate": "p95", "field": "duration_ms", "predicate": "> 800", "window": "1m"}
ALERTING = {"aggregate": "max", "field": "firing", "predicate": "> 0", "window": "1m"}


def _attributes(**values):
    return [
        {"key": name.replace("_", "."), "value": {"stringValue": value}}
        for name, value in values.items()
    ]


class Shop:
    """Each service has a server span, and a client span for the next one on the path.

    A name with a dot is a dependency that sends nothing. A fault is an error's text, or
    milliseconds of delay, or `down`.
    """

    def __init__(self, server, *paths):
        self.server, self.paths = server, paths or (BUY, FIND)
        self._random, self._alerts = random.Random(1), count()

    async def set_up(self, *, triggers=True, **subscription):
        server = self.server
        await server.source("otlp", "otlp")
        await server.source("alerts", "alertmanager")
        await server.source(
            "deploys", "webhook", labels=[SERVICE], text_template="deployed {service} {version}"
        )
        await self.send(600, every=10)
        if triggers:
            await self.watch("errors", FAILING)
            await self.watch("latency", SLOW)
        await server.trigger("alerts", ["alerts"], ALERTING)
        self.agent = await server.subscriber(trigger=None, **subscription)
        return self

    async def watch(self, name, condition, *filters, **options):
        await self.server.trigger(name, ["otlp"], condition, filters=[*_SPANS, *filters], **options)

    async def run(self, seconds, *, every=2, **faults):
        """Lets that time pass, and then exports its requests."""
        await self.server.after(seconds * SECOND)
        await self.send(seconds, every=every, faults=faults)

    async def send(self, seconds, *, every=2, faults=None, env="prod"):
        await self.export(self.spans(seconds, every=every, faults=faults), env)

    def spans(self, seconds, *, every=2, faults=None):
        """By service. In the names of `faults`, `_` stands for a dot."""
        faults = {name.replace("_", "."): fault for name, fault in (faults or {}).items()}
        spans = defaultdict(list)
        for age in range(seconds, 0, -every):
            for path in self.paths:
                trace = f"{self._random.getrandbits(128):032x}"
                began = self.server.clock.now() - age * SECOND
                self._serve(spans, path, faults, trace, "", began, f"/{path[-1]}")
        return spans

    async def export(self, spans, env="prod"):
        resources = [
            {
                "resource": {
                    "attributes": _attributes(service_name=name, deployment_environment=env)
                },
                "scopeSpans": [{"spans": own}],
            }
            for name, own in spans.items()
        ]
        await self.server.post("/v1/traces", {"resourceSpans": resources})
        await self.server.judged()

    async def alert(self, name, *, status="firing", summary="", **labels):
        alert = {
            "status": status,
            "labels": {"alertname": name, **labels},
            "annotations": {"summary": summary},
            "fingerprint": f"{name}{sorted(labels.items())}",
        }
        await self.server.send({"alerts": [alert]}, "alerts")
        await self.server.judged()

    async def wakes(self):
        """The bodies of all the wakes by incident that have been decided."""
        decided = [one for one in await self.server.firings() if one["per"] == "incident"]

        def all_in():
            bodies = {one.json["dispatch_id"]: one.json for one in self.agent.requests}
            ids = [one["dispatch_id"] for one in decided]
            return set(ids) <= bodies.keys() and [[bodies[one] for one in ids]]

        return (await eventually(all_in))[0]

    async def incidents(self, state="open"):
        """Oldest first, and of equals by origin."""
        await self.server.judged()
        listed = await self.server.get(f"/api/incidents?state={state}")
        return sorted(listed, key=lambda one: (one["opened_at"], one["origin"] or ""))

    async def origins(self):
        return [one["origin"] for one in await self.incidents()]

    async def reviewed(self, *origins):
        """Lets the open incidents be looked at again, after which these are their origins."""
        await self.server.after("16s")

        async def are_those():
            return sorted(await self.origins()) == sorted(origins)

        await eventually(are_those)

    def _serve(self, spans, path, faults, trace, parent, began, route):
        """Returns how long it took, and whether it failed."""
        (name, *rest), fault = path, faults.get(path[0])
        span = self._span(spans, name, trace, parent, began, f"POST {route}", kind=2)
        took, error = self._random.uniform(10, 20), None
        if isinstance(fault, str):
            error = fault
        elif rest:
            call = self._span(spans, name, trace, span["spanId"], began + MILLISECOND, "POST", 3)
            call["attributes"] = _attributes(server_address=rest[0], server_port="8080")
            waited, call_error = self._call(spans, rest, faults, trace, call, began, route)
            self._end(call, waited, call_error)
            took, error = took + waited, None if call_error is None else ""
        took += fault if isinstance(fault, int) else 0
        self._end(span, took, error)
        return took, error is not None

    def _call(self, spans, path, faults, trace, call, began, route):
        fault = faults.get(path[0])
        if fault == "down":
            return 1, "ConnectionError: connection refused"
        if "." in path[0]:
            return 5 + (fault if isinstance(fault, int) else 0), fault if isinstance(
                fault, str
            ) else None
        later = began + 2 * MILLISECOND
        took, has_failed = self._serve(spans, path, faults, trace, call["spanId"], later, route)
        return took + 2, "" if has_failed else None

    def _span(self, spans, service, trace, parent, began, name, kind):
        span = {"traceId": trace, "spanId": f"{self._random.getrandbits(64):016x}", "kind": kind}
        span |= {"parentSpanId": parent, "name": name, "startTimeUnixNano": began * 1000}
        spans[service].append(span)
        return span

    def _end(self, span, took, error):
        span["endTimeUnixNano"] = span["startTimeUnixNano"] + round(took * 1e6)
        if error is not None:
            span["status"] = {"code": 2, "message": error}
