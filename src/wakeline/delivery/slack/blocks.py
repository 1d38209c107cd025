"""The parts of Slack messages and forms.

All that can come from an event or a user is escaped and goes into `plain_text`, where Slack sees no
mention, link or markup.
"""

from typing import Any

Message = dict[str, Any]
Block = dict[str, Any]

# Slack's limits.
HEADER = 150
LABEL = 75
_SECTION = 3000

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def message(lead: str, blocks: list[Block]) -> Message:
    return {
        "text": _fitted(lead.partition("\n")[0], 2 * HEADER),  # for notifications
        "blocks": blocks,
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text, HEADER)}


def section(text: str) -> Block:
    return {"type": "section", "text": plain(text, _SECTION)}


def pointer(title: str, public_url: str | None, kind: str, name: str) -> Block:
    """To a page of the console, or else to the command of the same name."""
    where = f"`wakeline {kind} {name}`"
    if public_url:
        where = f"<{public_url.rstrip('/').translate(_ESCAPES)}/{kind}/{name}|open>"
    text = {"type": "mrkdwn", "text": f"{title}: {where}", "verbatim": True}
    return {"type": "context", "elements": [text]}


def plain(text: str, limit: int = LABEL) -> Block:
    return {"type": "plain_text", "text": _fitted(text.strip(), limit), "emoji": False}


def _fitted(text: str, limit: int) -> str:
    """Escaped, and cut between characters. An emoji counts twice, as it may for Slack."""
    pieces = [char.translate(_ESCAPES) for char in text[:limit]]
    size = 0
    for index, piece in enumerate(pieces):
        size += len(piece) + (ord(piece[0]) > 0xFFFF)
        if size >= limit:
            return "".join(pieces[:index]) + "…"
    return "".join(pieces)
