"""A firing or a notice as a Slack message.

All that can come from an event is escaped and goes into `plain_text`, where Slack sees no mention,
link or markup.
"""

from typing import Any

import msgspec

from wakeline.briefing.rendering import digest
from wakeline.briefing.wording import safe
from wakeline.delivery.dispatch import read_dispatch
from wakeline.model.firings import Firing
from wakeline.model.outlines import Outline
from wakeline.model.values import counted

Message = dict[str, Any]

# Slack's limits.
_HEADER = 150
_SECTION = 3000

_MOST_NAMED = 8
_AGAIN = {"opened": "Opened.", "escalated": "Now {}.", "reminder": "Still open."}
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def message(firing: Firing, public_url: str | None, *, in_thread: bool) -> Message:
    dispatch = read_dispatch(firing)
    subject = dispatch.title or " · ".join(dict.fromkeys((safe(firing.trigger), safe(firing.key))))
    if firing.notice:
        lead, texts = dispatch.payload, [dispatch.payload]
    else:
        briefing = msgspec.json.decode(dispatch.briefing)
        why, changed = digest.why(briefing), digest.findings(briefing)
        outline = firing.grounds.outline
        lead = subject if outline else f"{subject}. {briefing.get('headline') or why}"
        again = _AGAIN[outline.occasion].format(outline.severity) if outline else "Fired again."
        texts = [f"{again} {why}"] if in_thread else [briefing.get("summary", ""), why, changed]
        if outline:
            texts.insert(1 if in_thread else 0, _reach(outline))
            texts[1:1] = outline.escalation.paragraphs if outline.escalation else ()
    blocks = [] if in_thread else [_block("header", subject, _HEADER)]
    blocks += [_block("section", text, _SECTION) for text in texts if text.strip()]
    if not firing.notice:
        blocks.append({"type": "context", "elements": [_pointer(firing, public_url)]})
    sent: Message = {
        "text": _fitted(lead.partition("\n")[0], 2 * _HEADER),  # for notifications
        "blocks": blocks,
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }
    # A reply notifies only those who follow the thread.
    return sent | {"reply_broadcast": True} if in_thread and _has_escalated(firing) else sent


def _has_escalated(firing: Firing) -> bool:
    outline = firing.grounds.outline
    return outline is not None and outline.occasion == "escalated" and not firing.notice


def _reach(outline: Outline) -> str:
    names = [*dict.fromkeys(safe(one.service or one.key) for one in outline.members)]
    more = " and more" if len(names) > _MOST_NAMED else ""
    alerts = counted(outline.member_count, "alert")
    return f"{outline.severity.capitalize()} · {alerts} on {', '.join(names[:_MOST_NAMED])}{more}"


def _pointer(firing: Firing, public_url: str | None) -> dict[str, object]:
    where = f"`wakeline firings {firing.dispatch_id}`"
    if public_url:
        where = f"<{public_url.rstrip('/').translate(_ESCAPES)}/firings/{firing.dispatch_id}|open>"
    return {"type": "mrkdwn", "text": f"The whole briefing: {where}", "verbatim": True}


def _block(kind: str, text: str, limit: int) -> dict[str, object]:
    fitted = _fitted(text.strip(), limit)
    return {"type": kind, "text": {"type": "plain_text", "text": fitted, "emoji": False}}


def _fitted(text: str, limit: int) -> str:
    """Escaped, and cut between characters. An emoji counts twice, as it may for Slack."""
    pieces = [char.translate(_ESCAPES) for char in text[:limit]]
    size = 0
    for index, piece in enumerate(pieces):
        size += len(piece) + (ord(piece[0]) > 0xFFFF)
        if size >= limit:
            return "".join(pieces[:index]) + "…"
    return "".join(pieces)
