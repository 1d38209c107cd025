"""The prometheus and prometheus_alerts connectors, against a real Prometheus."""

import asyncio

import pytest

from tests.support.clock import START
from tests.support.mock_http import HANG, Reply
from tests.support.prometheus import Prometheus
from tests.support.server import eventually
from wakeline.model.times import parse_time

T0 = START // 10**6
DEPTH = 'queue_depth{job="pods",service="cart",queue="mail",instance="web-1"}'
SERIES = {
    DEPTH: {T0 + second: second for second in range(0, 3 * 3600, 10)},
    'queue_age{job="search"}': {T0: 0.00012345},
    'queue_ratio{job="search"}': {T0: "NaN"},
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Of a Prometheus that holds SERIES, at the times of the manual clock."""
    prometheus = Prometheus(tmp_path_factory.mktemp("prometheus"))
    prometheus.backfill(SERIES)
    try:
        yield asyncio.run(prometheus.start()).url
    finally:
        prometheus.stop()


async def polled(server, url, *queries, **config):
    await server.source("prom", "prometheus", url=url, queries=list(queries), **config)
    return await server.polled("prom", 1)


async def test_a_series_is_an_event_of_its_service(server, url):
    await polled(server, f"{url}/api/v1/query", "queue_depth + 0.5", "queue_age", "2 / 3")
    events = await server.events("prom")
    assert [(event["key"], event["event_type"], event["text"]) for event in events] == [
        ("cart", "metric", "cart value=0.5"),
        ("search", "metric", "search value=0.000123"),
        ("unknown", "metric", "unknown value=0.667"),
    ]
    [row] = (await server.read({"service": "cart"}))["rows"]
    assert row["labels"] == {
        "job": "pods",
        "service": "cart",
        "queue": "mail",
        "instance": "web-1",
        "host": "web-1",
        "metric": "queue_depth + 0.5",
        "series": "queue=mail",
        "value": 0.5,
    }


async def test_tares_options_and_label_fields_work(server, url):
    labels = [
        {"name": "line", "field": "metric.queue"},
        {"name": "pool", "field": "job"},
        {"name": "asked", "field": "promql"},
        {"name": "level", "field": "value", "type": "number"},
    ]
    await polled(
        server,
        url,
        {"promql": "queue_depth[1m]", "event_type": "q", "field": "depth", "key_label": "queue"},
        {"promql": '{__name__=~"queue.*"}', "by_name": True, "exclude": "depth, ratio"},
        {"promql": "queue_age", "key_label": "missing", "text": "{job}: {val:.0%}"},
        default_key="shop",
        labels=labels,
    )
    events = await server.events("prom")
    assert [(event["key"], event["event_type"], event["text"]) for event in events] == [
        ("mail", "q", "mail depth=0.0"),
        ("shop", "queue_age", "shop queue_age=0.000123"),
        ("shop", "metric", "search: 0%"),
    ]
    [row] = (await server.read({"key_value": "mail"}))["rows"]
    expected = {"line": "mail", "pool": "pods", "asked": "queue_depth[1m]", "level": 0, "depth": 0}
    assert expected.items() <= row["labels"].items()


async def test_nan_and_a_series_that_went_stale_are_not_zero(server, url):
    health = await polled(server, url, "queue_age", "queue_ratio", "1 / 0")
    assert health["notes"] == {"series": 1, "not_a_number": 2, "empty_queries": []}
    await server.post("/api/sources/prom/pause")
    server.clock.advance("10m")
    await server.post("/api/sources/prom/resume")
    health = await server.polled("prom", 2)
    assert health["notes"]["empty_queries"] == ["queue_age", "queue_ratio"]
    times = [parse_time(event["event_time"]) for event in await server.events("prom")]
    assert max(times) <= START + 300 * 10**6  # Prometheus repeats a sample for five minutes


async def test_the_gap_of_an_outage_is_filled_and_what_happened_in_it_fires(
    server, url, monkeypatch
):
    monkeypatch.setattr("wakeline.connectors.prometheus.connector._SAMPLES_A_PAGE", 100)
    await polled(server, url, "queue_depth")
    condition = {"aggregate": "min", "field": "value", "predicate": "== 60", "window": "5s"}
    await server.trigger(sources=["prom"], condition=condition)
    await server.next_poll("prom")
    await server.stop()
    server.clock.advance("40m")
    await server.start()
    await server.polled("prom", 3)
    await server.next_poll("prom")
    assert await server.texts("prom") == [f"cart value={n}.0" for n in range(0, 2421, 10)]
    assert await server.fired() == ["cart"]


async def test_a_very_long_gap_is_filled_for_a_day_at_a_wider_step(server, url):
    await polled(server, url, "vector(1)")
    server.clock.advance("3d")
    health = await server.polled("prom", 2)
    assert health["events_total"] == 1 + 720
    assert "only the last day" in health["problems"]["unfilled_gap"]["sample"]


async def test_a_bad_query_is_named_and_does_not_stop_the_others(server, url):
    await polled(server, url, "sum(", "queue_depth")
    health = await server.next_poll("prom")
    assert "sum(: HTTP 400" in health["last_error"] and "parse error" in health["last_error"]
    assert await server.texts("prom") == ["cart value=0.0", "cart value=10.0"]
    spec = {"name": "x", "connector": "prometheus", "config": {"url": url, "queries": ['"text"']}}
    assert "a number is needed" in (await server.post("/api/sources/test", spec))["error"]


async def test_what_discover_proposes_works(server, url):
    found = await server.post(
        "/api/sources/discover", {"connector": "prometheus", "config": {"url": url}}
    )
    assert found["catalog"] == {
        "metrics": ["queue_age", "queue_depth", "queue_ratio"],
        "labels": ["instance", "job", "queue", "service"],
    }
    await server.source("prom", "prometheus", **found["proposed_config"])
    assert (await server.polled("prom", 1))["status"] == "ok"


async def test_credentials_are_sent_and_a_wrong_or_absent_server_shows_in_health(server):
    mock = server.mock("<html>Sign in</html>")
    login = {"username": "12345", "password": "secret", "tenant_id": "shop"}
    health = await polled(server, f"{mock.url}/api/prom/", "up", **login)
    assert "not that of Prometheus" in health["last_error"] and "Sign in" in health["last_error"]
    [request] = mock.requests
    assert request.path.startswith("/api/prom/api/v1/query?")
    assert request.headers["Authorization"] == "Basic MTIzNDU6c2VjcmV0"
    assert request.headers["X-Scope-OrgID"] == "shop"
    mock.close()
    assert "cannot reach" in (await server.next_poll("prom"))["last_error"]


def rule(name, expr="vector(3)", severity="page", **more):
    labels = {"service": "cart", "severity": severity}
    return {"alert": name, "expr": expr, "labels": labels, **more}


async def test_an_alert_fires_and_resolves_once_each(server, prometheus):
    async def active(count):
        return len((await prometheus.api("alerts"))["alerts"]) == count

    waiting, minor = rule("Waiting", **{"for": "1h"}), rule("Minor", severity="info")
    down = rule("Down", annotations={"summary": "no answer"})
    await prometheus.start(rules=[down, waiting, minor])
    await eventually(lambda: active(3))
    await server.source("pages", "prometheus_alerts", url=prometheus.url, severities="PAGE, sms")
    await server.source("all", "prometheus_alerts", url=prometheus.url, include_pending=True)
    await server.polled("all", 1)
    assert sorted(await server.texts("all")) == [
        "FIRING: Down · no answer",
        "FIRING: Minor · Minor",
        "PENDING: Waiting · Waiting",
    ]
    found = await server.post(
        "/api/sources/discover",
        {"connector": "prometheus_alerts", "config": {"url": prometheus.url}},
    )
    assert (found["summary"], found["severities"]) == (
        "3 alert rules · 2 firing now",
        ["info", "page"],
    )

    await server.next_poll("pages")
    await server.stop()
    await prometheus.set_rules([waiting, minor])
    await eventually(lambda: active(2))
    await server.start()
    await server.polled("pages", 3)
    await server.next_poll("pages")
    firing, resolved = (await server.read({"service": "cart"}, sources=["pages"]))["rows"]
    assert resolved["text"] == "RESOLVED: Down · no answer"
    shared = {"service": "cart", "severity": "page", "alertname": "Down"}
    shared["alert_id"] = firing["labels"]["alert_id"]
    assert firing["labels"] == shared | {"status": "firing", "firing": 1, "value": 3}
    assert resolved["labels"] == shared | {"status": "resolved", "firing": 0}


async def test_neither_a_failed_poll_nor_a_restart_of_prometheus_resolves_an_alert(server):
    def answer(data):
        return {"status": "success", "data": data}

    def alerts(active_at):
        alert = {"labels": {"alertname": "Down"}, "state": "firing", "activeAt": active_at}
        return answer({"alerts": [alert]})

    def rules(health):
        return answer(
            {
                "groups": [
                    {"name": "g", "rules": [{"name": "Down", "type": "alerting", "health": health}]}
                ]
            }
        )

    none = answer({"alerts": []})
    mock = server.mock(alerts("09:00"), Reply(503), none, rules("unknown"), alerts("09:01"))
    labels = [{"name": "was", "field": "state"}, {"name": "rule", "field": "labels.alertname"}]
    await server.source("pages", "prometheus_alerts", url=mock.url, labels=labels)
    for _ in range(3):
        await server.next_poll("pages")
    assert await server.texts("pages") == ["FIRING: Down · Down"]

    mock.script(none, rules("ok"), alerts("10:30"))
    for _ in range(2):
        await server.next_poll("pages")
    rows = [row["labels"] for row in (await server.read({"rule": "Down"}))["rows"]]
    assert [row["was"] for row in rows] == ["firing", "resolved", "firing"]
    assert rows[0]["alert_id"] == rows[1]["alert_id"] != rows[2]["alert_id"]


@pytest.mark.parametrize("include_pending", [False, True])
async def test_an_alert_that_a_restart_makes_pending_goes_on_firing(server, include_pending):
    def listing(*states):
        alerts = [{"labels": {"alertname": "Down"}, "state": state} for state in states]
        return {"status": "success", "data": {"alerts": alerts}}

    def rules(*states):
        down = {"name": "Down", "type": "alerting", "health": "ok", **listing(*states)["data"]}
        return {"status": "success", "data": {"groups": [{"name": "g", "rules": [down]}]}}

    evaluated_in_between = [listing(), rules("pending")]
    mock = server.mock(listing("firing"), *evaluated_in_between, listing("pending"))
    await server.source("pages", "prometheus_alerts", url=mock.url, include_pending=include_pending)
    for _ in range(2):
        await server.next_poll("pages")
    mock.script(listing("firing"), listing("pending"), listing(), rules())
    for _ in range(3):
        await server.next_poll("pages")
    assert await server.texts("pages") == ["FIRING: Down · Down", "RESOLVED: Down · Down"]


@pytest.mark.parametrize("trouble", [Reply(503, "query timed out"), HANG], ids=["503", "hanging"])
async def test_a_query_that_times_out_holds_up_no_other(server, monkeypatch, trouble):
    monkeypatch.setattr("wakeline.connectors.prometheus.answers._GATHER_SECONDS", 0.05)
    one = {"status": "success", "data": {"resultType": "scalar", "result": [T0, "1"]}}
    mock = server.mock(lambda request: trouble if request.query["query"] == "heavy" else one)
    await server.source("prom", "prometheus", "1s", url=mock.url, queries=["heavy", "up"])
    await server.next_poll("prom")
    health = await server.health("prom")
    assert health["events_total"] == 2
    assert parse_time(health["next_try_at"]) == server.clock.now() + 10**6
    if trouble is HANG:
        assert (health["notes"]["slow_queries"], len(mock.requests)) == (["heavy"], 3)
    else:
        assert health["last_error"].startswith("heavy: HTTP 503")
