import json
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wakeline.model.conditions import Predicate
from wakeline.model.documents import MAX_DEPTH, parse_document, parse_items
from wakeline.model.durations import MINUTE, SECOND, format_duration, parse_duration
from wakeline.model.errors import Invalid
from wakeline.model.paths import MISSING, getter, leaves
from wakeline.model.templates import Template
from wakeline.model.times import iso, parse_time
from wakeline.model.values import as_number, one_line

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab.0", max_size=3), inner),
    max_leaves=8,
)
ITEMS = st.dictionaries(st.text("ab.0", max_size=3), JSON, max_size=4)


def spliced(*pieces):
    """Texts made of a grammar's own pieces, which get further into a parser than letters do."""
    return st.lists(st.sampled_from(pieces) | st.text(max_size=1), max_size=6).map("".join)


def value_or_refusal(parse, text):
    try:
        return parse(text)
    except Invalid as error:
        assert error.message
        return None


@pytest.mark.parametrize(
    ("text", "duration"), [("90s", 90 * SECOND), ("1.5m", 90 * SECOND), (" 2 H ", 120 * MINUTE)]
)
def test_durations(text, duration):
    assert parse_duration(text) == duration


@pytest.mark.parametrize("text", ["-5m", "5", "1h30m", "500ms", "1w", "1M", "", "999999999d"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(Invalid):
        parse_duration(text)


@given(st.integers(0, 10**14))
def test_a_formatted_duration_reads_back(duration):
    assert parse_duration(format_duration(duration)) == duration


@given(st.text("0123456789.smhdM -e\u0663", max_size=20))
def test_any_text_is_a_duration_or_a_clear_error(text):
    assert (value_or_refusal(parse_duration, text) or 0) >= 0


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14T10:15:00Z",
        "2026-03-14t10:15:00z",
        "2026-03-14T10:15:00.000000000Z",
        "2026-03-14 10:15:00",
        "2026-03-14T12:15:00+02:00",
        "2026-03-14T05:15:00-0500",
        "20260314T101500Z",
        " 2026-03-14 10:15:00 UTC ",
        "2026-03-14 11:15:00 +0100 CET",
        "2026/03/14 10:15",
        "14.03.2026 10:15",
        "3/14/2026 10:15 AM",
        "14/Mar/2026:10:15:00 +0000",
        "Sat, 14 Mar 2026 10:15:00 GMT",
        "Sat Mar 14 2026 12:15:00 GMT+0200 (Eastern European Time)",
        "Sat, 14 Mar 2026 03:15:00 UTC -07:00",
        "Sat, 14 Mar 2026 03:15:00 UTC-7",
        "2026-03-14 15:45:00 GMT +5:30",
        "2026-03-14 11:15:00 (UTC+01:00)",
        "2026-03-14T03:15:00\u221207:00",
        "[14/Mar/2026:11:15:00 +0100]",
        "[Sat Mar 14 10:15:00.000000 2026]",
        '"2026-03-14T10:15:00Z"',
        "2026-03-14 11:15:00.000000000 +0100 CET m=+0.000012345",
        "2026-03-14 07:15:00 -0300 -03",
        "2026-03-14 15:45:00 +0530 IST",
        "2026-03-14T11:15+01:00[Europe/Paris]",
        "2026-03-14T10:15Z[UTC]",
        "2026-03-14 06:15:00 America/New_York",
        "2026-03-14 08:15:00 Etc/GMT+2",
        "Sat Mar 14 03:15:00 PDT 2026",
        "Sat Mar 14 11:15:00 +0100 2026",
        "Sat Mar 14 11:15:00 AM CET 2026",
        "Sat, 14 Mar 2026 11:15:00 +0100 (CET)",
        "Saturday, 14-Mar-26 10:15:00 GMT",
        "Mar 14, 2026, 10:15:00\u202fAM",
        "March 14th, 2026 at 10:15 a.m. UTC",
        "Mar 14, 2026 @ 10:15:00.000",
        "10:15 14-03-2026",
        "14 Mar 2026 10:15:00,000",
        "14-Mar-2026 10:15:00.000",
        "3/14/2026 11:15:00 AM +01:00",
        "3/14/26 10:15",
        "2026-03-14 10:15:00:000",
        "2026-03-14-10.15.00.000000",
        "2026-03-14_10-15-00",
        "2026:03:14 10:15:00",
        "20260314101500",
        20260314101500000,
        "/Date(1773483300000+0100)/",
        1773483300,
        1773483300.0,
        "1773483300",
        1773483300000,
        "1773483300000",
        1773483300000000,
        1773483300000000000,
        1.7734833e18,
    ],
)
def test_times_in_the_usual_spellings(spelling):
    assert iso(parse_time(spelling)) == "2026-03-14T10:15:00+00:00"


