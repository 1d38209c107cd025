"""The JSON body that subscribers get."""

from collections.abc import Sequence

import msgspec

from wakeline.briefing.request import Briefing, BriefingRequest, Cause
from wakeline.briefing.wording import safe
from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Trigger
from wakeline.model.durations import MINUTE, format_duration, parse_duration
from wakeline.model.errors import Damaged
from wakeline.model.firings import Firing
from wakeline.model.outlines import Member
from wakeline.model.runs import run_id_of
from wakeline.model.services import ServiceMap
from wakeline.model.times import iso
from wakeline.model.triggers import TriggerSpec

_TITLE_LENGTH = 200
_ENDINGS: dict[str | None, str] = {
    "clear": "The condition no longer holds.",
    "sender": "Its sender says that it has recovered.",
    "expired": "Nothing has been heard of it for long, so it may not have recovered.",
    "trigger_changed": "Its trigger was paused or changed, so it may not have recovered.",
    "superseded": "A new alert has begun another incident.",
    "trigger_removed": "Its trigger was deleted, so it may not have recovered.",
    "user": "A user closed it.",
}


class Dispatch(msgspec.Struct):
    """What is read back from a stored body."""

    payload: str = ""
    title: str | None = None
    incident_id: str | None = None
    briefing: msgspec.Raw = msgspec.Raw(b"null")


def read_dispatch(firing: Firing) -> Dispatch:
    try:
        return msgspec.json.decode(firing.body or b"{}", type=Dispatch)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Damaged("the control store", f"{firing.dispatch_id} cannot be read") from None


def briefing_requests(
    firings: Sequence[Firing], catalog: Entries, services: ServiceMap
) -> list[BriefingRequest]:
    """For firings of one version of one trigger. They share a moment, and so most of the work."""
    spec = TriggerSpec.model_validate(firings[0].grounds.trigger)
    window = spec.emit.context_window
    if spec.condition.every and "context_window" not in spec.emit.model_fields_set:
        window = spec.condition.every
    at = max(firing.fired_at for firing in firings)
    upto = max(firing.grounds.upto for firing in firings)
    return [
        BriefingRequest(
            sources=catalog.views(_context(firing, spec, catalog), spec.project),
            selector=firing.grounds.selector,
            at=at,
            window=parse_duration(window),
            upto=upto,
            budget=spec.emit.budget,
            cause=Cause(
                spec,
                firing.key,
                firing.grounds.observed,
                firing.grounds.window_end,
                tuple(firing.grounds.ranked),
                firing.grounds.entities,
            ),
            incident=firing.grounds.outline,
            project=spec.project,
            services=services,
        )
        for firing in firings
    ]


def _context(firing: Firing, spec: TriggerSpec, catalog: Entries) -> list[str]:
    """An incident's briefing reads what those of its members' triggers would."""
    outline, triggers = firing.grounds.outline, catalog.all(Trigger)
    names = {member.trigger for member in outline.members} & triggers.keys() if outline else ()
    others = (triggers[name].spec for name in sorted(names))
    specs = [spec, *(one for one in others if one.project == spec.project)]
    return [source for one in specs for source in catalog.context_of(one)]


def dispatch_body(firing: Firing, briefing: Briefing, agents: Sequence[str]) -> bytes:
    body = _envelope(firing) | {
        "payload": briefing.text,
        "briefing": briefing.data,
        "run_ids": [run_id_of(firing.dispatch_id, agent) for agent in agents],
    }
    if firing.grounds.ranked:
        body["entities"] = [key for key, _ in firing.grounds.ranked]
    if outline := firing.grounds.outline:
        body |= {
            "title": briefing.headline or safe(outline.title, _TITLE_LENGTH),
            "severity": outline.severity,
            "occasion": outline.occasion,
            "opened_at": iso(firing.grounds.opened_at or firing.fired_at),
            "members": [_member(member) for member in outline.members],
            "member_count": outline.member_count,
        }
        if outline.escalation:
            body["escalation"] = outline.escalation
    return msgspec.json.encode(body)


def _member(member: Member) -> dict[str, object]:
    return {
        "trigger": member.trigger,
        "key": member.key,
        "service": member.service or None,
        "name": safe(member.name),
        "severity": member.severity,
        "joined_at": iso(member.joined_at),
        "reason": safe(member.reason, _TITLE_LENGTH) or None,
    }


def resolved_body(notice: Firing, headline: str | None = None) -> bytes:
    grounds = notice.grounds
    opened_at = grounds.opened_at or notice.fired_at
    lasted = format_duration(max(1, (notice.fired_at - opened_at) // MINUTE) * MINUTE)
    fields: dict[str, object] = {"ending": grounds.ending, "opened_at": iso(opened_at)}
    subject = f"{safe(notice.trigger)} · {safe(notice.key)}"
    if grounds.outline:
        subject = fields["title"] = headline or safe(grounds.outline.title, _TITLE_LENGTH)
    if grounds.merged_into:
        fields["merged_into"] = grounds.merged_into
        text = f"Merged into {grounds.merged_into} after {lasted}: {subject}. It goes on there."
    else:
        text = f"Resolved after {lasted}: {subject}. {_ENDINGS[grounds.ending]}"
    return notice_body(notice, text, **fields)


def notice_body(notice: Firing, text: str, **fields: object) -> bytes:
    body = _envelope(notice) | {"event": notice.notice, **fields, "payload": text}
    return msgspec.json.encode(body)


def _envelope(firing: Firing) -> dict[str, object]:
    return {
        "dispatch_id": firing.dispatch_id,
        "incident_id": firing.incident,
        "episode_id": firing.episode,
        "per": firing.per,
        "trigger": firing.trigger,
        "project": firing.project,
        "projects": [firing.project],
        "kind": firing.kind,
        "key": firing.key,
        "fired_at": iso(firing.fired_at),
    }
