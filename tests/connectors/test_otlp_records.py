"""Spans and logs as events, from either encoding."""

import base64
import json
import re

import pytest
from google.protobuf.json_format import MessageToJson, ParseDict
from msgspec.structs import replace
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.support.clock import START
from tests.support.otlp import Reader, export, metric, nanos, pairs, span
from wakeline.model.errors import Invalid, TooLarge

IDS = {"traceId": "ab" * 16, "spanId": "cd" * 8}
EVERY_VALUE = {
    "empty": "",
    "zero": 0,
    "no": False,
    "big": 2**63 - 1,
    "ratio": 0.5,
    "nan": {"doubleValue": "NaN"},
    "none": {},
    "bytes": {"bytesValue": "AAE="},
    "list": {"arrayValue": {"values": [{"intValue": "1"}, {"stringValue": "a"}]}},
    "map": {"kvlistValue": {"values": pairs({"in.side": True})}},
}
PLAIN_VALUES = EVERY_VALUE | {
    "nan": "NaN",
    "none": None,
    "bytes": "AAE=",
    "list": [1, "a"],
    "map": {"in.side": True},
}
FAILED = span(
    parentSpanId="EF" * 8,
    kind=2,
    flags=256,
    traceState="a=b",
    droppedAttributesCount=3,
    attributes=pairs(EVERY_VALUE),
    events=[{"name": "exception", "attributes": pairs({"exception.type": "PoolTimeout"})}],
    links=[IDS],
    status={"code": 2},
)
SAMPLES = {
    "traces": (TracesData, FAILED),
    "logs": (LogsData, {"body": EVERY_VALUE["map"], "severityNumber": 13, **IDS}),
    "metrics": (
        MetricsData,
        metric("wait", "histogram", 60, count=2, sum=0.0, exemplars=[{"asInt": 0, **IDS}]),
    ),
}


def as_message(signal):
    kind, item = SAMPLES[signal]
    text = re.sub(
        r'(?<=Id": ")\w+',
        lambda match: base64.b64encode(bytes.fromhex(match[0])).decode(),
        json.dumps(export(signal, item)),
    )
    return ParseDict(json.loads(text), kind(), ignore_unknown_fields=True)


def test_a_span_names_its_call_and_keeps_all_that_was_sent():
    resource = {"service.version": "7", "deployment.environment": "prod", "host.name": "web-1"}
    [record] = Reader().items("traces", FAILED, **resource)
    assert (record.key, record.event_type) == ("cart", "span")
    assert (record.text, record.numbers) == ("GET /cart (12.0ms) ERROR", {"duration_ms": 12})
    assert record.event_time == START - 1_000_000
    assert record.labels == {
        "service": "cart",
        "version": "7",
        "env": "prod",
        "host": "web-1",
        "trace_id": "ab" * 16,
        "span_id": "cd" * 8,
        "parent_span_id": "ef" * 8,
        "operation": "GET /cart",
        "status": "error",
        "error": "PoolTimeout",
    }
    assert json.loads(record.item.raw) == FAILED | {
        "resourceAttributes": {"service.name": "cart", **resource},
        "parentSpanId": "ef" * 8,
        "attributes": PLAIN_VALUES,
        "events": [{"name": "exception", "attributes": {"exception.type": "PoolTimeout"}}],
    }


def content(records):
    """Without the identity of the export, which is that of its bytes."""
    return [replace(one, identity=None) if one.identifies_request else one for one in records]


@pytest.mark.parametrize("signal", SAMPLES)
def test_protobuf_and_both_spellings_of_json_give_the_same_records(signal):
    expected = content(Reader().items(signal, SAMPLES[signal][1]))
    message = as_message(signal)
    assert (
        content(Reader().body(signal, message.SerializeToString(), "application/x-protobuf"))
        == expected
    )
    assert content(Reader().body(signal, MessageToJson(message).encode())) == expected