@pytest.mark.parametrize(
    ("spelling", "reason"),
    [
        ("03/04/2026 10:15", "day/month"),
        ("2026-03-14 10:15 IST", "offset"),
        ("26/03/14 10:15:00", "year first or last"),
        ("2026-03-14 10:15 +0200 UTC", "two different zones"),
        ("2026-10-25 02:30 Europe/Berlin", "clocks change"),
        ("2026-03-14 10:15 Mars/Base", "not a time"),
        ("2026-03-14 10:15 EST-5", "not a time"),
        ("2026-03-14 10:15:00 +01:75", "not a time"),
        ("2026-03-14+01:00", "not a time"),
        ("2026-03-14 10:15:00 7", "not a time"),
        ("Mar 14 10:15:00", "not a time"),
        ("10:15", "not a time"),
        ("soon", "not a time"),
        ("0001-01-01T00:00:00Z", "not a time"),
        (0, "not a time"),
        (True, "not a time"),
    ],
)
def test_an_ambiguous_time_is_refused_with_the_cause(spelling, reason):
    with pytest.raises(Invalid, match=reason):
        parse_time(spelling)


@given(
    st.integers(10**9, 7 * 10**9),
    st.integers(-12 * 4, 14 * 4),
    st.sampled_from(["%Y-%m-%d %H:%M:%S%z", "%a, %d %b %Y %H:%M:%S %z", "%d/%b/%Y:%H:%M:%S %z"]),
)
def test_a_written_time_reads_back(seconds, quarters, form):
    moment = datetime.fromtimestamp(seconds, timezone(timedelta(minutes=15 * quarters)))
    for spelling in (moment.strftime(form), seconds, seconds * 1000, str(seconds * 10**9)):
        assert parse_time(spelling) == seconds * SECOND


@given(
    JSON
    | spliced(
        *("2026-03-14", "0002-01-01", "9998-12-31", "14 Mar 2026", "2026-W11", "1/2/26", "T", " "),
        *("10:15", ":60", ".5", "24:00", " pm", "Z", "+23:59", "-9999", " GMT", "1e30", "9" * 11),
    )
)
def test_any_value_is_a_time_or_a_clear_error(value):
    instant = value_or_refusal(parse_time, value)
    assert instant is None or parse_time(iso(instant)) == instant


@given(spliced(">", "<", "=", " ", "-", ".", "1", "e999", "inf", "nan", "_", "%", "9" * 5000))
def test_any_text_is_a_predicate_or_a_clear_error(text):
    predicate = value_or_refusal(Predicate.parse, text)
    assert predicate is None or abs(predicate.threshold) < float("inf")


@given(
    st.sampled_from([">", ">=", "<", "<=", "=="]), st.floats(-1e99, 1e99), st.text(" ", max_size=2)
)
def test_a_written_predicate_reads_back(sign, number, gap):
    assert Predicate.parse(f"{gap}{sign}{gap}{number!r}{gap}") == Predicate(sign, number)


@pytest.mark.parametrize(
    ("value", "number"),
    [
        (" 12.5 ", 12.5),
        ("1e3", 1000),
        ("NaN", None),
        ("1,234", None),
        (True, None),
        (10**400, None),
    ],
)
def test_numbers(value, number):
    assert as_number(value) == number


