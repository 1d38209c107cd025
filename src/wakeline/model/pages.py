"""How a page in PagerDuty is marked as Wakeline's own."""

import re

ECHO = "page."  # begins the type of each event that PagerDuty sends back about one

_MARK = re.compile(r"wakeline-(?:inc|test)_[0-9a-f]{16}")


def dedup_key(incident: str) -> str:
    return f"wakeline-{incident}"


def is_own_page(*texts: str) -> bool:
    return any(map(_MARK.search, texts))
