"""Values as people read them; the templates' filters."""

import re
from collections.abc import Callable
from textwrap import dedent
from typing import Any

import msgspec
from markupsafe import Markup

from wakeline.console.wording import ANONYMOUS, plain
from wakeline.model.access import ANYONE
from wakeline.model.conditions import Condition
from wakeline.model.durations import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Micros,
    format_duration,
    length_of_time,
)
from wakeline.model.errors import Invalid
from wakeline.model.times import iso, parse_time, to_datetime
from wakeline.model.values import as_text, counted, plain_number

_EVENT_ID = re.compile(r"(?<![\w.=/:-])(e[0-9]{1,18})(?![\w=/-])")
_CODE = re.compile(r"`([^`]+)`")
_NAME = re.compile(r"(?<= )'([^']+)'(?!\w)")
_FENCE = re.compile(r"^ *```\w*$", re.MULTILINE)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|\+00:00)")
_UNITS = (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", SECOND))
_LONGEST_JSON = 200_000


def instant(time: str | Micros) -> Micros:
    return parse_time(time) if isinstance(time, str) else time


def absolute(time: str | Micros, now: Micros) -> str:
    """In UTC, as briefings are; with the year only if it is another."""
    moment = to_datetime(instant(time))
    year = "" if moment.year == to_datetime(now).year else f" {moment.year}"
    return f"{moment:%b} {moment.day}{year} {moment:%H:%M:%S}"


def relative(time: str | Micros, now: Micros) -> str:
    """`console.js` does the same as time passes."""
    elapsed = now - instant(time)
    for unit, size in _UNITS:
        if amount := abs(elapsed) // size:
            return f"{amount}{unit} ago" if elapsed > 0 else f"in {amount}{unit}"
    return "now"


def number(value: float) -> str:
    """Whole numbers in full, and others to a precision that can be taken in at a glance."""
    value = plain_number(float(value))
    if isinstance(value, int) or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def reading(value: float | None, in_percent: bool) -> str:
    """A condition's value, in the unit of its predicate."""
    if value is None:
        return ""
    return f"{number(100 * value)}%" if in_percent else number(value)


def who(name: str) -> str:
    return ANONYMOUS if name == ANYONE.name else name


def sentence(text: str) -> str:
    """An error's message, which is written to follow a colon, standing alone."""
    is_word = text.partition(" ")[0].isalpha()
    return text[:1].upper() + text[1:] if is_word else text


def pretty_json(value: object) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    if len(text) > _LONGEST_JSON:
        return f"{text[:_LONGEST_JSON]}\n… and {len(text) - _LONGEST_JSON:,} more characters"
    return text


def cited(text: str) -> Markup:
    """Text, with each event id in it a link to that event."""
    pieces = _EVENT_ID.split(text)
    link = Markup('<a class="cite" href="/events/{0}">{0}</a>')
    return Markup().join(link.format(p) if i % 2 else p for i, p in enumerate(pieces))


def timed(text: str, now: Micros) -> str:
    """A message, with its timestamps written as other times are."""

    def written(match: re.Match[str]) -> str:
        try:
            return absolute(match[0], now)
        except Invalid:  # a message can quote what a user wrote
            return match[0]

    return _TIMESTAMP.sub(written, text)


def prose(text: str) -> Markup:
    """Text in which `backticks` hold code."""
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(p) if i % 2 else p for i, p in enumerate(_CODE.split(text)))


def message(text: str) -> Markup:
    """An error or a warning, standing alone."""
    return prose(sentence(plain(str(text))))


def named(text: str) -> Markup:
    """With the names that it quotes in bold."""
    bold = Markup("<strong>{}</strong>")
    return Markup().join(bold.format(p) if i % 2 else p for i, p in enumerate(_NAME.split(text)))


def listed(value: object) -> str:
    """A value, or a list's values, with none of JSON's punctuation."""
    return ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def blocks(setup: str) -> list[tuple[bool, str]]:
    """A connector's set-up text as paragraphs and snippets; True marks a snippet."""
    found = []
    for index, piece in enumerate(_FENCE.split(setup)):
        for block in [piece] if index % 2 else piece.split("\n\n"):
            is_snippet = bool(index % 2) or block.lstrip("\n").startswith("    ")
            found += [(is_snippet, dedent(block).strip())] if block.strip() else []
    return found


FILTERS: dict[str, Callable[..., Any]] = {
    "absolute": absolute,
    "blocks": blocks,
    "cited": cited,
    "condition": lambda declared: str(Condition.model_validate(declared)),
    "counted": counted,
    "duration": format_duration,
    "instant": instant,
    "iso": lambda time: iso(instant(time)),
    "length_of_time": length_of_time,
    "listed": listed,
    "message": message,
    "named": named,
    "number": number,
    "plain": plain,
    "pretty_json": pretty_json,
    "prose": prose,
    "reading": reading,
    "relative": relative,
    "sentence": sentence,
    "text": as_text,
    "timed": timed,
    "who": who,
}
