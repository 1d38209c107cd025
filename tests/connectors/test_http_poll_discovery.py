import json

import pytest

from tests.support.mock_http import MockServer, Reply
from tests.support.polled_api import PolledApi
from wakeline.connectors.http_poll.connector import HttpPoll
from wakeline.model.errors import RemoteError
from wakeline.model.spec import InvalidSpec
from wakeline.net.client import Http

AT = "2026-03-04T09:00:00Z"
ORDERS = [
    {"id": "o-1", "customer": "acme", "status": "paid", "amount": "12.50", "created_at": AT},
    {"id": "o-2", "customer": "globex", "status": "failed", "amount": 30, "created_at": AT},
]
ISSUES = [
    {
        "url": f"https://git.test/issues/{n}",
        "node_id": f"I_{n}",
        "id": 9000 + n,
        "number": n,
        "title": "Checkout is slow",
        "user": {"login": "ada", "id": 7},
        "labels": [{"name": "bug"}],
        "state": "open",
        "comments": 2,
        "updated_at": AT,
        "created_at": AT,
    }
    for n in (2, 1)
]
TARGET = {
    "discoveredLabels": {"__address__": "db:9100", "job": "node"},
    "labels": {"instance": "db:9100", "job": "node"},
    "scrapeUrl": "http://db:9100/metrics",
    "lastError": "",
    "lastScrape": AT,
    "lastScrapeDuration": 0.02,
    "health": "up",
}
APIS = {
    "orders": (
        {"data": {"items": ORDERS}, "errors": [{"code": 1}] * 3},
        {
            "payload_key": "data.items",
            "id_field": "id",
            "event_time_field": "created_at",
            "text_template": "{customer} {status} amount={amount}",
        },
        "customer",
    ),
    "issues": (
        ISSUES,
        {
            "id_field": "id",
            "event_time_field": "created_at",
            "text_template": "{user.login} {state} {title} comments={comments}",
        },
        "user",
    ),
    "targets": (
        {"status": "success", "data": {"activeTargets": [TARGET], "droppedTargets": [{}, {}]}},
        {
            "payload_key": "data.activeTargets",
            "text_template": "{labels.job} {health} lastScrapeDuration={lastScrapeDuration}",
        },
        "job",
    ),
    "weather": (
        {"id": 5, "name": "Oslo", "sky": [{"id": 8}], "wind": {"speed": 9.5}, "time": 1772614800},
        {"event_time_field": "time", "text_template": "{name} speed={wind.speed}"},
        "name",
    ),
    "next_url": (
        {"count": 2, "next": None, "results": [{"order_id": 1, "tenant_id": 4}]},
        {
            "payload_key": "results",
            "id_field": "order_id",
            "text_template": "{tenant_id}",
            "next_page_field": "next",
        },
        "tenant_id",
    ),
    "token": (
        {"ok": True, "messages": [], "meta": {"next_cursor": "abc"}},
        {
            "payload_key": "messages",
            "next_page_field": "meta.next_cursor",
            "next_page_param": "cursor",
        },
        None,
    ),
}


async def discover(clock, url, **config):
    return await HttpPoll.discover({"url": url, **config}, Http(clock))


@pytest.mark.parametrize("reply, expected, key", APIS.values(), ids=APIS)
async def test_one_call_gives_a_config_that_reads_the_api(clock, reply, expected, key):
    with MockServer(reply) as api:
        found = await discover(clock, api.url)
        assert len(api.requests) == 1
        proposed = found["proposed_config"]
        records = await PolledApi(clock, **proposed).poll()
    labels = proposed.pop("labels", [])
    assert proposed == {"url": api.url, **expected}
    assert found["suggested_key"] == key and not any("primary" in label for label in labels)
    assert len(records) == found["per_poll"]
    assert not any(record.text.startswith("{") for record in records)


async def test_the_reply_is_shown_in_short_and_its_next_page_is_not_fetched(clock):
    with MockServer(Reply(200, ORDERS * 50, {"Link": "<?page=2>; rel=next"})) as api:
        found = await discover(clock, api.url)
    assert len(api.requests) == 1
    assert found["summary"].startswith("100 items") and "Link header" in found["summary"]
    assert found["sample_item"] == ORDERS[0] and len(found["sample_reply"]) == 3
    assert found["sample_fields"] == ["amount", "created_at", "customer", "id", "status"]
    assert {"name": "customer", "example": "acme"} in found["fields"]
    assert {"name": "amount", "field": "amount", "type": "number"} in found["proposed_config"][
        "labels"
    ]


async def test_the_users_settings_win(clock):
    label = {"name": "who", "field": "customer"}
    with MockServer({"items": ISSUES, "mine": ORDERS, "has_more": True}) as api:
        found = await discover(
            clock,
            api.url,
            payload_key="mine",
            id_field="status",
            labels=[label | {"primary": True}],
        )
    proposed = found["proposed_config"]
    assert (proposed["id_field"], proposed["labels"]) == ("status", [label])
    assert found["sample_item"] == ORDERS[0] and found["suggested_key"] == "who"
    assert "names no next page" in found["summary"]


async def test_a_graphql_cursor_goes_in_its_variable(clock):
    body = {"query": "query($from: String) { orders(after: $from) {...} }", "variables": {}}
    reply = {"data": {"orders": {"nodes": ORDERS, "pageInfo": {"endCursor": "c2"}}}}
    with MockServer(reply) as api:
        proposed = (await discover(clock, api.url, method="POST", body=body))["proposed_config"]
    assert proposed["next_page_field"] == "data.orders.pageInfo.endCursor"
    assert proposed["next_page_param"] == "variables.from"


async def test_secrets_are_sent_and_never_shown(clock):
    def echo(sent):
        return [{"id": 1, "url": sent.path, "headers": dict(sent.headers), "body": sent.json}]

    with MockServer(echo) as api:
        found = await discover(
            clock,
            api.url.replace("//", "//u:canary-1@") + "?api_key=canary-2",
            credential="Bearer canary-3",
            headers={"X-Auth-Token": "canary-4"},
            method="POST",
            body={"auth": {"password": "canary-5"}},
        )
    assert api.requests[0].headers["Authorization"] == "Bearer canary-3"
    assert "canary" not in json.dumps(found) and "credential" not in found["proposed_config"]


@pytest.mark.parametrize("body", ["", "null", "7", "[1, 2]", '[{"": 1e999, "a:{": 2}]', "{}\n{}"])
async def test_an_odd_reply_still_gives_a_valid_answer(clock, body):
    with MockServer(body) as api:
        found = await discover(clock, api.url)
        records = await PolledApi(clock, **found["proposed_config"]).poll()
    assert json.dumps(found, allow_nan=False) and len(records) == found["per_poll"]


async def test_failures_name_their_cause(clock):
    with pytest.raises(InvalidSpec, match="url: is required"):
        await HttpPoll.discover({}, Http(clock))
    for reply, cause in [
        (Reply(401), "401"),
        ("<html>", "not JSON"),
        ('{"a":' * 900 + "1" + "}" * 900, "nested"),
    ]:
        with MockServer(reply) as api, pytest.raises(RemoteError, match=cause):
            await discover(clock, api.url)
