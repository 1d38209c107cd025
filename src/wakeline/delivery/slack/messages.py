"""A firing or a notice as a Slack message."""

import msgspec

from wakeline.briefing.rendering import digest
from wakeline.briefing.wording import safe
from wakeline.delivery.dispatch import read_dispatch
from wakeline.delivery.slack import blocks
from wakeline.delivery.slack.blocks import Message
from wakeline.delivery.slack.status import Status, reach
from wakeline.model.firings import Firing
from wakeline.model.outlines import Outline

_AGAIN = {"opened": "Opened.", "escalated": "Now {}.", "reminder": "Still open."}


def message(
    firing: Firing, public_url: str | None, *, in_thread: bool, status: Status | None = None
) -> Message:
    """With a `status`, a thread's first message shows the incident as it is now."""
    dispatch, outline = read_dispatch(firing), firing.grounds.outline
    subject = dispatch.title or " · ".join(dict.fromkeys((safe(firing.trigger), safe(firing.key))))
    # The briefing's headline is in the dispatch a moment before it is in the incident.
    if status and outline and (status.is_explained or status.title != outline.title):
        subject = safe(status.title, blocks.HEADER)
    if firing.notice:
        lead, texts = dispatch.payload, [dispatch.payload]
    else:
        briefing = msgspec.json.decode(dispatch.briefing)
        why, changed = digest.why(briefing), digest.findings(briefing)
        lead = subject if outline else f"{subject}. {briefing.get('headline') or why}"
        again = _AGAIN[outline.occasion].format(outline.severity) if outline else "Fired again."
        texts = [f"{again} {why}"] if in_thread else [briefing.get("summary", ""), why, changed]
        if outline and not status:
            texts.insert(1 if in_thread else 0, _reach(outline))
        if outline and outline.escalation:
            place = 0 if status else 1
            texts[place:place] = outline.escalation.paragraphs
    parts = [] if in_thread else [blocks.header(subject)]
    parts += status.blocks(with_title=not outline) if status else []
    parts += [blocks.section(text) for text in texts if text.strip()]
    if not firing.notice:
        parts.append(
            blocks.pointer("The whole briefing", public_url, "firings", firing.dispatch_id)
        )
    sent = blocks.message(lead, parts)
    # A reply notifies only those who follow the thread.
    return sent | {"reply_broadcast": True} if in_thread and _has_escalated(firing) else sent


def _has_escalated(firing: Firing) -> bool:
    outline = firing.grounds.outline
    return outline is not None and outline.occasion == "escalated" and not firing.notice


def _reach(outline: Outline) -> str:
    names = [one.service or one.key for one in outline.members]
    return reach(outline.severity, outline.member_count, names)
