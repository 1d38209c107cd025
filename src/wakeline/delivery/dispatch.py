"""The JSON body that subscribers get."""

from collections.abc import Sequence

import msgspec

from wakeline.briefing.request import Briefing, BriefingRequest, Cause
from wakeline.briefing.wording import safe
from wakeline.catalog.catalog import Entries
from wakeline.model.durations import MINUTE, format_duration, parse_duration
from wakeline.model.firings import Firing
from wakeline.model.runs import run_id_of
from wakeline.model.times import iso
from wakeline.model.triggers import TriggerSpec

_ENDINGS: dict[str | None, str] = {
    "clear": "The condition no longer holds.",
    "sender": "Its sender says that it has recovered.",
    "expired": "Nothing has been heard of it for long, so it may not have recovered.",
    "trigger_changed": "Its trigger was paused or changed, so it may not have recovered.",
    "user": "A user closed it.",
}


class Dispatch(msgspec.Struct):
    """What is read back from a stored body."""

    payload: str = ""
    briefing: msgspec.Raw = msgspec.Raw(b"null")


def read_dispatch(firing: Firing) -> Dispatch:
    return msgspec.json.decode(firing.body or b"{}", type=Dispatch)


def briefing_requests(firings: Sequence[Firing], catalog: Entries) -> list[BriefingRequest]:
    """For firings of one version of one trigger. They share a moment, and so most of the work."""
    spec = TriggerSpec.model_validate(firings[0].grounds.trigger)
    sources = catalog.views(catalog.context_of(spec), spec.project)
    window = spec.emit.context_window
    if spec.condition.every and "context_window" not in spec.emit.model_fields_set:
        window = spec.condition.every
    at = max(firing.fired_at for firing in firings)
    upto = max(firing.grounds.upto for firing in firings)
    return [
        BriefingRequest(
            sources=sources,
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
        )
        for firing in firings
    ]


def dispatch_body(firing: Firing, briefing: Briefing, agents: Sequence[str]) -> bytes:
    body = _envelope(firing) | {
        "payload": briefing.text,
        "briefing": briefing.data,
        "run_ids": [run_id_of(firing.dispatch_id, agent) for agent in agents],
    }
    if firing.grounds.ranked:
        body["entities"] = [key for key, _ in firing.grounds.ranked]
    return msgspec.json.encode(body)


def resolved_body(notice: Firing) -> bytes:
    grounds = notice.grounds
    opened_at = grounds.opened_at or notice.fired_at
    lasted = format_duration(max(1, (notice.fired_at - opened_at) // MINUTE) * MINUTE)
    subject = f"{safe(notice.trigger)} · {safe(notice.key)}"
    text = f"Resolved after {lasted}: {subject}. {_ENDINGS[grounds.ending]}"
    return notice_body(notice, text, ending=grounds.ending, opened_at=iso(opened_at))


def notice_body(notice: Firing, text: str, **fields: object) -> bytes:
    body = _envelope(notice) | {"event": notice.notice, **fields, "payload": text}
    return msgspec.json.encode(body)


def _envelope(firing: Firing) -> dict[str, object]:
    return {
        "dispatch_id": firing.dispatch_id,
        "incident_id": firing.incident,
        "trigger": firing.trigger,
        "project": firing.project,
        "projects": [firing.project],
        "kind": firing.kind,
        "key": firing.key,
        "fired_at": iso(firing.fired_at),
    }
