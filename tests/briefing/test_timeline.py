"""The folded timeline, what is left out, findings, and a schedule's counts."""

import pytest

from tests.briefing.stage import NOW, changes, section
from wakeline.briefing.rendering.page import NO_EVENTS
from wakeline.model.times import iso


def test_a_line_has_offset_source_text_labels_time_and_id(stage):
    stage.add("alerts", -9, "web", "errors high", value=12)
    briefing = stage.brief()
    assert briefing.text.startswith(
        "=== paging · key=web · window=15m · T=2027-01-15T08:00:00Z ===\n\n"
        "Summary: paging fired for web. No clear cause.\n"
        "Why it fired: trigger paging, max(value) > 0 over 1m, was 1 at T-0s.\n"
    )
    assert section(briefing, "Timeline") == (
        "\n[T-9s] [alerts] errors high  ·  service=web  value=12  ·  07:59:51Z e1"
    )


def test_repeats_fold_into_their_first_and_last_but_outcomes_stay_apart(stage):
    for number in range(100):
        status = "500" if number == 50 else "200"
        stage.add("logs", number - 100, "web", f"GET /items/{number} {status}", status=status)
    briefing = stage.read()
    folded, failed = briefing.data["timeline"]
    assert (folded["id"], folded["count"], folded["last"]["id"]) == ("e1", 99, "e100")
    assert (failed["text"], failed["count"]) == ("GET /items/50 500", 1)
    call = {"window": "15m", "at": iso(NOW), "sources": ["logs"], "limit": 1000}
    assert briefing.data["left_out"] == [
        {
            "source": "logs",
            "events": 97,
            "folded": 97,
            "read": {"selector": {"key_value": "web"}, **call},
        }
    ]


@pytest.mark.parametrize(
    "flood",
    ["GET /orders/{n} 200", "user {word} signed in", "{word} {word}s", "ERROR {word} failed"],
)
def test_rare_events_and_the_firing_one_survive_a_flood(stage, flood):
    stage.add("logs", -800, "web", "deploy v2.4.1 by ci")
    stage.add("logs", -790, "web", "deploy v2.4.2 by ci")
    stage.add("logs", -780, "web", "plan changed", type="audit")
    for number in range(1500):
        text = flood.format(n=number, word=stage.word())
        stage.add("logs", number / 2 - 750, "web", text, value=int(number == 1450))
    briefing = stage.brief(sources=["logs"], budget=4000)
    shown = {row["id"] for row in briefing.data["timeline"]}
    assert {"e1", "e2", "e3", "e1454"} <= shown
    shown |= {row["last"]["id"] for row in briefing.data["timeline"] if "last" in row}
    assert briefing.data["left_out"][0]["events"] == 1503 - len(shown)


def test_a_flood_too_varied_to_list_is_pooled_and_still_counted_exactly(stage):
    stage.add("logs", -800, "web", "deploy v2.4.1 by ci")
    for number in range(10_100):
        text = "cache warmed" if number % 100 == 0 else f"{stage.word()} {stage.word()}"
        stage.add("logs", number / 20 - 750, "web", text)
    briefing = stage.read(budget=30_000)
    counts = {row["text"]: row["count"] for row in briefing.data["timeline"]}
    assert (counts["deploy v2.4.1 by ci"], counts["cache warmed"]) == (1, 101)
    assert sum(counts.values()) == 10_101


def test_the_triggers_filters_do_not_narrow_the_timeline(stage):
    stage.add("alerts", -300, "web", "recovered", state="ok", value=0)
    stage.alert(state="bad")
    briefing = stage.brief(filters=[{"field": "state", "op": "eq", "value": "bad"}])
    assert [row["fired"] for row in briefing.data["timeline"]] == [False, True]


