"""How bad a kind of event is. A level or a status decides; words count only where there is none."""

import re
from enum import IntEnum

from wakeline.briefing import vocabulary
from wakeline.connectors.conventions import level_of
from wakeline.connectors.stack_traces import is_frame, thrown_in

_START = 120  # characters in which a line gives its level
_LEVEL_FIELD = re.compile(r'(?i)\b(?:level|lvl|severity)"?[=:] ?"?(\w+)')
_LEVEL = re.compile(
    r"\b(DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL|PANIC)\b"
    r"|^[^A-Za-z]*(?:[TZ][^A-Za-z]*)*+(?i:(debug|info|notice|warn|warning|error|crit|fatal|normal))\b"
    r"|^([IWEF])\d{4} \d\d:"  # glog and klog
)
_LETTERS = {"I": "info", "W": "warn", "E": "error", "F": "fatal"}
_REJECTED = re.compile(r"\b4(?:\d\d|xx)\b")
_NO_LEVELS = ("log", "alert", "trace")  # as event types


class Severity(IntEnum):
    PLAIN = 0
    WARNING = 1
    TROUBLE = 2  # a warning, or a line with no level, that tells of a failure
    ERROR = 3
    EXCEPTION = 4


def severity_of(outcome: str, event_type: str, text: str, *, sounds_bad: bool) -> Severity:
    """`outcome` holds the values of labels such as `level` and `status`."""
    level = _level(outcome, event_type, text)
    if level in ("debug", "info"):
        return Severity.WARNING if _REJECTED.search(outcome) else Severity.PLAIN
    if not (level or sounds_bad):
        return Severity.WARNING if _REJECTED.search(outcome) else Severity.PLAIN
    if level != "warn" and thrown_in(text):
        return Severity.EXCEPTION
    if is_frame(text[:_START]) and len(text) < 4 * _START:
        return Severity.PLAIN
    if level in ("error", "fatal"):
        return Severity.ERROR
    return Severity.TROUBLE if sounds_bad else Severity.WARNING


def _level(outcome: str, event_type: str, text: str) -> str | None:
    levels = {word: level_of(word) for word in outcome.split()}
    if any(vocabulary.is_failed_outcome(word) for word, level in levels.items() if not level):
        return "error"
    if level := next(filter(None, levels.values()), None):
        return level
    if event_type == "span":
        return "info"
    if event_type.lower() not in _NO_LEVELS and (level := level_of(event_type)):
        return level
    if found := _LEVEL.search(text, 0, _START) or _LEVEL_FIELD.search(text):
        word = found[found.lastindex or 0]
        return "info" if word.lower() == "normal" else level_of(_LETTERS.get(word, word))
    return None
