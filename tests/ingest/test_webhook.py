import asyncio
import gzip
import hashlib
import hmac
import json
import zlib
from decimal import Decimal
from functools import partial
from urllib.parse import quote_plus, urlencode

import pytest

from tests.support.server import SERVICE, TOKEN
from wakeline.ingest.compression import zstd
from wakeline.ingest.intake import MAX_BODY_BYTES

EVENT = '{"service": "café", "value": "1"}'
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
GZIP = {"Content-Encoding": "GZIP"}


async def post(server, body, headers=None):
    return await server.http.post("/ingest/hook", content=body, headers=headers)


async def test_bodies_as_senders_really_send_them(server):
    await server.webhook()
    bodies = [
        (EVENT, {}, 1),
        (f"[{EVENT},\n{EVENT}]", {}, 2),
        (f"{EVENT}\r\n\r\n{EVENT}\r\n", {}, 2),
        ("\ufeff" + EVENT, {}, 1),
        (EVENT.encode("utf-16"), {}, 1),
        (gzip.compress(f"{EVENT}\n".encode()) * 2, GZIP, 2),
        (gzip.compress(EVENT.encode()), {}, 1),
        (zstd.compress(EVENT.encode()) * 2, {"Content-Encoding": "zstd"}, 2),
        (zstd.compress(EVENT.encode()), {}, 1),
        (zlib.compress(EVENT.encode()), {"Content-Encoding": "deflate"}, 1),
        (EVENT * 3, {}, 3),
        (f"{EVENT} [{EVENT}]\n{EVENT}{EVENT}\n", {}, 4),
        (f"{EVENT},\n{EVENT},\n", {}, 2),
        (f"  {EVENT}\n  {EVENT}", {}, 2),
        (json.dumps(json.loads(EVENT), indent=2) * 2, {}, 2),
        (EVENT, FORM, 1),
        (quote_plus(EVENT), FORM, 1),
        (urlencode({"payload": EVENT}), FORM, 1),
        (urlencode(json.loads(EVENT)), FORM, 1),
        (" \n", {}, 0),
    ]
    for body, headers, count in bodies:
        reply = await post(server, body, headers)
        assert (reply.status_code, reply.json()) == (202, {"ingested": count}), body
    labels = [event["labels"] for event in await server.events()]
    assert labels == [{"service": "café", "value": 1}] * sum(count for *_, count in bodies)


async def test_a_bad_body_is_refused_with_its_cause_and_counted(server):
    await server.webhook()
    bodies = [
        (b'{"service": ', {}, 400, "not valid JSON"),
        ("{oops}\n{again}\n", {}, 400, "line 1"),
        (f"[\n{EVENT},\n{EVENT}\n", {}, 400, "truncated"),
        (f"[{EVENT},\n{EVENT}\n", {}, 400, "truncated"),
        (zstd.compress(EVENT.encode())[:-2], {}, 400, "zstd"),
        (zlib.compress(EVENT.encode())[:-2], {"Content-Encoding": "deflate"}, 400, "deflate"),
        (zstd.compress(b" " * (MAX_BODY_BYTES + 1)), {}, 413, "decompression"),
        (b'{"service": "\xff"}', {}, 400, "UTF-8"),
        (b'{"value": NaN}', {}, 400, "not valid JSON"),
        (b"[" * 50_000 + b"]" * 50_000, {}, 400, "nested"),
        (b"<html>", FORM, 400, "neither JSON nor"),
        (b"plain", GZIP, 400, "gzip"),
        (EVENT, {"Content-Encoding": "br"}, 400, "Content-Encoding"),
        (b" " * (MAX_BODY_BYTES + 1), {}, 413, "25 MiB"),
        (gzip.compress(b" " * (MAX_BODY_BYTES + 1), 1), GZIP, 413, "decompression"),
        (b"[" + b"0," * 3_000_000 + b"0]", {}, 413, "values"),
    ]
    for body, headers, status, cause in bodies:
        reply = await post(server, body, headers)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    health = await server.health()
    assert health["events_total"] == 0
    assert health["problems"]["refused_body"]["count"] == len(bodies)


async def test_a_bad_line_is_counted_and_the_rest_of_its_batch_is_stored(server):
    await server.webhook()
    good, latin = EVENT.encode(), EVENT.encode("latin-1")
    bodies = [
        *(b"\n".join(lines) for lines in ([good, latin, good], [latin, good, good])),
        *(
            b"\r\n".join([bad, good, good])
            for bad in (b"[INFO] starting", b'{"cut": "sho', b"\xff")
        ),
        b"\n".join([good, b"2026-03-04 plain text", good]),
        b"\n".join([good, b'{"value": NaN}', good]),
        b"[%s]" % b",".join([good, latin, good]),
        latin + good + good,
        good + good + good[:-1],
    ]
    for body in bodies:
        assert (await post(server, body)).json() == {"ingested": 2, "rejected": 1}, body
    assert {event["key"] for event in await server.events()} == {"café"}
    assert (await server.health())["problems"]["rejected_item"]["count"] == len(bodies)


async def test_a_get_with_a_body_is_taken_like_a_post(secured):
    await secured.webhook()
    get = partial(secured.http.request, "GET", "/ingest/hook", content=EVENT)
    assert (await get(headers={"Authorization": ""})).status_code == 401
    assert (await get()).json() == {"ingested": 1}


async def test_a_sender_may_give_its_key_in_basic_auth(secured):
    await secured.webhook()
    for path, accepted in (("/ingest/hook", 202), ("/v1/logs", 200)):
        logins = [("drain", TOKEN), (TOKEN, ""), ("drain", "wrong")]
        replies = [await secured.http.post(path, json={}, auth=login) for login in logins]
        replies.append(await secured.http.post(path, headers={"Authorization": "Basic x"}))
        assert [reply.status_code for reply in replies] == [accepted, accepted, 401, 401]
    assert (await secured.http.get("/api/sources", auth=("me", TOKEN))).status_code == 401


