"""Origins above their callers, deploys, changed rows, and the tenant behind slow requests."""

import pytest

from tests.briefing.stage import changes, section, suspects
from wakeline.briefing import analysis

CHAIN = ["web", "cart", "ledger"]
SLOW = {"aggregate": "max", "field": "latency_ms", "predicate": "> 1000", "window": "1m"}


@pytest.mark.parametrize("ids_in", ["labels", "payload"])
@pytest.mark.parametrize("fault", ["slow", "failing"])
def test_the_origin_outranks_the_spans_that_wait_for_it(stage, ids_in, fault):
    for time in range(-1800, 0, 5):
        broken = time > -200
        # The origin is the slowest to begin with, so its callers' own work barely shows.
        for depth, service in reversed(list(enumerate(CHAIN))):
            ids = {"trace_id": f"t{time}", "span_id": f"s{depth}"}
            ids |= {"parent_span_id": f"s{depth - 1}"} if depth else {}
            lost = (3 - depth) * 400 if broken and fault == "slow" else 0
            stage.add(
                "spans",
                time,
                service,
                "handle request",
                status="error" if broken and fault == "failing" else "ok",
                duration_ms=stage.around(50 - 10 * depth) + lost,
                **(ids if ids_in == "labels" else {"raw": ids}),
            )
    stage.alert()
    first, *callers = stage.brief().data["suspects"]
    assert (first["entity"], first["followers"]) == ("ledger", 2)
    assert {one["entity"]: one["follows"] for one in callers} == {"web": "ledger", "cart": "ledger"}


def test_a_callee_that_lost_little_time_does_not_account_for_its_caller(stage):
    for time in range(-1800, 0, 10):
        slow = time > -200
        for service, caller, usual, now in (("cart", "web", 90, 4000), ("ledger", "cart", 9, 60)):
            took = stage.around(now if slow else usual)
            stage.add("calls", time, service, "call", caller=caller, duration_ms=took)
    assert suspects(stage.read()) == ["cart", "ledger"]


def test_a_strained_entity_is_the_origin_of_its_own_slowness(stage):
    stage.add("links", -600, "ledger", "call", caller="cart")
    stage.gauge("cart", "cpu_pct", 20, 95)
    stage.gauge("cart", "latency_ms", 50, 500)
    stage.gauge("ledger", "latency_ms", 10, 200)
    first = stage.read().data["suspects"][0]
    assert [(one["entity"], one["field"]) for one in first["changes"]] == [
        ("cart", "cpu_pct"),
        ("cart", "latency_ms"),
    ]


@pytest.mark.parametrize("innocent_at", [-700, -100, -20])
@pytest.mark.parametrize("logs_its_own_errors", [True, False])
def test_a_bad_deploy_elsewhere_outranks_an_innocent_one_here(
    stage, innocent_at, logs_its_own_errors
):
    stage.noise(600)
    stage.add("deploys", innocent_at, "web", "web v8.1.0 by ci")
    bad = stage.add("deploys", -130, "ledger", "ledger v2.4.1 by ci")
    for time in range(-90, 0):
        stage.add("logs", time, "web", "ERROR timeout calling ledger")
        if logs_its_own_errors:
            stage.add("logs", time, "ledger", "ERROR connection pool exhausted")
    stage.alert()
    briefing = stage.brief()
    assert changes(briefing)[0]["event_ids"] == [bad], briefing.text
    assert "v8.1.0" in section(briefing, "Timeline")


def test_with_no_other_sign_the_deploy_nearest_the_alert_is_first_and_none_is_hidden(stage):
    stage.noise(600)
    stage.add("deploys", -1300, "mail", "mail v1.0.3")
    stage.add("deploys", -800, "web", "web v8.1.0")
    stage.add("deploys", -60, "ledger", "ledger v2.4.1")
    stage.alert()
    briefing = stage.brief()
    assert suspects(briefing) == ["ledger"]
    assert [one["entity"] for one in changes(briefing)] == ["ledger", "web", "mail"]


def test_a_changed_row_that_the_error_names_comes_first(stage):
    stage.noise(600)
    row = stage.add("settings", -100, "row-7", "tax_rate set to null", by="id")
    stage.add("settings", -95, "row-9", "banner_text set to hello", by="id")
    for time in range(-90, 0):
        stage.add("logs", time, "web", "TypeError: tax_rate is None")
    stage.alert()
    assert changes(stage.brief())[0]["event_ids"] == [row]


def requests_with_a_slow_tenant(stage, start, declared=True):
    for number in range(1500):
        time = start * (1 - number / 1500)
        tenant = "acme" if number % 8 == 0 else f"shop-{number % 23}"
        took = stage.around(2500 if tenant == "acme" and time > start / 10 else 80, 0.2)
        fields = {"tenant": tenant} if declared else {"raw": {"tenant": tenant}}
        stage.add("requests", time, "web", "POST /pay", latency_ms=took, zone="eu", **fields)
    for number in range(120):
        customer = f"shop-{number % 23}"
        stage.add("orders", -7 * number, f"o{number}", "order of 2", by="id", customer=customer)
    return stage.add("orders", start / 9, "o999", "order of 9000", by="id", customer="acme")


@pytest.mark.parametrize("declared", [True, False])
def test_the_tenant_behind_slow_requests_is_named_and_brings_its_orders(stage, declared):
    order = requests_with_a_slow_tenant(stage, -1800, declared)
    stage.alert()
    briefing = stage.brief()
    [label] = changes(briefing, "label")
    assert (label["field"], label["value"], label["after"]) == ("tenant", "acme", 1)
    assert label["before"] == 0
    linked = [(row["id"], row["linked_by"]) for row in briefing.data["timeline"]]
    assert [row for row in linked if row[1]] == [(order, "customer=acme")]


