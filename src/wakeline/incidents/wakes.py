"""Whom an incident wakes: once, and again only for a higher severity or a reminder."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Subscription, Trigger
from wakeline.incidents.analysis import CURRENT
from wakeline.incidents.board import Board, Outcome
from wakeline.incidents.open_incident import OpenIncident
from wakeline.model.durations import Micros, parse_duration
from wakeline.model.episodes import Note
from wakeline.model.events import Position
from wakeline.model.firings import Firing, Grounds
from wakeline.model.incidents import Alert, Incident, Told
from wakeline.model.outlines import Member, Occasion, Outline
from wakeline.model.severities import rank
from wakeline.store.control.firings import Message

_MOST_MEMBERS = 50
_MOST_ELSEWHERE = 20


class Waker:
    def __init__(self, board: Board, catalog: Entries, subscribers: Sequence[Subscription]) -> None:
        self._board = board
        self._triggers = catalog.all(Trigger)
        self._subscribers = subscribers
        self._intervals = {
            one.name: parse_duration(one.repeat) for one in subscribers if one.repeat
        }

    def next_reminder(self) -> Micros | None:
        return min((due for _, due in self._reminders()), default=None)

    def messages(self, at: Micros, upto: Position) -> list[Message]:
        """For the board's outcome, in which it also notes who has been told."""
        board = self._board
        for one, due in self._reminders():
            if due <= at:
                board.touch(one)
                board.outcome.raised[one.id] += [a for a in one.alerts.values() if a.is_holding]
        messages: list[Message] = []
        for one in board.outcome.incidents.values() if self._subscribers else ():
            messages += self._wakes(one, board.outcome, at, upto)
            messages += self._notices(one.incident, upto)
        return messages

    def _reminders(self) -> Iterator[tuple[OpenIncident, Micros]]:
        for one in self._board.open.values() if self._intervals else ():
            told = one.incident.told
            dues = [
                told[name].at + every for name, every in self._intervals.items() if name in told
            ]
            if dues and one.incident.acknowledged_at is None:
                alerts = one.alerts.values()
                if any(alert.is_holding and self._may_wake(alert) for alert in alerts):
                    yield one, min(dues)

    def _may_wake(self, alert: Alert) -> bool:
        return alert.may_wake and alert.trigger in self._triggers

    def _wakes(
        self, one: OpenIncident, outcome: Outcome, at: Micros, upto: Position
    ) -> list[Message]:
        incident = one.incident
        raised = [alert for alert in outcome.raised.get(one.id, ()) if self._may_wake(alert)]
        if incident.held_until is not None:
            if incident.resolved_at is None:
                return []
            ended = (alert for (name, _), alert in outcome.alerts.items() if name == one.id)
            raised = [alert for alert in ended if self._may_wake(alert)]
        if not raised:
            return []
        awake = [*raised, *filter(self._may_wake, one.alerts.values())]
        origin = incident.origin.service
        lead = max(awake, key=lambda alert: (rank(alert.severity), alert.service.name == origin))
        due: defaultdict[Occasion, list[Subscription]] = defaultdict(list)
        for subscriber in self._subscribers:
            if occasion := self._occasion(incident, subscriber.name, lead, at):
                due[occasion].append(subscriber)
        messages: list[Message] = []
        for occasion, subscribers in due.items():
            for name in (subscriber.name for subscriber in subscribers):
                before = incident.told.get(name, Told(at, lead.severity)).severity
                incident.told[name] = Told(at, max(before, lead.severity, key=rank))
            spec = self._triggers[lead.trigger].spec
            incident.declared = spec.as_declared() | {"project": incident.project}
            incident.wakes, incident.woke_at = incident.wakes + 1, at
            incident.note(Note(at, "woke", "" if occasion == "opened" else occasion))
            is_news = at - lead.raised_at <= CURRENT  # else its value is no longer the reason
            grounds = Grounds(
                incident.declared,
                lead.selector,
                lead.observed if is_news else None,
                lead.window_end if is_news else at,
                upto,
                opened_at=incident.opened_at,
                outline=self._outline(one, lead, raised, occasion),
            )
            wake = _firing(
                incident, lead.key, spec.emit.kind or spec.name, at, grounds, lead.episode
            )
            messages.append((wake, [subscriber.recipient for subscriber in subscribers]))
        return messages

    def _occasion(self, incident: Incident, name: str, lead: Alert, at: Micros) -> Occasion | None:
        told = incident.told.get(name)
        if told is None:
            return "opened" if incident.acknowledged_at is None else None
        if rank(lead.severity) > rank(told.severity):
            return "escalated"
        is_due = name in self._intervals and at >= told.at + self._intervals[name]
        return "reminder" if is_due and incident.acknowledged_at is None else None

    def _outline(
        self, one: OpenIncident, lead: Alert, raised: list[Alert], occasion: Occasion
    ) -> Outline:
        incident = one.incident
        alerts = {lead.id: lead, **one.alerts, **{alert.id: alert for alert in raised}}
        own = {origin.service for origin in incident.origins}
        others = (other for other in reversed(self._board.open.values()) if other is not one)
        origins = [other.incident.origin.service for other in islice(others, _MOST_ELSEWHERE)]
        return Outline(
            incident.title,
            lead.severity,
            occasion,
            incident.origin,
            tuple(map(_member, islice(alerts.values(), _MOST_MEMBERS))),
            len(alerts),
            tuple(name for name in dict.fromkeys(origins) if name and name not in own),
            incident.caveat,
        )

    def _notices(self, incident: Incident, upto: Position) -> list[Message]:
        curious = [
            one.recipient for one in self._subscribers if one.resolved and one.name in incident.told
        ]
        at = incident.resolved_at
        if at is None or not curious or incident.ending in ("superseded", "trigger_removed"):
            return []
        grounds = Grounds(
            incident.declared,
            {},
            None,
            at,
            upto,
            entities=incident.entities,
            opened_at=incident.opened_at,
            ending=incident.ending,
            outline=Outline(incident.title, incident.severity, "opened", incident.origin, (), 0),
            merged_into=incident.merged_into,
        )
        return [
            (_firing(incident, incident.key, "resolved", at, grounds, None, "resolved"), curious)
        ]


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