def test_events_that_came_later_than_the_window_is_long_still_show(stage):
    stage.add("deploys", -2500, "web", "v2.4.1")
    stage.alert(time=-2400)
    briefing = stage.brief(late=2400)
    assert [row["id"] for row in briefing.data["timeline"]] == ["e1", "e2"]
    assert briefing.data["window"] == "1h" and "came late" in briefing.text


def test_an_entity_with_no_events_says_so(stage):
    stage.alert("cart")
    assert section(stage.read("web"), "Timeline") == f"\n{NO_EVENTS}"
    assert NO_EVENTS in stage.read("web", sources=()).text


def test_a_source_that_the_request_lacks_appears_nowhere(stage):
    stage.noise(300)
    stage.add("private_deploys", -30, "web", "hushed v1")
    stage.add("findings", -3000, "web", "hushed finding", type="finding")
    stage.alert()
    everything = stage.request()
    assert stage.compose(everything).text.count("hushed") > 2
    allowed = tuple(view for view in everything.sources if view.name in ("logs", "alerts"))
    briefing = stage.brief(sources=["alerts"], views=allowed)
    assert "hushed" not in str(briefing) and "private" not in str(briefing)


def test_earlier_findings_have_their_own_section_and_are_no_evidence(stage):
    stage.add("findings", -5 * 86400, "web", "the disk was full", type="finding")
    stage.add("findings", -60, "web", "a deploy failed", type="finding")
    stage.add("findings", -50, "cart", "not about web", type="finding")
    stage.alert()
    briefing = stage.brief()
    assert [one["text"] for one in briefing.data["findings"]] == [
        "a deploy failed",
        "the disk was full",
    ]
    assert "[T-5d] [findings] the disk was full" in section(briefing, "Earlier findings")
    assert briefing.text.count("a deploy failed") == 1
    assert changes(briefing) == briefing.data["left_out"] == []


def test_a_schedule_counts_each_label_against_the_window_before(stage):
    for time, key, level, count in ((-1000, "web", "INFO", 4), (-100, "cart", "ERROR", 6)):
        for _ in range(count):
            stage.add("logs", time, key, "line", level=level)
    stage.add("logs", -1000, "cart", "line", level="ERROR")

    def summary(**condition):
        return stage.brief("", condition=condition, sources=["logs"], selector={})

    by_level = summary(every="15m", summary_by=["level"])
    assert section(by_level, "Events by level").splitlines()[1:] == [
        "level | now | before | change",
        "  ERROR | 6 | 1 | +5 (x6.0)",
        "  INFO | 0 | 4 | -4 (gone)",
        "total of 2 values | 6 | 5 | +1 (x1.2)",
    ]
    assert by_level.data["left_out"][0]["read"]["selector"] == {"source": "logs"}
    assert "  cart | 6 | 1 |" in section(summary(every="15m"), "Events by key")


def test_folded_readings_show_what_the_newest_one_says(stage):
    for time in range(-300, 0, 30):
        stage.add("metrics", time, "web", "sample", cpu_pct=95 if time > -100 else 20, cores=2)
    assert section(stage.read(), "Timeline").endswith("last T-30s e10: cpu_pct=95")


def test_the_reason_for_firing_says_which_events_were_counted(stage):
    stage.alert(level="page", token="hunter22")
    filters = [
        {"field": "level", "op": "in", "value": ["page", "ticket"]},
        {"field": "token", "op": "eq", "value": "hunter22"},
    ]
    told = "over 1m where level in page|ticket and token = [redacted], was 1 at"
    assert told in stage.brief(filters=filters).text


def test_a_line_that_is_cut_keeps_its_end(stage):
    frames = " ".join(f'File "/srv/app/{name}.py", line 4, in run' for name in "abcdefghijklmnop")
    stage.add("alerts", -9, "web", f"Traceback: {frames} PoolExhausted: none is free", value=1)
    timeline = section(stage.brief(), "Timeline")
    assert (
        "Traceback: " in timeline and "…" in timeline and "PoolExhausted: none is free" in timeline
    )
