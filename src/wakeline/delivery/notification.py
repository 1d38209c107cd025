"""A firing or a notice in the words that a person gets, before a channel lays them out."""

from dataclasses import dataclass

import msgspec

from wakeline.briefing.rendering import digest
from wakeline.briefing.wording import listed, safe
from wakeline.delivery.dispatch import read_dispatch
from wakeline.model.firings import TEST_KIND, Firing
from wakeline.model.outlines import Outline
from wakeline.model.values import counted

_MOST_NAMED = 8
_AGAIN = {"escalated": "The severity has risen", "reminder": "Still open"}


@dataclass(frozen=True)
class Notification:
    """All is redacted, and nothing is escaped."""

    title: str
    lead: list[str]  # paragraphs: what is wrong, and why a person is told
    digest: list[str]  # paragraphs: the briefing in short
    briefing: str
    link: str | None


def notification_of(firing: Firing, public_url: str | None) -> Notification:
    dispatch, outline = read_dispatch(firing), firing.grounds.outline
    if firing.notice == TEST_KIND:
        return Notification("A test from Wakeline", [dispatch.payload], [], "", None)
    names = dict.fromkeys((safe(firing.trigger), safe(firing.key)))
    title = dispatch.title or (safe(outline.title, 200) if outline else " · ".join(names))
    path = f"incidents/{firing.incident}" if outline else f"firings/{firing.dispatch_id}"
    link = f"{public_url.rstrip('/')}/{path}" if public_url else None
    if firing.notice:
        return Notification(title, [dispatch.payload], [], "", link)
    briefing = msgspec.json.decode(dispatch.briefing)
    lead = [_extent(outline)] if outline else []
    if outline and outline.escalation:
        lead += outline.escalation.paragraphs
    short = briefing.get("summary", ""), digest.why(briefing), digest.findings(briefing)
    return Notification(title, lead, [*filter(None, short)], dispatch.payload, link)


def _extent(outline: Outline) -> str:
    names = [*dict.fromkeys(one.service or one.key for one in outline.members)]
    alerts = f"{counted(outline.member_count, 'alert')} on {listed(names, _MOST_NAMED)}"
    parts = _AGAIN.get(outline.occasion), outline.severity.capitalize(), alerts
    return " · ".join(filter(None, parts))
