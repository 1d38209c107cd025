"""Which segments of a URL's path are secrets. A random one may be an id, so that is not enough."""

import re
from urllib.parse import unquote

from wakeline.model.redaction import ISSUED_TOKEN

_SHORTEST = 8
_TOKEN_CHARACTERS = re.compile(r"[\w.~:+/=-]+", re.ASCII)
# In the singular only: after `tokens` or `secrets` comes the id of one.
_NAMES_A_SECRET = re.compile(
    r"(token|secret|passw(or)?d|credential|signature"
    r"|(^|[-_]|api|app|access|auth|secret|private|client|user|licen[sc]e|subscription)key"
    r"|(^|[-_])(pass|pwd|sig))$",
    re.IGNORECASE,
)
_MAY_NAME_A_SECRET = ("auth", "authorization", "code", "appid")
_HEX_ID = re.compile(r"[0-9a-f-]+", re.IGNORECASE)
# As in `sessions`, `signInWithPassword`, `oauth2`, `v1beta1`, `PROJ` and `2026`.
_WORD = re.compile(
    r"[A-Z]?[a-z]{1,20}+(?:[A-Z][a-z]{1,20}+)*+\d{0,2}|v\d(?:alpha|beta)\d?|[A-Z]{1,5}|\d{0,4}"
)


def is_path_token(segment: str, previous: str) -> bool:
    """Whether it has an issuer's prefix, or follows a segment that is named like a secret."""
    text = unquote(segment)
    if len(text) < _SHORTEST or not _TOKEN_CHARACTERS.fullmatch(text) or _is_plain(text):
        return False
    if ISSUED_TOKEN.match(text) or _NAMES_A_SECRET.search(previous):
        return True
    return previous.lower() in _MAY_NAME_A_SECRET and not _HEX_ID.fullmatch(text)


def bare_token(segment: str) -> str:
    """As its issuer would echo it: without Telegram's `bot`, or a file's ending."""
    return re.sub(r"^bot(?=\d+:)|\.[a-z]{2,6}$", "", unquote(segment))


def _is_plain(text: str) -> bool:
    return text.isdigit() or all(map(_WORD.fullmatch, re.split(r"[-_.:]", text)))
