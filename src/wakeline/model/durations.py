"""Durations and instants are whole microseconds; users write them as `30s`, `5m`, `2h`, `1d`."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from wakeline.model.errors import Invalid

Micros = int

MILLISECOND: Micros = 1_000
SECOND: Micros = 1_000 * MILLISECOND
MINUTE: Micros = 60 * SECOND
HOUR: Micros = 60 * MINUTE
DAY: Micros = 24 * HOUR

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
# A capital M is left out: some people mean months by it.
_SPELLING = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)\s*([smhdSHD])\s*")
_LONGEST = 36_500 * DAY


def parse_duration(text: str, field: str | None = None) -> Micros:
    match = _SPELLING.fullmatch(text)
    if not match:
        raise Invalid(
            f"{text[:40]!r} is not a duration; write one number and s, m, h or d, such as 90s",
            field=field,
        )
    duration = round(float(match[1]) * _UNITS[match[2].lower()])
    if duration > _LONGEST:
        raise Invalid(f"{text[:40]!r} is over the limit of 36500d", field=field)
    return duration


def format_duration(duration: Micros) -> str:
    """The largest unit that divides it; `parse_duration` reads the result back."""
    for unit, size in _UNITS.items():
        if duration and duration % size == 0:
            return f"{duration // size}{unit}"
    return f"{duration / SECOND:f}".rstrip("0").rstrip(".") + "s"


def length_of_time(elapsed: Micros) -> str:
    """To its two largest units: `2h 5m`."""
    parts: list[str] = []
    for unit, size in _UNITS.items():
        amount, elapsed = divmod(elapsed, size)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return " ".join(parts[:2]).strip() or "0s"


def _checked(value: object) -> str:
    parse_duration(str(value))
    return str(value).strip()


def _positive(text: str) -> str:
    if parse_duration(text) == 0:
        raise Invalid("must be longer than 0s")
    return text


Duration = Annotated[str, BeforeValidator(_checked)]
PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
