"""Event text made safe to show, and times and numbers as a briefing writes them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from wakeline.model.durations import DAY, HOUR, MINUTE, SECOND, Micros
from wakeline.model.redaction import redact, redact_field
from wakeline.model.times import to_datetime

SEPARATOR = "  ·  "
NAME_LENGTH = 80
_QUOTE_LENGTH = 260
_TIMESTAMP = re.compile(r"^\[?\d{4}-\d\d-\d\d[T ][\d:.,]+(?:Z|[+-][\d:]+)?\]? +")


def safe(text: str, limit: int = NAME_LENGTH) -> str:
    """Redacted, on one line, with nothing invisible and none of a briefing's own separators."""
    return shortened((_safe_name if len(text) <= NAME_LENGTH else _safe)(text), limit)


def _safe(text: str) -> str:
    return redact(_visible(text))


_safe_name = lru_cache(maxsize=1024)(_safe)  # the briefings of an outage repeat the same names


def safe_value(name: str, value: str, limit: int = NAME_LENGTH) -> str:
    return shortened(redact_field(name, _visible(value)), limit)


def with_its_end(text: str, limit: int) -> str:
    """Safe, and cut in the middle: a traceback or a wrapped error has its reason at the end."""
    whole = safe(text, len(text) + _QUOTE_LENGTH)
    end = whole[-(limit // 3) :] if len(whole) > limit >= 3 else ""
    return shortened(whole, limit - len(end)) + end


def quoted(text: str, limit: int, *, keep_end: bool = False) -> str:
    """In quotation marks that the text cannot close."""
    shown = (with_its_end if keep_end else safe)(text, min(limit, _QUOTE_LENGTH))
    return "“" + shown.replace("“", '"').replace("”", '"') + "”"


def undated(line: str) -> str:
    return _TIMESTAMP.sub("", line)


def pair(name: str, value: str, limit: int = NAME_LENGTH) -> str:
    return f"{safe(name)}={safe_value(name, value, limit)}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b, c and 4 more"."""
    shown = [safe(name) for name in names[:most]]
    shown += [f"{len(names) - most:,} more"] if len(names) > most else []
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def lapse(length: Micros) -> str:
    """Such as 9s or 2m05s."""
    return offset(0, length).removeprefix("T-")


def offset(instant: Micros, at: Micros) -> str:
    """Such as T-9s, T-2m05s or T-3h10m."""
    sign, distance = "-" if instant <= at else "+", abs(at - instant)
    for large, small, names in ((DAY, HOUR, "dh"), (HOUR, MINUTE, "hm"), (MINUTE, SECOND, "ms")):
        if distance >= large:
            rest = distance % large // small
            return f"T{sign}{distance // large}{names[0]}" + (f"{rest:02}{names[1]}" * bool(rest))
    return f"T{sign}{distance // SECOND}s"


def utc(instant: Micros, at: Micros | None = None) -> str:
    """The time of day, with the date unless it is that of `at`."""
    same_day = at is not None and instant // DAY == at // DAY
    return to_datetime(instant).isoformat()[11 if same_day else 0 : 19] + "Z"


def figure(number: float) -> str:
    """Three digits that matter, without an exponent in the everyday range."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"


def _visible(text: str) -> str:
    if not text.isprintable():
        # Format characters go without a trace, so that one cannot split a secret's name in two.
        text = "".join(
            char if char.isprintable() else "" if unicodedata.category(char) == "Cf" else " "
            for char in text
        )
    return text.replace("·", "-")


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(0, limit - 1)] + "…"