def test_json_as_senders_really_write_it_gives_the_same_record():
    [clean] = Reader().items("traces", span("a \ufffd", 0, 1))
    loose = span("a \ud83d", 0, 1, attributes=None, status=None, added={"in": "a later version"})
    loose |= {"startTimeUnixNano": float(nanos(0)), "endTimeUnixNano": int(nanos(1))}
    body = json.dumps(export("traces", loose), indent=1).replace("\n", "\r\n").encode("utf-8-sig")
    assert content(Reader().body("traces", body)) == content([clean])


def test_a_span_without_ids_or_an_end_is_still_stored():
    [record] = Reader().items("traces", {"name": "work", "startTimeUnixNano": nanos(0)})
    assert (record.text, record.numbers, record.labels["status"]) == ("work", None, "ok")


@pytest.mark.parametrize(
    ("fields", "event_type", "level"),
    [
        ({"severityNumber": 17, "severityText": "SEVERE"}, "SEVERE", "error"),
        ({"severityNumber": 16}, "log", "warn"),
        ({"severityNumber": 1}, "log", "debug"),
        ({"severityNumber": 24}, "log", "fatal"),
        ({"severityText": "Warning"}, "Warning", "warn"),
        ({}, "log", None),
    ],
)
def test_a_log_has_a_level_from_its_number_or_its_text(fields, event_type, level):
    [record] = Reader().items("logs", {"body": {"stringValue": "pool exhausted"}, **fields})
    assert (record.event_type, record.labels.get("level")) == (event_type, level)
    assert record.text == record.item.value["text"] == "pool exhausted"


def test_a_log_may_have_a_map_for_a_body_and_only_an_observed_time():
    entry = {"body": EVERY_VALUE["map"], "observedTimeUnixNano": nanos(0), "traceId": "0" * 32}
    [record] = Reader().items("logs", entry)
    assert (record.text, record.item.value["body"]) == ('{"in.side":true}', {"in.side": True})
    assert (record.event_time, record.labels) == (START, {"service": "cart"})


def test_a_time_in_milliseconds_is_reported_and_not_taken_for_1970():
    reader = Reader()
    [record] = reader.items("logs", {"timeUnixNano": START // 1000})
    assert (record.event_time, list(reader.problems)) == (None, ["unreadable_time"])


def nested(levels):
    return {"arrayValue": {"values": [nested(levels - 1)]}} if levels else {}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "Expected `object`"),
        (export("logs", {"timeUnixNano": "noon"}), "logRecords[0].timeUnixNano"),
        (export("logs", {"timeUnixNano": 10**30}), "logRecords[0].timeUnixNano"),
        (export("traces", span()), "expected 'resourceLogs' at this path"),
        ({"resource_logs": [{}]}, "found 'resource_logs'"),
        (export("logs", {"body": nested(40)}), "nested more than"),
    ],
)
def test_a_body_that_cannot_be_read_is_refused_with_its_cause(body, cause):
    with pytest.raises(Invalid, match=re.escape(cause)):
        Reader().body("logs", (body if isinstance(body, str) else json.dumps(body)).encode())


def test_a_large_resource_repeated_for_many_items_is_refused(monkeypatch):
    monkeypatch.setattr("wakeline.connectors.otlp.export._MOST_BYTES", 10**6)
    with pytest.raises(TooLarge, match="smaller batches"):
        Reader().items("logs", *[{}] * 100, notes="x" * 20_000)


def test_protobuf_with_too_many_values_is_refused_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr("wakeline.connectors.otlp.export.MAX_VALUES", 100)

    def read(spans):
        body = TracesData(resource_spans=[{"scope_spans": [{"spans": spans}]}]).SerializeToString()
        return Reader().body("traces", body, "application/x-protobuf")

    assert len(read([{"name": "x" * 1000}] * 90)) == 90
    with pytest.raises(TooLarge, match="over 100 values"):
        read([{}] * 200)
