import json
from dataclasses import replace

import pytest

from tests.briefing.stage import NOW, Stage
from tests.services.traces import CLIENT, CONSUMER, INTERNAL, PRODUCER, Traces
from tests.support.clock import START
from tests.support.event_stores import ENGINES
from tests.support.otlp import Reader
from wakeline.model.events import Event
from wakeline.model.selection import Selection
from wakeline.model.services import ServiceMap
from wakeline.services import learning
from wakeline.services.learning import learn
from wakeline.services.span_calls import MAX_DEPENDENCIES


class Stored(Traces):
    def __init__(self, store):
        super().__init__()
        self.store, self.reader, self.head, self.sources = store, Reader(), 0, set()

    def send(self, *services, source="otlp"):
        events = [
            Event(
                *(source, one.event_time, one.event_type, one.key, one.text, one.labels),
                *(one.numbers, json.dumps(one.item.value)),
            )
            for export in self.exports(*services)
            for one in self.reader.body("traces", json.dumps(export).encode())
        ]
        self.store.log.append(events, self.head + 1, START)
        self.head += len(events)
        self.sources.add(source)

    def learned(self, **bounds):
        views = tuple(replace(self.reader.connector.view(0), name=name) for name in self.sources)
        return learn(self.store, Selection(views, **bounds), 20)

    def calls(self):
        self.send()
        return ServiceMap(self.learned()).calls


@pytest.fixture
def traces(new_event_store):
    return Stored(new_event_store())


@pytest.fixture
def stage(new_event_store):
    return Stage(new_event_store())


def learned_by(stage):
    return learn(stage.store, replace(stage.everything(), end=NOW), 20)


@pytest.mark.parametrize("engine", ENGINES)
def test_calls_addresses_and_dependencies_come_from_spans_of_any_source(new_event_store, engine):
    traces = Stored(new_event_store(engine))
    traces.call("web", "10.0.0.7", "cart", server_port=8080)
    traces.call("web", "10.0.0.7", server_port=8080)  # it timed out
    traces.call("cart", "api.stripe.com")
    traces.call("cart", "10.0.0.9", db_system="postgresql")
    traces.span("lonely")
    traces.send("cart", source="other")
    traces.send()
    learned = traces.learned()
    assert learned.keys == dict.fromkeys(["web", "cart", "lonely"], START)
    assert learned.addresses == {"10.0.0.7:8080": "cart"}
    assert ServiceMap(learned).calls == {
        "web": {"cart"},
        "cart": {"api.stripe.com", "postgresql@10.0.0.9"},
    }


def test_a_child_may_be_late_but_a_database_has_none_to_wait_for(traces):
    traces.call("web", "10.0.0.7", "cart", at=-3)
    traces.call("web", "db.internal", at=-3, db_system="postgresql")
    traces.send("web")
    assert ServiceMap(traces.learned()).calls == {"web": {"db.internal"}}


def test_a_very_late_child_turns_a_dependency_into_its_service(traces):
    traces.call("web", "10.0.0.7", "cart")
    traces.send("web")
    early = ServiceMap(traces.learned())
    assert early.calls == {"web": {"10.0.0.7"}}
    traces.send("cart")
    later = early.with_learned(traces.learned())
    assert (later.calls, later.names) == ({"web": {"cart"}}, {"web", "cart"})


def test_a_proxy_is_no_service_and_no_dependency(traces):
    traces.call("web", "gateway", "cart")
    traces.call("web", "gateway", "search")
    traces.call("mail", "gateway")
    assert traces.calls() == {"web": {"cart", "search"}}
    assert ServiceMap(traces.learned()).known_name("gateway") is None


def test_a_broker_is_not_its_consumer(traces):
    sent = traces.span("orders", kind=PRODUCER, server_address="kafka", messaging_system="kafka")
    traces.span("mail", sent, CONSUMER)
    assert traces.calls() == {"orders": {"kafka", "mail"}}


def test_children_in_the_same_service_do_not_make_the_peer_that_service(traces):
    traces.span("web", traces.call("web", "api.stripe.com"), INTERNAL)  # a DNS lookup
    outer = traces.call("web", "cart.example.com")
    traces.span("cart", traces.span("web", outer, CLIENT, server_address="10.0.0.7"))
    traces.call("web", "localhost", "web")
    assert traces.calls() == {"web": {"api.stripe.com", "cart"}}


def test_a_crawler_has_few_dependencies(traces):
    for number in range(100):
        traces.call("crawler", f"site{number}.example")
    for _ in range(2):
        traces.call("crawler", "zoo.example")
    called = traces.calls()["crawler"]
    assert len(called) == MAX_DEPENDENCIES and "zoo.example" in called


def test_of_a_busy_source_the_newest_spans_are_read_and_every_key(traces, monkeypatch):
    monkeypatch.setattr(learning, "SAMPLE", 30)
    traces.call("cron", "old.example", at=-900)
    for at in range(-100, -40):
        traces.call("web", "10.0.0.7", "cart", at=at)
    assert traces.calls() == {"web": {"cart"}}
    assert traces.learned().keys.keys() == {"cron", "web", "cart"}


def test_a_quiet_service_beside_busy_ones_gets_a_second_look(traces, monkeypatch):
    monkeypatch.setattr(learning, "SAMPLE", 30)
    traces.call("cron", "10.0.0.8", "mail", at=-500)
    for at in range(-900, -40, 20):
        traces.call("web", "10.0.0.7", "cart", at=at)
    traces.send()
    whole = Selection((traces.reader.connector.view(0),))
    for looks, callers in ((0, {"web"}), (1, {"web", "cron"})):
        facts = learning.Learning(traces.store, whole, 20).facts(START, looks)
        assert {fact.subject for fact in facts if fact.kind == "call"} == callers


def test_calls_come_from_fields_and_from_spans_in_plain_json(stage):
    stage.add("mesh", -5, "cart", "call", raw={"callerService": "web"})
    stage.add("links", -5, "t1", "call", by="tenant", raw={"caller": "cart", "callee": "ledger"})
    stage.add("zap", -5, "mail", "sent", raw={"caller": "smtp/send.go:41"})
    stage.add("spans", -5, "ledger", "get", raw={"traceId": "t", "spanId": "a"})
    stage.add("spans", -5, "bank", "get", raw={"traceId": "t", "spanId": "b", "parentId": "a"})
    stage.add("spans", -5, "search", "get", raw={"traceId": "u", "spanId": "b", "parentId": "a"})
    services = ServiceMap(learned_by(stage))
    assert services.calls == {"web": {"cart"}, "cart": {"ledger"}, "ledger": {"bank"}}
    assert services.names == {"web", "cart", "ledger", "bank", "mail", "search"}


def test_customers_are_no_services(stage, monkeypatch):
    monkeypatch.setattr(learning, "MAX_KEYS", 20)
    for number in range(50):
        stage.add("orders", -5, f"c{number}", "order", by="customer")
        stage.add("api", -5, f"c{number}", "get", by="customer", raw={"caller": "app"})
        stage.add("jobs", -5, f"job-{number}", "ran")
        stage.add("jobs", -5, "scheduler", "started one")
    learned = learned_by(stage)
    assert (learned.keys.keys(), learned.calls) == ({"scheduler"}, {})
