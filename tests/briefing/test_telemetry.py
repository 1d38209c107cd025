"""Briefings of a source that mixes spans, logs and metrics."""

import pytest

from tests.connectors.test_stack_traces import PYTHON
from tests.support.otlp import export, metric, nanos, pairs, span

SECONDS = range(-1190, 0, 20)
SINCE = -180


async def changes(server):
    briefing = (await server.read({"service": "web"}))["briefing"]
    return [change for suspect in briefing["suspects"] for change in suspect["changes"]]


async def test_a_series_is_told_by_its_attributes_and_outlives_a_new_version(server):
    for version, times in (("1", range(-1190, SINCE, 20)), ("2", range(SINCE, 0, 20))):
        points = [
            metric(
                "wait_ms",
                "histogram",
                at,
                at - 20,
                delta=True,
                attributes={"route": route},
                **point,
            )
            for at in times
            for route, mean in (("/a", 900), ("/b", 800), ("/pay", 20 if version == "1" else 400))
            for point in [{"count": 10 * int(version) ** 4, "sum": 10 * int(version) ** 4 * mean}]
        ]
        await server.post("/v1/metrics", export("metrics", *points, **{"service.version": version}))
    await server.post("/v1/logs", export("logs", {"body": {"stringValue": "the newest event"}}))
    [shift] = [change for change in await changes(server) if change["kind"] == "shift"]
    assert (shift["field"], shift["before"], shift["after"]) == ("wait_ms", 20, 400)
    assert "route=/pay" in str(shift)


@pytest.mark.parametrize("newest", ["logs", "metrics"])
async def test_calls_are_followed_whichever_signal_came_last(server, newest):
    for service, own, above, extra in (("web", "1", "", 0.03), ("ledger", "2", "1", 0)):
        spans = [
            span(start=at, end=at + extra + (0.5 if at > SINCE else 0.02), traceId=f"{-at:032x}")
            | {"spanId": own * 16, "parentSpanId": above * 16}
            for at in SECONDS
        ]
        await server.post("/v1/traces", export("traces", *spans, service=service))
    last = {"logs": {}, "metrics": metric("up", "gauge", 0, asInt=1)}[newest]
    await server.post(f"/v1/{newest}", export(newest, last, service="web"))
    text = (await server.read({"service": "web"}))["payload"]
    assert "\n1. ledger: " in text
    assert "probably an effect of ledger" in text


async def test_a_metrics_points_are_no_lines(server):
    points = [
        metric("wait", "histogram", at, at - 20, delta=True, count=int(at < SINCE), sum=5)
        for at in SECONDS
    ]
    await server.post("/v1/metrics", export("metrics", *points, service="web"))
    await server.post("/v1/logs", export("logs", {"severityText": "INFO"}, service="web"))
    assert await changes(server) == []


async def test_a_logged_exception_is_shown_with_its_frame(server):
    attributes = {
        "exception.type": "KeyError",
        "exception.message": "'EUR'",
        "exception.stacktrace": PYTHON,
    }
    lines = [{"timeUnixNano": nanos(at), "severityText": "INFO"} for at in SECONDS]
    lines.append(
        {"timeUnixNano": nanos(-5), "severityText": "ERROR", "attributes": pairs(attributes)}
    )
    await server.post("/v1/logs", export("logs", *lines, service="web"))
    [change] = await changes(server)
    assert change["exception"] == {
        "type": "KeyError",
        "message": "'EUR'",
        "frame": "fee_for (payments.py:11)",
    }
    assert (await server.read({"error": "KeyError: 'EUR'"}))["total"] == 1
