"""An incident's wake and its resolved notice, as they go into the outbox."""

import uuid
from itertools import islice
from typing import NamedTuple

from wakeline.incidents.analysis import CURRENT
from wakeline.incidents.board import Board
from wakeline.incidents.open_incident import OpenIncident
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.firings import Firing, Grounds
from wakeline.model.incidents import Alert, Incident
from wakeline.model.outlines import Escalation, Member, Occasion, Outline

_MOST_MEMBERS = 50
_MOST_ELSEWHERE = 20


class Purpose(NamedTuple):
    """Subscribers that are woken for the same one share a dispatch."""

    occasion: Occasion
    escalation: Escalation | None = None
    page: str = ""


def wake_of(
    board: Board,
    one: OpenIncident,
    lead: Alert,
    raised: list[Alert],
    purpose: Purpose,
    kind: str,
    at: Micros,
    upto: Position,
) -> Firing:
    incident = one.incident
    is_news = at - lead.raised_at <= CURRENT  # else its value is no longer the reason
    grounds = Grounds(
        incident.declared,
        lead.selector,
        lead.observed if is_news else None,
        lead.window_end if is_news else at,
        upto,
        opened_at=incident.opened_at,
        outline=_outline(board, one, lead, raised, purpose),
    )
    return _firing(incident, lead.key, kind, at, grounds, lead.episode)


def notice_of(incident: Incident, page: str, upto: Position) -> Firing:
    at = incident.resolved_at or 0
    grounds = Grounds(
        incident.declared,
        {},
        None,
        at,
        upto,
        entities=incident.entities,
        opened_at=incident.opened_at,
        ending=incident.ending,
        outline=Outline(
            incident.title, incident.severity, "opened", incident.origin, (), 0, page=page
        ),
        merged_into=incident.merged_into,
    )
    return _firing(incident, incident.key, "resolved", at, grounds, None, "resolved")


def _outline(
    board: Board, one: OpenIncident, lead: Alert, raised: list[Alert], purpose: Purpose
) -> Outline:
    incident = one.incident
    alerts = {lead.id: lead, **one.alerts, **{alert.id: alert for alert in raised}}
    own = {origin.service for origin in incident.origins}
    others = (other for other in reversed(board.open.values()) if other is not one)
    origins = [other.incident.origin.service for other in islice(others, _MOST_ELSEWHERE)]
    return Outline(
        incident.title,
        lead.severity,
        purpose.occasion,
        incident.origin,
        tuple(map(_member, islice(alerts.values(), _MOST_MEMBERS))),
        len(alerts),
        tuple(name for name in dict.fromkeys(origins) if name and name not in own),
        incident.caveat,
        purpose.escalation,
        purpose.page,
    )


def _member(alert: Alert) -> Member:
    return Member(
        alert.trigger,
        alert.key,
        alert.service.name,
        alert.name,
        alert.severity,
        alert.joined_at,
        alert.reason,
        tuple(alert.events),
    )


def _firing(
    incident: Incident,
    key: str,
    kind: str,
    at: Micros,
    grounds: Grounds,
    episode: str | None,
    notice: str | None = None,
) -> Firing:
    return Firing(
        uuid.uuid4().hex,
        incident.declared["name"],
        incident.project,
        key,
        kind,
        at,
        grounds,
        incident.id,
        notice,
        episode=episode,
        per="incident",
    )
