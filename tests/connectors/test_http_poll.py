"""One page at a time: the request, the items, the secrets and the memory of what was seen."""

import datetime
import json

import pytest
from pydantic import ValidationError

from tests.support.mock_http import MockServer, Reply
from tests.support.polled_api import PolledApi
from wakeline.connectors.http_poll.config import HttpPollConfig
from wakeline.connectors.http_poll.connector import HttpPoll
from wakeline.model.errors import RemoteError
from wakeline.model.secrets import MASK
from wakeline.model.spec import InvalidSpec
from wakeline.model.times import parse_time

ITEMS = {"payload_key": "items", "id_field": "id"}


@pytest.fixture
def api():
    with MockServer() as server:
        yield server


def config(**settings):
    return HttpPollConfig.model_validate({"url": "https://api.test/v1", **settings})


async def test_each_entry_becomes_a_record_with_its_payload_as_received(api, clock):
    order = '{"id": 1, "amount": 12345678901234567890.10, "at": 1772618400, "kind": "refund"}'
    api.script(f'{{"data": {{"items": [{order}, 7]}}}}')
    source = PolledApi(
        clock,
        api.url,
        payload_key="data.items",
        event_time_field="at",
        event_type_field="kind",
        text_template="{kind} {id}",
    )
    first, second = await source.poll()
    assert first.item.raw == order and first.event_time == parse_time("2026-03-04T10:00:00Z")
    assert (first.key, first.event_type, first.text) == ("api", "refund", "refund 1")
    assert (second.event_type, second.item.value) == ("api_reading", {"value": 7})


async def test_method_headers_body_and_credential_are_sent(api, clock):
    await PolledApi(
        clock,
        api.url,
        method="post",
        body='{"q": "slow"}',
        headers='{"X-Version": 2, "x-api-key": "old", "accept": "a/b"}',
        credential=" abc123\n",
        credential_header="X-API-Key",
    ).poll()
    [sent] = api.requests
    assert (sent.method, sent.json, sent.headers["X-Version"]) == ("POST", {"q": "slow"}, "2")
    assert sent.headers["Content-Type"] == "application/json"
    assert (sent.headers.get_all("X-API-Key"), sent.headers.get_all("Accept")) == (
        ["abc123"],
        ["a/b"],
    )


def test_header_values_keep_the_spelling_that_yaml_took_from_them():
    headers = {"X-Version": datetime.date(2022, 11, 28), "X-Beta": True}
    assert config(headers=headers).headers == {"X-Version": "2022-11-28", "X-Beta": "true"}


@pytest.mark.parametrize(
    "settings, field",
    [
        ({"url": "ftp://u:canary@host"}, "url"),
        ({"method": "DELETE"}, "method"),
        ({"body": "{canary"}, "body"),
        ({"body": [1]}, "body"),
        ({"headers": {"X-A": "canary\r\nX-B: 1"}}, "headers.X-A"),
        ({"headers": {"Authorization: canary": ""}}, "headers"),
        ({"credential": "canary\nX-B: 1"}, "credential"),
        ({"credential_header": "Authorization: canary"}, "credential_header"),
        ({"next_page_param": "cursor"}, "next_page_param"),
        ({"payload": "items"}, "payload"),
    ],
)
def test_a_bad_setting_is_named_and_not_repeated(settings, field):
    with pytest.raises(ValidationError) as refusal:
        config(**settings)
    error = InvalidSpec.of(refusal.value)
    assert error.field == field and "canary" not in str(error)


def test_every_setting_is_described():
    assert all(field.description for field in HttpPollConfig.model_fields.values())


def test_the_destination_is_the_origin_and_the_stream_outlives_a_new_query_or_secret():
    def stream(**settings):
        return HttpPoll("api", config(**settings)).stream()

    assert config(url="HTTPS://u:p@API.test:443/v2").destination() == "https://api.test"
    assert stream() == stream(url="https://u:canary@api.test/v1?limit=5", credential="canary")
    assert len({stream(), stream(url="https://api.test/v2"), stream(id_field="id")}) == 3


@pytest.mark.parametrize(
    "reply", [Reply(204), "", " \n", "null", [], {"items": []}, {"items": None}], ids=repr
)
async def test_an_empty_reply_has_no_items(api, clock, reply):
    api.script(reply)
    source = PolledApi(clock, api.url, **ITEMS)
    assert await source.poll() == [] and source.pages[-1].caught_up


@pytest.mark.parametrize(
    "body",
    [
        b'\xef\xbb\xbf{"items": [{"id": 1}, {"id": 2}]}',
        '{"items": [{"id": 1}, {"id": 2}]}'.encode("utf-16"),
        b'{"items": [{"id": 1}]}\r\n\r\n{"items": {"id": 2}}\r\n',
        b'{"items": [{"id": 1, "v": NaN, "t": "NaN"}, {"id": 2, "v": -Infinity}]}',
    ],
    ids=["bom", "utf16", "ndjson", "nan"],
)
async def test_replies_are_read_as_apis_really_write_them(api, clock, body):
    api.script(body)
    records = await PolledApi(clock, api.url, **ITEMS).poll()
    assert [
        json.loads(record.item.raw, parse_constant=pytest.fail)["id"] for record in records
    ] == [1, 2]


