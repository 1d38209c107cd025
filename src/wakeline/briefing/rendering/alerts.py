"""The alerts behind a wake: an incident's members, and what a sender's own alert brings along."""

import json
import re
from collections.abc import Sequence
from typing import Any

from wakeline.briefing.reading.timeline import Timeline
from wakeline.briefing.rendering.sections import Section, size_of
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.wording import SEPARATOR, offset, safe
from wakeline.connectors.conventions import ALERTNAME, SEVERITY
from wakeline.model.deadline import Deadline
from wakeline.model.events import Position, StoredEvent
from wakeline.model.outlines import Member
from wakeline.model.paths import leaves
from wakeline.model.selection import Selection
from wakeline.store.events.store import EventStore

_MAX_ALERTS = 12
_LONGEST_LINK = 600
_LONGEST_REASON = 200
_COUNT_OF_THE_REST = 30  # characters
_URL = re.compile(r"https?://\S+")
# Where senders put each kind of link, best first. A rule's annotations come first.
_LINKS = {
    "runbook": (r"(?:annotations\.|labels\.)?(?:runbook|playbook)(?:_?url|_?link)?",),
    "dashboard": (
        r"annotations\.(?:dashboard|grafana|graph)(?:_?url|_?link)?",
        *("panelurl", "dashboardurl", "generatorurl", "link"),
        *(r"(?:event\.)?data\.html_url", r"data\.(?:event|issue)\.web_url"),
    ),
}


def fired_alerts(
    store: EventStore,
    requests: Sequence[BriefingRequest],
    timelines: Sequence[Timeline],
    deadline: Deadline,
) -> list[list[StoredEvent]]:
    """For each request, the senders' alerts that raised it, with their payloads."""
    senders = tuple(source for source in requests[0].sources if ALERTNAME in source.types)
    wanted = [
        _positions(*pair) if senders else [] for pair in zip(requests, timelines, strict=True)
    ]
    positions = sorted({position for own in wanted for position in own})
    events = store.reads.at(Selection(senders), positions, payloads=True, seconds=deadline.left())
    found = {event.position: event for event in events if ALERTNAME in event.labels}
    return [[found[position] for position in own if position in found] for own in wanted]


def section(request: BriefingRequest, events: list[StoredEvent], room: int) -> Section:
    incident = request.incident
    lines, data = ["", "## Alerts"], {}
    if incident:
        by_position = {event.position: event for event in events}
        # The newest first, as that is what an escalation is about.
        members = sorted(incident.members, key=lambda member: -member.joined_at)
        alerts = [_member(one, by_position, request) for one in members[:_MAX_ALERTS]]
        elsewhere = [safe(name) for name in incident.elsewhere[:_MAX_ALERTS]]
        note = safe(incident.note, _LONGEST_REASON)
        remarks = [f"Note: {note}"] if note else []
        if elsewhere:
            remarks.append(
                f"Other open incidents, left out of the suspects: {', '.join(elsewhere)}."
            )
        total = incident.member_count
        data["incident"] = {
            "severity": incident.severity,
            "occasion": incident.occasion,
            "members": total,
            "elsewhere": elsewhere,
            "note": note,
        }
    else:
        newest = {event.labels[ALERTNAME]: event for event in events}
        alerts, remarks, total = [*map(_senders_alert, newest.values())], [], len(newest)
    room -= _COUNT_OF_THE_REST
    shown = []
    for alert in alerts:
        line = f"- {alert['text']}"
        if size_of([*lines, line]) > room:  # without its links
            line = line.partition(SEPARATOR)[0]
        if size_of([*lines, line]) <= room:
            lines.append(line)
            shown.append(alert)
    if total > len(shown):
        lines.append(f"- and {total - len(shown):,} more")
    for remark in remarks:
        lines += [remark] if size_of([*lines, remark]) <= room else []
    return Section(lines if shown else [], {"alerts": shown, **data})


def _positions(request: BriefingRequest, timeline: Timeline) -> list[Position]:
    if request.incident:
        return [position for one in request.incident.members for position in one.events[:1]]
    return [entry.events[-1].position for entry in timeline.fired[:_MAX_ALERTS]]


def _member(
    member: Member, events: dict[Position, StoredEvent], request: BriefingRequest
) -> dict[str, Any]:
    alert = {
        "name": safe(member.name),
        "service": safe(member.service or member.key),
        "severity": member.severity,
        "reason": safe(member.reason, _LONGEST_REASON),
    }
    detail = f" at {offset(member.joined_at, request.at)}"
    detail += f": {alert['reason']}" if alert["reason"] else ""
    return _described(alert, detail, events.get(member.events[0]) if member.events else None)


def _senders_alert(event: StoredEvent) -> dict[str, Any]:
    alert = {
        "name": safe(event.labels[ALERTNAME]),
        "service": safe(event.key),
        "severity": safe(event.labels.get(SEVERITY, "")),
    }
    return _described(alert, "", event)


def _described(alert: dict[str, str], detail: str, event: StoredEvent | None) -> dict[str, Any]:
    links = _links(event) if event else {}
    severity = f" ({alert['severity']})" if alert["severity"] else ""
    parts = [f"{alert['name']} on {alert['service']}{severity}{detail}"]
    parts += [f"{kind}: {url}" for kind, url in links.items()]
    return {**alert, **links, "text": SEPARATOR.join(parts)}


def _links(event: StoredEvent) -> dict[str, str]:
    """A link that had to be cut would lead nowhere, so a longer one is left in the payload."""
    payload = json.loads(event.payload or "{}")
    urls = {
        name.lower(): value
        for name, value in (leaves(payload) if isinstance(payload, dict) else ())
        if isinstance(value, str) and len(value) <= _LONGEST_LINK and _URL.fullmatch(value)
    }
    found = {
        kind: next((urls[name] for at in places for name in urls if re.fullmatch(at, name)), None)
        for kind, places in _LINKS.items()
    }
    return {kind: safe(url, _LONGEST_LINK) for kind, url in found.items() if url}