def test_the_tenant_is_found_among_the_firing_events_when_there_is_no_history(stage):
    order = requests_with_a_slow_tenant(stage, -2)
    briefing = stage.brief(condition=SLOW, sources=["requests"])
    assert "tenant=acme is on 100% of the 19 firing events" in section(briefing, "What changed")
    assert order in section(briefing, "Timeline")


def test_a_busy_source_compares_the_firing_events_with_its_oldest(stage, monkeypatch):
    monkeypatch.setattr(analysis, "BUSY", 100)
    for half in range(-3600, 0):
        tenant = "acme" if half > -600 and half % 10 else stage.random.choice("abcde")
        stage.add("requests", half / 2, "web", "query served", tenant=tenant)
    many = {"aggregate": "count", "predicate": "> 10", "window": "1m"}
    briefing = stage.brief(condition=many, sources=["requests"])
    assert "tenant=acme is on 91% of the 119 firing events (0% of all before)" in briefing.text


def test_a_value_that_everything_shares_links_nothing(stage):
    for number in range(50):
        stage.add("orders", -number, f"o{number}", "order", by="id", stack="blue", lines="3")
    stage.alert(stack="blue", shard="3")
    assert {row["source"] for row in stage.brief().data["timeline"]} == {"alerts"}


def test_a_change_that_began_well_after_the_trouble_ranks_below_one_that_came_with_it(stage):
    stage.gauge("web", "latency_ms", 100, 200, since=-600)
    stage.gauge("ledger", "queue_depth", 10, 60, since=-600)
    stage.gauge("mail", "backlog", 10, 120, since=-240)
    stage.alert()
    assert suspects(stage.brief())[:2] == ["ledger", "mail"]


def test_a_callee_with_a_slow_tail_accounts_for_a_caller_that_calls_it_many_times(stage):
    for time in range(-1799, 0):
        slow = time > -180
        took = (300 if time % 5 == 0 else 120) if slow else 5
        stage.add("calls", time, "ledger", "call", caller="web", took_ms=stage.around(took))
        stage.add("calls", time, "web", "call", took_ms=stage.around(600 if slow else 10))
    stage.alert()
    first, second = stage.brief().data["suspects"]
    assert (first["entity"], second["follows"]) == ("ledger", "ledger")


def test_an_environment_that_both_name_ties_no_deploy_to_an_alert(stage):
    stage.noise(300)
    stage.add("deploys", -60, "mail", "mail v3", env="prod")
    stage.add("deploys", -60, "web", "web v8")
    stage.alert(env="prod")
    assert suspects(stage.brief())[0] == "web"


def test_the_logger_of_an_error_is_no_label_at_fault(stage):
    for time in range(-1800, 0, 2):
        is_bad = time > -100 and time % 4
        stage.add(
            "logs", time, "web", "ERROR boom" if is_bad else "ok", logger="db" if is_bad else "http"
        )
    assert [change["kind"] for change in changes(stage.read())] == ["new_pattern"]


def test_more_traffic_elsewhere_is_no_rival_to_a_slow_service(stage):
    stage.gauge("mail", "requests", 10, 500)
    stage.gauge("ledger", "latency_ms", 100, 300)
    stage.alert()
    briefing = stage.brief()
    assert (suspects(briefing)[0], briefing.data["verdict"]) == ("ledger", "likely")


def test_another_services_alert_just_before_is_not_a_likely_cause_of_this_one(stage):
    stage.add("alerts", -1, "mail", "errors are high", value=1)
    stage.add("alerts", 0, "web", "disk is full", value=1)
    briefing = stage.brief()
    assert briefing.data["verdict"] != "likely" and not briefing.headline
    assert not any(
        "errors are high" in str(one) for one in briefing.data["suspects"] if one["entity"] == "web"
    )


def all_alike(stage, fault, **fields):
    for time in range(-1200, 0, 10):
        for number in range(4):
            trouble = fault if time > -400 else None
            text = "ERROR cannot connect" if trouble == "errors" else "GET / served"
            took = stage.around(900 if trouble == "slow" else 30)
            if trouble != "silent":
                stage.add("app", time + number / 100, f"s{number}", text, took_ms=took, **fields)
    stage.add("app", 0, "web", "GET / served", took_ms=30)
    stage.alert()


@pytest.mark.parametrize(
    ("fault", "change"),
    [("slow", "took_ms rose"), ("errors", "“ERROR cannot connect”"), ("silent", "silent after")],
)
def test_of_several_that_changed_alike_none_is_the_cause(stage, fault, change):
    all_alike(stage, fault)
    summary = stage.brief().data["summary"]
    assert f"No clear cause. The same change is in s0, s1, s2 and s3: {change}" in summary


def test_a_caller_of_them_all_sets_none_apart(stage):
    all_alike(stage, "slow", caller="web")
    for time in range(-1200, 0, 10):
        took = stage.around(1000 if time > -400 else 60)
        stage.add("app", time, "web", "GET / served", took_ms=took, caller="edge")
    assert "The same change is in s0, s1, s2 and s3" in stage.brief().data["summary"]


def test_a_deploy_sets_one_of_them_apart(stage):
    all_alike(stage, "slow")
    stage.add("deploys", -410, "s2", "deployed s2 2.0", type="deploy")
    assert " cause: s2, " in stage.brief().data["summary"]