@pytest.mark.parametrize(
    "reply, words",
    [
        ("<html>Sign in</html>", ["not JSON", "HTML", "<html>Sign in"]),
        ('{"data": {"items": [', ["not JSON", "truncated"]),
        (b'{"a": "\xff"}', ["not JSON", "UTF-8"]),
        ({"data": {"rows": [], "n": 0}}, ["'data.items' is not in", "data has the keys rows, n"]),
        ({"data": None, "errors": ["denied"]}, ["has the keys data, errors", "denied"]),
        ([{"id": 1}], ["the reply is a list of 1"]),
        ('{"data": {"items": [' + "[" * 200 + "]" * 200 + "]}}", ["nested"]),
        (Reply(403, {"error": "plan expired"}), ["403", "plan expired"]),
    ],
    ids=["html", "cut", "bytes", "key", "null_parent", "list", "deep", "403"],
)
async def test_an_unusable_reply_names_its_cause(api, clock, reply, words):
    api.script(reply)
    with pytest.raises(RemoteError) as failure:
        await PolledApi(clock, api.url, payload_key="data.items").poll()
    assert all(word in failure.value.message for word in words), failure.value.message
    assert not failure.value.transient


async def test_a_rate_limit_says_how_long_to_wait(api, clock):
    api.script(Reply(429, headers={"Retry-After": "25"}))
    with pytest.raises(RemoteError) as failure:
        await PolledApi(clock, api.url).poll()
    assert (failure.value.transient, failure.value.retry_after) == (True, 25_000_000)


async def test_echoed_secrets_reach_no_record_and_the_rest_is_untouched(api, clock):
    api.script(
        r'{"a": "Bearer canary\/two", "canary-one": ["\u0063anary-q"], "n": 1.10, "p": "SHOP-1"}'
    )
    url = api.url.replace("//", "//reader:canary-one@") + "?api_key=canary-q&project_key=SHOP"
    [record] = await PolledApi(clock, url, credential="Bearer canary/two").poll()
    assert record.item.raw == f'{{"a": "{MASK}", "{MASK}": ["{MASK}"], "n": 1.10, "p": "SHOP-1"}}'
    assert "anary" not in record.text


@pytest.mark.parametrize("password", ["admin", "postgres", "2024"])
async def test_a_password_that_data_can_hold_is_masked_only_as_a_credential(api, clock, password):
    data = {password: password, "note": f"by {password}, at /{password}istration", "year": 2024}
    echo = {"password": "{}", "url": "http://me:{}@db/?token={}", "header": "Bearer {}"}
    api.script(data | {name: text.replace("{}", password) for name, text in echo.items()})
    [record] = await PolledApi(clock, api.url.replace("//", f"//me:{password}@")).poll()
    masked = {name: text.replace("{}", MASK) for name, text in echo.items()}
    assert json.loads(record.item.raw) == data | masked


@pytest.mark.parametrize("reply", [Reply(401, "bad canary"), "<p>canary", {"canary": "canary"}])
async def test_echoed_secrets_reach_no_error(api, clock, reply):
    api.script(reply)
    with pytest.raises(RemoteError) as failure:
        await PolledApi(clock, api.url, credential="canary", **ITEMS).poll()
    assert MASK in failure.value.message and "canary" not in failure.value.message


async def test_a_large_reply_is_stored_whole_and_once(api, clock):
    api.script([{"id": n} for n in range(2500)])
    source = PolledApi(clock, api.url, id_field="id")
    assert len(await source.poll()) == 2500 and await source.poll() == []


async def test_without_an_id_field_every_poll_is_stored(api, clock):
    api.script(*(Reply(200, {"state": s}, {"ETag": '"1"'}) for s in ("up", "down", "up", "up")))
    source = PolledApi(clock, api.url, follow_pages=False)
    assert [len(await source.poll()) for _ in range(4)] == [1, 1, 1, 1]
    assert all(sent.headers["If-None-Match"] is None for sent in api.requests)


async def test_an_item_without_its_id_is_stored_and_counted_once(api, clock):
    api.script([{"a": 1, "b": 2}, {"a": 2}], [{"b": 2, "a": 1}, {"a": 2}, {"a": 3}])
    source = PolledApi(clock, api.url, id_field="id")
    assert [len(await source.poll()) for _ in range(3)] == [2, 1, 0]
    assert source.problems["missing_id"].count == 3


async def test_items_that_the_api_still_returns_outlast_an_outage_and_an_empty_reply(api, clock):
    api.script([{"id": "a"}], [{"id": "a"}], [], [], [{"id": "a"}])
    source = PolledApi(clock, api.url, id_field="id")
    for gap in ("10s", "90d", "90d", "10s", "10s"):
        await source.poll(after=gap)
    assert source.ids == ["a"]


async def test_a_vanished_item_is_remembered_for_one_to_two_weeks(api, clock):
    api.script([{"id": "gone"}, {"id": "stays"}], [{"id": "stays"}])
    source = PolledApi(clock, api.url, id_field="id")
    remembered = []
    for _ in range(16):
        await source.poll(after="1d")
        remembered.append(len(source.seen))
    assert remembered[7] == 2 and remembered[15] == 1 and source.ids == ["gone", "stays"]