@pytest.mark.parametrize(
    ("name", "value"),
    [("a.b", "literal"), ("a.c.0", "first"), ("a.k.8s", "dotted"), ("a.c.9", None), ("x", None)],
)
def test_dotted_names(name, value):
    item = {"a.b": "literal", "a": {"b": "nested", "c": ["first"], "k.8s": "dotted"}}
    assert getter(name)(item) == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"é": NaN}', "at column 7; JSON has no NaN"),
        ('{\n "a": 1,\n}', "trailing comma in object at line 3, column 1"),
        ('{"a": 1}\n// note', "line 2: .* JSON has no comments"),
        ("{'password': 'x'}", "column 2; use straight double quotes$"),
        ("```json\n{}\n```", "remove the Markdown fence"),
        ('{"a": 1}{"a": ', "after its first 8 bytes"),
    ],
)
def test_a_slip_in_json_is_named_with_its_place(text, words):
    with pytest.raises(Invalid, match=words):
        parse_items(text)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_ndjson_has_any_line_ends(end):
    assert [item.raw for item in parse_items(f'{{"a":1}}{end}{{"a":2}}{end}')] == [
        '{"a":1}',
        '{"a":2}',
    ]


@given(ITEMS)
def test_each_listed_field_can_be_read_by_its_name(item):
    for name, _ in leaves(item):
        assert name.count(".") > 4 or getter(name, MISSING)(item) is not MISSING


@given(spliced("a", "b", ".", "0", "-1", "\u00b2", "[0]", "9" * 5000), ITEMS)
@example("a." + "9" * 5000, {"a": [1]})
def test_a_part_found_by_name_keeps_its_own_text(name, item):
    document = parse_document(json.dumps(item).replace("Infinity", "1e999"))
    part = document.at(name)
    assert (part and json.loads(part.raw)) == getter(name)(document.value)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{a.b} {a[b]}", "{v} {v}"),
        ("{v:.1f} {s:.2f} {s:>5}", "1.2 3.00     3"),
        ("{{v}} {ok} {nothing}", "{v} true null"),
        ("{ok:.1q}", "true"),
        ("{v.__class__}", None),
        ("{missing}", None),
    ],
)
def test_templates(template, text):
    item = {"a": {"b": "{v}"}, "v": 1.25, "s": "3", "ok": True, "nothing": None}
    assert Template(template).render(item) == text


@pytest.mark.parametrize("template", ["{a", "a}", "{}", "{a:>99999999}", "{a:{b}}"])
def test_a_broken_template_is_refused(template):
    with pytest.raises(Invalid):
        Template(template)


@given(spliced("{a", "{a:", "{", "}", "}", ".b", "[0]", "!r", ">999", ".999", *"cfd%,_n"), JSON)
@example("{a:c}", 0xD800)
def test_any_template_renders_or_is_a_clear_error(source, value):
    if template := value_or_refusal(Template, source):
        text = template.render({"a": value}) or ""
        assert text.encode(errors="replace").decode() == text  # the store takes only UTF-8


@given(spliced("{", "}", "[", "]", '"a"', ":", ",", "\n", "1e999", "NaN", '"\\ud83d"', "9" * 5000))
def test_any_body_is_items_or_a_clear_error(text):
    assert all(isinstance(item.value, dict) for item in value_or_refusal(parse_items, text) or [])


@given(st.text(max_size=40))
def test_one_line_is_one_line(text):
    assert len(one_line(text, 20).splitlines()) <= 1
    assert len(one_line(text, 20)) <= 20


def test_half_an_emoji_does_not_lose_the_event():
    [item] = parse_items(r'{"a": "cut \ud83d", "b": "\ud83d\ude00", "c": "\\ud83d"}')
    assert item.value == {"a": "cut \ufffd", "b": "\U0001f600", "c": r"\ud83d"}


def test_nesting_is_counted_outside_strings_only():
    brackets = "[" * 2 * MAX_DEPTH
    assert parse_items(json.dumps({"a": brackets}))[0].value == {"a": brackets}
    with pytest.raises(Invalid, match="nested"):
        parse_items('{"a":' * (MAX_DEPTH + 1) + "1" + "}" * (MAX_DEPTH + 1))
