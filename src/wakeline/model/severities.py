"""How grave an alert is."""

from typing import get_args

from wakeline.model.outlines import Severity

_IN_ORDER: tuple[Severity, ...] = get_args(Severity)
_SPELLINGS: dict[str, Severity] = {
    **dict.fromkeys(("info", "information", "informational", "notice", "none", "p5"), "info"),
    **dict.fromkeys(("warning", "warn", "minor", "low", "medium", "p3", "p4"), "warning"),
}


def severity_of(word: str | None) -> Severity | None:
    """None if there is no word. One that is not known is taken for the gravest."""
    spelling = (word or "").strip().lower()
    return _SPELLINGS.get(spelling, "critical") if spelling else None


def rank(severity: Severity) -> int:
    return _IN_ORDER.index(severity)
