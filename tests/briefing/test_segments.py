"""The label value in which a failure rate rose, among sparse and noisy combinations."""

from itertools import product

import pytest

from tests.briefing.stage import changes

LABELS = {"cdn": "abcde", "device": ["tv", "phone", "web"], "bitrate": ["500", "2000", "4000"]}


def totals(stage, part="failures", whole="requests", is_bad=lambda **_: False, minutes=12):
    """A few combinations are large and most are small or absent. Each has a rate of its own."""
    draw = stage.random
    for values in product(*LABELS.values()):
        labels = dict(zip(LABELS, values, strict=True))
        size, usual = draw.lognormvariate(3, 1), draw.uniform(0.01, 0.05)
        for minute in range(-minutes, 0):
            if count := int(size * draw.lognormvariate(0, 0.4)) * (draw.random() > 0.2):
                rate = usual * draw.lognormvariate(0, 0.3)
                rate += 0.2 * (minute >= -2 and is_bad(**labels))
                failed = sum(draw.random() < rate for _ in range(count))
                numbers = {whole: count, part: failed if part == "failures" else count - failed}
                stage.add("plays", 60 * minute + 59, "video", "totals", **labels, **numbers)
    stage.alert("video")
    return stage.brief("video")


@pytest.mark.parametrize(("part", "whole"), [("failures", "requests"), ("x", "y")])
@pytest.mark.parametrize(("field", "value"), [("cdn", "d"), ("device", "tv")])
def test_the_value_at_fault_is_named(stage, part, whole, field, value):
    briefing = totals(stage, part, whole, lambda **labels: labels[field] == value)
    first = changes(briefing)[0]
    assert (first["kind"], first["field"], first["value"]) == ("label", field, value)
    assert first["after"] == pytest.approx(0.23, abs=0.05)
    assert briefing.headline == f"video: failures for {field}={value}"


def test_a_fault_in_one_combination_names_both_its_values(stage):
    briefing = totals(stage, is_bad=lambda cdn, device, **_: (cdn, device) == ("b", "phone"))
    assert "cdn=b" in briefing.headline and "device=phone" in briefing.headline


def test_a_rise_everywhere_is_laid_on_no_value(stage):
    briefing = totals(stage, is_bad=lambda **_: True)
    assert changes(briefing, "label") == []
    assert changes(briefing)[0]["text"].startswith("failures/requests rose from")


def test_noise_alone_is_no_cause(stage):
    briefing = totals(stage)
    assert briefing.data["verdict"] != "likely" and changes(briefing, "label") == []
