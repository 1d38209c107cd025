import re

import pytest

from tests.briefing.stage import changes, section, suspects
from wakeline.briefing.reading import scope


def poll(stage, key, field, state_at, *, declared=True, **labels):
    for time in range(-1790, 0, 15):
        value = {field: state_at(time)}
        fields = value if declared else {"raw": value}
        stage.add(
            "targets", time, key, f"{key} {value[field]}" if declared else key, **fields, **labels
        )


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("since", [-10, -200])
def test_a_target_that_went_down_is_first_from_its_first_poll(stage, declared, since):
    poll(stage, "cart", "health", lambda _: "up", declared=declared)
    poll(stage, "mail", "health", lambda _: "down", declared=declared)
    poll(stage, "ledger", "health", lambda t: "down" if t >= since else "up", declared=declared)
    stage.alert("ledger")
    briefing = stage.brief("ledger")
    assert suspects(briefing) == ["ledger"]
    [change] = changes(briefing)
    assert change["text"].startswith("health changed from up to down, since T-")
    assert (change["kind"], change["was"], change["value"]) == ("state", "up", "down")


def test_one_of_several_instances_that_went_down_is_named(stage):
    for host in "abc":
        state_at = lambda t, host=host: "lost" if host == "b" and t > -200 else "running"  # noqa: E731
        poll(stage, "ledger", "state", state_at, instance=f"host-{host}")
    stage.alert()
    told = section(stage.brief(), "What changed")
    assert "1. ledger: state=lost appeared beside running on 13 events" in told
    assert "instance=host-b is on 100% of the 13 failing events" in told


def test_an_earlier_blip_does_not_hide_an_outage_and_a_recovery_does_not_stand_out(stage):
    poll(stage, "ledger", "health", lambda t: "down" if t > -100 or -1500 < t < -1470 else "up")
    poll(stage, "cart", "health", lambda t: "up" if t > -100 else "down")
    assert suspects(stage.read()) == ["ledger"]


def test_a_field_that_always_varies_has_no_state(stage):
    poll(stage, "web", "state", lambda _: stage.random.choice(["idle", "busy", "failed"]))
    poll(stage, "cart", "status", lambda t: "404" if t > -10 else "200")
    assert suspects(stage.read()) == []


def test_a_new_version_is_a_deploy_though_no_event_announced_it(stage):
    for time in range(-1790, 0, 3):
        new = time > -200
        version, took = ("1.5.0", 900) if new else ("1.4.2", 30)
        stage.add("requests", time, "cart", "served", version=version, took=stage.around(took))
    stage.alert()
    assert "\n1. cart: version changed from 1.4.2 to 1.5.0 at T-3m" in stage.brief().text


@pytest.mark.parametrize(
    "line",
    [
        '10.0.0.7 - - "GET /cart HTTP/1.1" {} 612 "-" "curl/8.5"',
        "POST /cart {} in 500 ms",
        '{{"msg":"served","status":{},"bytes":404}}',
    ],
)
def test_a_status_that_only_the_text_gives_is_not_folded_away(stage, line):
    for time in range(-1790, 0, 3):
        stage.add("access", time, "web", line.format(502 if time > -120 and time % 2 else 200))
    stage.alert()
    briefing = stage.brief()
    assert "\n1. web: new error (502), 20 times" in briefing.text
    assert [row["count"] for row in briefing.data["timeline"]] == [280, 20, 1]


def test_failures_that_read_like_successes_are_still_traced_to_a_label(stage):
    for time in range(-1790, 0):
        region = stage.random.choice(["eu", "us", "ap"])
        status = 503 if region == "eu" and time > -100 else 200
        stage.add("requests", time, "web", "request served", status=status, region=region)
    [label] = changes(stage.read(), "label")
    assert (label["field"], label["value"], label["after"]) == ("region", "eu", 1)


def test_a_deploy_that_also_changes_a_version_is_told_once(stage):
    for time in range(-1700, -600, 200):
        stage.add("releases", time, "web", "released", version="1.4.2")
    stage.add("releases", -100, "web", "released", version="1.5.0")
    stage.alert()
    told = [change["text"] for change in changes(stage.brief()) if "T-1m40s" in change["text"]]
    assert told == ["change at T-1m40s: “released”"]


def test_new_versions_of_over_100_entities_are_seen_in_a_large_source(stage, monkeypatch):
    monkeypatch.setattr(scope, "PAYLOADS", 100)
    for time in range(-1200, 0, 60):
        for number in range(110):
            version = "2" if time > -200 else "1"
            stage.add("requests", time, f"s{number}", "served", version=version)
    stage.alert("s7")
    assert "s7: version changed from 1 to 2" in stage.brief("s7").text


@pytest.mark.parametrize(
    ("regions", "sentence"),
    [
        (
            ["eu", "us", "ap"],
            r"region=eu is on 100% of the [5-9]\d newest failing events \(0% of the",
        ),
        (["eu"], r"region=eu is on 100% of the [5-9]\d newest failing events \(0% of all before"),
    ],
    ids=["some fail", "all fail"],
)
def test_a_large_source_is_sampled_only_as_far_back_as_needed(
    stage, monkeypatch, regions, sentence
):
    monkeypatch.setattr(scope, "PAYLOADS", 100)
    for time in range(-1790, 0):
        region = regions[time % len(regions)] if time > -400 else "us"
        status = 503 if region == "eu" else 200
        stage.add("requests", time, "web", "request served", status=status, region=region)
    assert re.search(sentence, stage.read().text)
