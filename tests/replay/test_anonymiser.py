from datetime import UTC, datetime

import msgspec
import pytest

from wakeline.model.labels import Label
from wakeline.model.selection import SourceView
from wakeline.replay.anonymiser import Anonymiser
from wakeline.replay.format import EventLine
from wakeline.replay.pseudonyms import Pseudonyms

SOURCE = SourceView("hook", (Label(name="who", field="username", primary=True),))
NOW = datetime(2026, 3, 4, tzinfo=UTC)


def line(payload, text="", key="web", labels=None, numbers=None):
    raw = msgspec.Raw(payload if isinstance(payload, bytes) else msgspec.json.encode(payload))
    return EventLine("e1", "hook", key, "log", text, NOW, NOW, labels or {}, numbers or {}, raw)


@pytest.mark.parametrize(
    "value",
    [
        "ada.o'neil+shop@corp.example.co.uk",
        "jürgen@müller.example",
        "ada%40corp.example",
        "203.0.113.77",
        "ip-10-20-30-40",
        "2a02:8071:abc::5f3e",
        "fe80::1ff:fe23:4567:890a",
        "3c:22:fb:0a:91:7e",
        "+49 170 1234567",
        "(415) 555-0132",
        "078-05-1120",
        "4111 1111 1111 1111",
        "378282246310005",
        "DE89 3704 0044 0532 0130 00",
        "123e4567-e89b-12d3-a456-426614174000",
        "9f86d081884c7d659a2feaa0c55ad015",
        "wJalrXUtnFEMI/K7MDENG/bPxRfiCYz9aB3xQ1KEY",
        "k3j9x0q2m8z7v5b1n4c6p0w8",
    ],
)
def test_what_identifies_is_replaced_alike_in_any_place_but_differently_in_each_file(value):
    one, other = Pseudonyms(), Pseudonyms()
    assert value != one.within(value) != other.within(value)
    for frame in ("from {}: refused", '{{"to":"{}"}}', "/a?b={}&c", "({}).", "peer:{}", "'{}'"):
        assert one.within(frame.format(value)) == frame.format(one.within(value))


@pytest.mark.parametrize(
    "text",
    [
        "payments-7d9f8b6c5d-x2k4j restarted",
        "deployed inventory v2.31.0 at 2026-03-04T10:00:00.123456+00:00, 10:00:00",
        "io.netty.handler.codec.http2.Http2ConnectionHandlerBuilder.build(Builder.java:42)",
        "GET /api/v1/CustomerOrders/ListByRegion 500 in 1772618400000000000 ns",
        "std::vector<int>::at on 127.0.0.1:8080 and [::1]:80, lodash@4.17.21",
        "postgres://app@db.internal:5432/shop",
        "process_runtime_go_gc_pause_ns_bucket p99",
    ],
)
def test_what_a_briefing_goes_by_stays(text):
    assert Pseudonyms().within(text) == text


def test_a_named_value_leaves_its_event_and_the_wake_and_still_groups():
    hidden = [
        "Ada Lovelace",
        "hunter22",
        "adal",
        "5550100",
        "Main St",
        "s3cr3t",
        "x9digest",
        "acme",
    ]
    payload = {
        "customer": {"name": "Ada Lovelace", "phone": 5550100, "plan": "gold"},
        "credentials": {"inner": ["hunter22"]},
        "env": [{"name": "DB_PASSWORD", "value": "s3cr3t"}],
        "shipping_address": {"line": "1 Main St"},
        "password_hash": "x9digest",
        "username": "adal",
        "tenant": "acme",
        "note": "call Ada Lovelace",
        "ada@corp.example": {"db": {"user": "payments"}, "cpu": {"user": 12.5}},
    }
    wake = "adal: “Ada Lovelace of acme was refused”"
    anonymiser = Anonymiser(["Tenant"], {"payments"}, wake)
    text = "Ada Lovelace (acme) was refused by payments with hunter22, user=grace"
    event = line(payload, text, "adal", {"who": "adal"}, {"tel": 5550100, "took": 3})
    first = anonymiser.event(event, SOURCE)
    shown = msgspec.json.encode([first, anonymiser.quoted(wake)]).decode()
    assert [one for one in [*hidden, "ada@", "grace"] if one in shown] == []
    assert "was refused by payments" in shown and '"gold"' in shown and '"user":12.5' in shown
    assert first.numbers == {"took": 3} and first == anonymiser.event(event, SOURCE)
    assert first.key == first.labels["who"] == anonymiser.quoted("adal")
    assert first.key != anonymiser.event(line({"username": "bob"}, key="bob"), SOURCE).key


def test_a_payloads_numbers_keep_their_digits():
    payload = b'{"id":12345678901234567890123,"price":1.10}'
    assert bytes(Anonymiser([], [], "").event(line(payload), SOURCE).payload) == payload
