"""How many spans a second `wakeline up` stores from OTLP over HTTP.

Run it with `python benchmarks/otlp.py`. The sender shares the machine, and its bodies are made
beforehand. Every span that was acknowledged must be in the store.
"""

import json
import random
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from rig import report, running

SECONDS = 8
CONNECTIONS = 16
BATCH = 512  # the SDKs' default
BODIES = 120  # more spans than a compressed block holds, so that repeats save no disk
SERVICES = 20


def _pairs(attributes):
    kinds = {str: "string_value", int: "int_value"}
    return [{"key": key, "value": {kinds[type(one)]: one}} for key, one in attributes.items()]


def _span(rng, now):
    """An HTTP server span with eight attributes. One in fifty failed."""
    route, failed = rng.choice(["/orders/{id}", "/carts/{id}", "/users/{id}"]), rng.random() < 0.02
    start = now - rng.randrange(5 * 10**9)
    attributes = {
        "http.request.method": "GET",
        "http.route": route,
        "url.path": route.replace("{id}", str(rng.randrange(10**6))),
        "url.scheme": "https",
        "http.response.status_code": 500 if failed else 200,
        "server.address": "shop.example.com",
        "client.address": f"10.0.{rng.randrange(16)}.{rng.randrange(256)}",
        "tenant_id": f"tenant-{rng.randrange(500)}",
    }
    return {
        "trace_id": rng.randbytes(16),
        "span_id": rng.randbytes(8),
        "parent_span_id": rng.randbytes(8),
        "name": f"GET {route}",
        "kind": 2,
        "start_time_unix_nano": start,
        "end_time_unix_nano": start + int(rng.expovariate(1 / 4e7)),
        "attributes": _pairs(attributes),
        "status": {"code": 2, "message": "no connection after 30 s"} if failed else {},
    }


def _export(rng):
    resource = {
        "service.name": f"service-{rng.randrange(SERVICES)}",
        "service.version": "4e9b1c7",
        "deployment.environment.name": "prod",
        "host.name": f"web-{rng.randrange(12)}",
        "telemetry.sdk.language": "python",
        "telemetry.sdk.name": "opentelemetry",
        "telemetry.sdk.version": "1.46.2",
    }
    now = time.time_ns()
    batch = {"scope": {"name": "shop.http"}, "spans": [_span(rng, now) for _ in range(BATCH)]}
    return {
        "resource_spans": [{"resource": {"attributes": _pairs(resource)}, "scope_spans": [batch]}]
    }


def _in_otlp_json(value):
    if isinstance(value, dict):
        camel = {key: re.sub(r"_(.)", lambda match: match[1].upper(), key) for key in value}
        return {camel[key]: _in_otlp_json(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_in_otlp_json(one) for one in value]
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, int) and value > 100 else value


def _post(connection, path, body, content_type="application/json"):
    connection.request("POST", path, body, {"Content-Type": content_type})
    reply = connection.getresponse()
    content = reply.read()
    assert reply.status < 300, content


def _flood(bodies, content_type):
    with tempfile.TemporaryDirectory() as data_dir:
        with (
            running(data_dir) as server,
            closing(HTTPConnection("127.0.0.1", server.port)) as control,
            ThreadPoolExecutor(CONNECTIONS) as senders,
        ):
            server.call("/api/sources", {"name": "alerts", "connector": "webhook"})
            _post(control, "/v1/traces", bodies[0], content_type)  # loads the connector
            cpu, began = server.cpu_seconds(), time.monotonic()

            def send(first):
                sent = 0
                with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
                    while time.monotonic() < began + SECONDS:
                        number = first + sent * CONNECTIONS
                        # A release of its own, as an export that comes again is stored once.
                        body = bodies[number % BODIES].replace(b"4e9b1c7", b"%07x" % number)
                        _post(connection, "/v1/traces", body, content_type)
                        sent += 1
                return sent * BATCH

            sending, waits = senders.map(send, range(CONNECTIONS)), []
            while (asked := time.monotonic()) < began + SECONDS:
                _post(control, "/ingest/alerts", '{"alert": "down"}')
                waits.append(time.monotonic() - asked)
                time.sleep(0.2)
            spans = sum(sending)
            seconds, cpu = time.monotonic() - began, server.cpu_seconds() - cpu
            memory = server.process.memory_info().rss
            stored = server.stored("otlp")
            assert stored == spans + BATCH, f"{stored} of {spans + BATCH} spans were stored"
        disk = sum(file.stat().st_size for file in Path(data_dir).rglob("*"))
    return {
        "spans/s": spans / seconds,
        "CPU µs a span": cpu / spans * 1e6,
        "bytes a span on disk": disk / stored,
        "MB of memory": memory / 1e6,
        "ms for an alert meanwhile": statistics.median(waits) * 1000,
    }


def measure() -> dict[str, float]:
    rng = random.Random(1)
    exports = [_export(rng) for _ in range(BODIES)]
    encodings = {
        "protobuf": ("x-protobuf", lambda export: TracesData(**export).SerializeToString()),
        "JSON": ("json", lambda export: json.dumps(_in_otlp_json(export)).encode()),
    }
    return {
        f"OTLP {name}, {figure}": value
        for name, (subtype, encode) in encodings.items()
        for figure, value in _flood([*map(encode, exports)], f"application/{subtype}").items()
    }


if __name__ == "__main__":
    report(measure())
