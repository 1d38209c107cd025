"""Errors in logs: the exception, who failed first, and what is no news."""

import pytest

from tests.briefing.stage import changes, section, suspects
from tests.connectors.test_stack_traces import PYTHON

SERVICES = ["web", "cart", "ledger"]


@pytest.fixture
def logs(stage):
    """Half an hour of levelled lines, and a way to add more."""

    def log(time, service, text, level="ERROR", **raw):
        line = " ".join(text.split())
        return stage.add("logs", time, service, line, level=level, raw={"message": text, **raw})

    for time in range(-1800, 0, 10):
        for service in SERVICES:
            log(time, service, f"served request {time}", "INFO")
    return log


@pytest.mark.parametrize("as_one_event", [True, False])
def test_one_new_exception_outweighs_a_thousand_new_lines_and_is_shown(stage, logs, as_one_event):
    for number in range(1000):
        logs(-number / 5, "cart", f"warming cache entry {number}", "INFO")
    for line in [PYTHON] if as_one_event else PYTHON.splitlines():
        logs(-20, "ledger", line)
    stage.alert()
    briefing = stage.brief()
    assert (briefing.data["verdict"], briefing.headline) == ("likely", "ledger: KeyError")
    assert "Likely cause: ledger, “KeyError: 'EUR'” in fee_for (payments.py:11)." in briefing.text
    assert [one["stands_out"] for one in briefing.data["suspects"]] == [True, False]


@pytest.mark.parametrize(
    ("lag", "text", "raw"),
    [
        (0.02, "order failed", {}),
        (8, "order failed: HTTP 500", {}),
        (25, "order failed", {"request_id": "r-77"}),
        (-3, "timeout calling ledger", {}),
    ],
    ids=["just after", "a relayed status", "the same request", "named"],
)
def test_the_origin_outranks_a_louder_victim_with_no_caller_field(stage, logs, lag, text, raw):
    logs(-60, "ledger", "balance is negative", request_id="r-77")
    for time in range(0, 30, 2):
        logs(-60 + lag + time, "cart", text, **raw)
    stage.alert()
    first, second = stage.brief().data["suspects"]
    assert (first["entity"], second["follows"]) == ("ledger", "ledger")


def test_a_database_that_sends_nothing_is_the_suspect_of_those_that_cannot_reach_it(stage, logs):
    for time in range(-90, 0, 3):
        logs(time, "cart", "could not connect to db.internal:5432: Connection refused")
        logs(time, "ledger", "dial tcp db.internal:5432: connection refused")
    stage.alert()
    briefing = stage.brief()
    assert suspects(briefing)[0] == "db.internal:5432" and briefing.data["verdict"] == "likely"
    assert "Also affected: cart and ledger." in briefing.data["summary"]


def test_a_services_name_as_an_everyday_word_blames_nobody(stage, logs):
    for time in range(-90, 0, 3):
        logs(time, "web", "the cart is empty")
    stage.alert()
    assert suspects(stage.brief()) == ["web"]


def test_words_make_no_deploy_and_a_level_outweighs_words(stage, logs):
    logs(-30, "web", "LEGACY is deprecated; migrate before the next release", "WARN")
    for time in range(-25, 0):
        logs(time, "cart", "retrying after error, which is expected", "INFO")
    stage.alert()
    briefing = stage.brief()
    assert changes(briefing, "rare_event") == []
    assert (briefing.data["verdict"], briefing.headline) == ("no clear cause", "")
    assert briefing.data["summary"] == "paging fired for web. No clear cause."


def test_two_equal_suspects_are_only_possible(stage, logs):
    for time in range(-90, 0, 3):
        logs(time, "cart", "disk is read-only")
        logs(time - 20, "ledger", "certificate has expired")
    stage.alert()
    data = stage.brief().data
    assert data["verdict"] == "possible" and "It may also be" in data["summary"]
    assert not any(one["stands_out"] for one in data["suspects"])


def test_an_earlier_outage_is_in_neither_the_onset_nor_the_count(stage, logs):
    for time in [*range(-700, -500), *range(-40, 0)]:
        logs(time, "ledger", "lock wait timeout")
    for time in range(-1790, 0, 10):
        took = stage.around(900 if -700 < time < -500 or time > -100 else 30)
        stage.add("metrics", time, "ledger", "sample", latency_ms=took)
    stage.alert()
    told = section(stage.brief(), "What changed")
    assert "error is back after a pause, 40 times, since T-40s" in told
    assert "since T-1m20s" in told and "T-11m" not in told


def test_a_blocking_row_outranks_an_older_rollback(stage, logs):
    stage.add("deploys", -240, "cart", "rolled back to v1")
    row = stage.add("locks", -50, "4711", "alter table stock is blocking 6 sessions", by="pid")
    for time in range(-45, 0, 2):
        logs(time, "cart", "canceling statement due to statement timeout")
    stage.alert()
    assert changes(stage.brief())[0]["event_ids"] == [row]


def test_customers_that_all_fell_silent_are_one_suspect(stage, logs):
    for time in range(-1800, -200, 20):
        for customer in ("acme", "birch", "corvid", "dunlin"):
            stage.add("orders", time, customer, "order placed", by="customer")
    stage.alert()
    briefing = stage.brief()
    assert len(briefing.data["suspects"]) == 1 and briefing.data["verdict"] != "likely"
    assert "3 other entities changed in the same way" in briefing.text


def test_calls_to_a_bare_address_are_laid_on_the_service_that_is_down(stage, logs):
    for time in range(-200, 0, 20):
        logs(time, "ledger", "restarting failed container", "WARN")
    for time in range(-180, 0):
        logs(time, "web", "rpc error: dial tcp 10.0.3.7:7070: connection refused")
    stage.alert()
    assert suspects(stage.brief())[0] == "ledger"


@pytest.mark.parametrize("began", [-269, -271, -275])
def test_an_error_is_new_wherever_in_a_bucket_it_began(stage, began):
    stage.noise()
    for half in range(2 * began, 0):
        stage.add("logs", half / 2, "cart", "KeyError: 'EUR'")
    stage.alert()
    assert f"new error, {-2 * began} times and none before" in stage.brief().text