async def test_colour_codes_and_outer_spaces_make_no_other_entity(server):
    spellings = ["cart", " cart\n", "\x1b[1;31mcart\x1b[0m", "\xa0\x1b[38:5:1m cart\x1b(B\x1b[m"]
    await server.webhook(labels=[], key_field="service")
    await server.send([{"service": one} for one in spellings])
    assert {event["key"] for event in await server.events()} == {"cart"}
    assert (await server.texts())[2] == '{"service":"cart"}'
    config = {"labels": [SERVICE], "text_template": "{service}!"}
    await server.call(
        "PUT", "/api/sources/hook", {"name": "hook", "connector": "webhook", "config": config}
    )
    await server.send([{"service": one} for one in spellings])
    assert [event["labels"] for event in await server.events()] == [{"service": "cart"}] * 8
    assert (await server.texts())[-2] == "cart!"


async def test_the_payload_keeps_every_digit(server):
    await server.webhook()
    body = '{"service":"web","big":1000000000000000000000000000001,"exact":0.10000000000000000001}'
    await post(server, body)
    reply = await server.http.post(
        "/read", json={"selector": {"service": "web"}, "include_payload": True}
    )
    [row] = reply.json(parse_float=Decimal)["rows"]
    assert row["raw"] == json.loads(body, parse_float=Decimal)


async def test_fields_give_type_time_key_and_text(server):
    await server.webhook(
        labels=[],
        key_field="app.name",
        event_type_field="action",
        event_time_field="at",
        text_template="{action} by {who.name}",
    )
    at = server.clock.now() // 1000 - 5000
    await server.send(
        {"app": {"name": "web"}, "action": "deploy", "who": {"name": "c\ni"}, "at": at}
    )
    await server.send([7])
    mapped, plain = await server.events()
    assert (mapped["key"], mapped["event_type"], mapped["text"]) == (
        "web",
        "deploy",
        "deploy by c i",
    )
    assert mapped["event_time"] == server.ago(5)
    assert (plain["key"], plain["event_type"]) == ("unknown", "webhook_event")
    assert (plain["text"], plain["event_time"]) == ('{"value":7}', server.ago(0))


async def test_an_unreadable_time_or_number_is_stored_and_shown_in_health(server):
    await server.webhook(event_time_field="at")
    await server.send(
        [{"at": "teatime"}, {"value": "n/a"}, {"value": "1,5"}, {"at": server.ago(-3600)}]
    )
    assert [event["event_time"] for event in await server.events()] == [server.ago(0)] * 4
    await server.restart()
    problems = (await server.health())["problems"]
    assert problems["unreadable_number"] == {"count": 2, "sample": "value: 1,5"}
    assert "teatime" in problems["unreadable_time"]["sample"]
    assert problems["future_time"]["count"] == 1


async def test_a_retry_is_stored_once_also_in_parallel_and_after_a_restart(server):
    await server.webhook(id_field="id", text_template="{id}")
    await asyncio.gather(*(server.send({"id": 8529004417730551203}) for _ in range(10)))
    await server.restart()
    reply = await server.send([{"id": "8529004417730551203"}, {"id": 2}, {"id": 2}, {}, {}])
    assert reply == {"ingested": 3, "duplicates": 2}
    server.clock.advance("25h")
    await server.send({"id": 2})
    assert await server.texts() == ["8529004417730551203", "2", "{}", "{}", "2"]


async def test_a_tag_whose_value_holds_a_colon(server):
    team = {"name": "db", "field": "tags", "pattern": r"^.*?\bdb:([^,]*).*$", "replace": "$1"}
    await server.webhook(
        labels=[SERVICE, {"name": "value", "field": "value", "type": "number"}, team]
    )
    await server.trigger()
    tags = "db:orders:primary,monitor,team:a, team:b,url:https://example.com:8443/x"
    await server.send({"service": "cart", "value": "1", "tags": tags})
    [row] = (await server.read({"db": "orders:primary"}, include_payload=True))["rows"]
    assert row["raw"]["tags"] == tags
    assert await server.fired() == ["cart"]


@pytest.mark.parametrize(
    ("scheme", "header"), [("github", "X-Hub-Signature-256"), ("hmac_sha256", "X-Signature")]
)
async def test_a_signature_stands_in_for_a_key(secured, scheme, header):
    await secured.webhook(signature_scheme=scheme, signing_secret="shared-secret")
    signature = hmac.new(b"shared-secret", EVENT.encode(), hashlib.sha256).hexdigest()
    assert (await post(secured, EVENT)).status_code == 401
    signed = {"Authorization": "", header: f"sha256={signature.upper()}"}
    assert (await post(secured, EVENT + " ", signed)).status_code == 401
    assert (await post(secured, EVENT, signed)).status_code == 202
    assert (await secured.health())["events_total"] == 1


async def test_the_ingest_url_by_key_and_its_refusals(server):
    key = (await server.webhook())["ingest_key"]
    await server.source("api", "http_poll", url=server.mock([]).url)
    assert await server.send({}, key) == {"ingested": 1}
    probe = await server.http.get("/ingest/any", headers={"x-vercel-verify": "code"})
    assert (probe.json(), probe.headers["x-vercel-verify"]) == ({"ok": True}, "code")
    await server.post("/api/sources/hook/pause")
    statuses = [(await server.http.post(f"/ingest/{to}")).status_code for to in (key, "api", "no")]
    assert statuses == [400, 400, 404]
    assert (await server.health())["problems"]["refused_paused"]["count"] == 1
