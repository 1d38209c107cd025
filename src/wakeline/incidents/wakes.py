"""Whom an incident wakes, and when: once, and again only for a higher severity or a reminder."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Silence, Subscription, Trigger
from wakeline.incidents.agent_work import AgentWork
from wakeline.incidents.board import Board
from wakeline.incidents.escalations import (
    after_new_silences,
    is_silenced_since_clear,
    next_escalation,
)
from wakeline.incidents.interests import Interest
from wakeline.incidents.messages import Purpose, notice_of, wake_of
from wakeline.incidents.open_incident import OpenIncident
from wakeline.model.durations import Micros, parse_duration
from wakeline.model.episodes import Note
from wakeline.model.events import Position
from wakeline.model.firings import Recipient
from wakeline.model.incidents import Alert, Incident, Told, Waiting
from wakeline.model.outlines import Occasion
from wakeline.model.severities import rank
from wakeline.model.subscribers import PAGERDUTY, label_of
from wakeline.store.control.firings import Message

WorkReader = Callable[[Sequence[OpenIncident]], Mapping[str, AgentWork]]


class Waker:
    def __init__(
        self,
        board: Board,
        catalog: Entries,
        subscribers: Sequence[Subscription],
        read_work: WorkReader = lambda _: {},
    ) -> None:
        self._board = board
        self._triggers = catalog.all(Trigger)
        self._silences = catalog.all(Silence).values()
        self._subscribers = {one.name: one for one in subscribers}
        self._interests = {one.name: Interest(one, catalog) for one in subscribers}
        self._intervals = {
            one.name: parse_duration(one.repeat) for one in subscribers if one.repeat
        }
        self._read_work = read_work
        self._escalation_times: list[Micros] = []

    def next_due(self) -> Micros | None:
        """When a reminder or an escalation is next due. Call it after `messages`."""
        return min([*(due for _, due in self._reminders()), *self._escalation_times], default=None)

    def messages(self, at: Micros, upto: Position) -> list[Message]:
        """For the board's outcome, in which it also notes who has been told, and who waits."""
        board = self._board
        for one, due in self._reminders():
            if due <= at:
                board.touch(one)
                board.outcome.raised[one.id] += [a for a in one.alerts.values() if a.is_holding]
        messages: list[Message] = []
        for one in board.outcome.incidents.values() if self._subscribers else ():
            messages += self._wakes(one, at, upto)
            messages += self._notices(one.incident, upto)
        return messages + self._escalations(at, upto)

    def _reminders(self) -> Iterator[tuple[OpenIncident, Micros]]:
        for one in self._board.open.values() if self._intervals else ():
            told = one.incident.told
            asking = [name for name in self._intervals if name in told]
            if asking and one.incident.acknowledged_at is None:
                awake = self._awake(one)
                dues = [
                    told[n].at + self._intervals[n]
                    for n in asking
                    if self._interests[n].wants(one, awake)
                ]
                if dues and any(alert.is_holding for alert in awake):
                    yield one, min(dues)

    def _may_wake(self, alert: Alert) -> bool:
        return alert.may_wake and alert.trigger in self._triggers

    def _awake(self, one: OpenIncident) -> list[Alert]:
        return [*filter(self._may_wake, one.alerts.values())]

    def _wakes(self, one: OpenIncident, at: Micros, upto: Position) -> list[Message]:
        incident, outcome = one.incident, self._board.outcome
        raised = [alert for alert in outcome.raised.get(one.id, ()) if self._may_wake(alert)]
        if incident.held_until is not None:
            if incident.resolved_at is None:
                return []
            ended = (alert for (name, _), alert in outcome.alerts.items() if name == one.id)
            raised = [alert for alert in ended if self._may_wake(alert)]
        if not raised:
            return []
        awake = [*raised, *self._awake(one)]
        lead, waiting = _lead(incident, awake), set(incident.waiting)
        due: defaultdict[Purpose, list[Subscription]] = defaultdict(list)
        for name, subscriber in self._subscribers.items():
            occasion = self._occasion(one, name, lead, at)
            if not (occasion and self._interests[name].wants(one, awake)):
                continue
            if occasion == "opened" and subscriber.escalates:
                incident.waiting.setdefault(name, Waiting(at))
            else:
                due[Purpose(occasion, page=_carried_page(incident, subscriber))].append(subscriber)
        if incident.waiting.keys() - waiting:
            # It has reached a team that has yet to see it, and that must be able to say so.
            incident.acknowledged_at = incident.acknowledged_by = None
        return [self._wake(one, lead, raised, *group, at, upto) for group in due.items()]

    def _escalations(self, at: Micros, upto: Position) -> list[Message]:
        unattended = [one for one in self._board.open.values() if self._is_waited_on(one, at)]
        work = self._read_work(unattended) if unattended else {}
        messages: list[Message] = []
        self._escalation_times = []
        for one in unattended:
            awake = self._awake(one)
            is_holding = any(alert.is_holding for alert in awake)
            triggers = {None, *(alert.trigger for alert in awake)}
            silences = [each for each in self._silences if each.spec.trigger in triggers]
            due: defaultdict[Purpose, list[Subscription]] = defaultdict(list)
            for name, waiting in one.incident.waiting.items():
                subscriber = self._subscribers[name]
                coming = next_escalation(
                    subscriber, waiting.since, work[one.id], is_holding=is_holding
                )
                if coming is None:
                    continue
                if (due_at := after_new_silences(coming[0], silences)) <= at:
                    due[Purpose("opened", coming[1])].append(subscriber)
                    self._board.touch(one)
                else:
                    self._escalation_times.append(due_at)
            lead = _lead(one.incident, awake)
            messages += [self._wake(one, lead, [], *group, at, upto) for group in due.items()]
        return messages

    def _is_waited_on(self, one: OpenIncident, at: Micros) -> bool:
        """Also ends each wait that is settled, as by an acknowledgement or a silence."""
        incident = one.incident
        if not incident.waiting:
            return False
        awake = [a for a in self._awake(one) if not is_silenced_since_clear(a, self._silences, at)]
        still = {
            name: waiting
            for name, waiting in incident.waiting.items()
            if name in self._subscribers
            and name not in incident.told
            and self._interests[name].wants(one, awake)
            and not self._interests[name].is_acknowledged(one)
        }
        if still != incident.waiting:
            incident.waiting = still
            self._board.touch(one)
        return bool(still)

    def _wake(
        self,
        one: OpenIncident,
        lead: Alert,
        raised: list[Alert],
        purpose: Purpose,
        subscribers: list[Subscription],
        at: Micros,
        upto: Position,
    ) -> Message:
        incident = one.incident
        for name in (subscriber.name for subscriber in subscribers):
            before = incident.told.get(name, Told(at, lead.severity))
            severity = max(before.severity, lead.severity, key=rank)
            incident.told[name] = Told(at, severity, before.page)
            incident.waiting.pop(name, None)
        spec = self._triggers[lead.trigger].spec
        incident.declared = spec.as_declared() | {"project": incident.project}
        incident.wakes, incident.woke_at = incident.wakes + 1, at
        if purpose.escalation:
            whom = ", ".join(label_of(subscriber.url) for subscriber in subscribers)
            incident.note(Note(at, "escalated", f"to {whom}, as {purpose.escalation.text}"))
        else:
            incident.note(
                Note(at, "woke", "" if purpose.occasion == "opened" else purpose.occasion)
            )
        wake = wake_of(
            self._board, one, lead, raised, purpose, spec.emit.kind or spec.name, at, upto
        )
        return wake, [subscriber.recipient for subscriber in subscribers]

    def _occasion(self, one: OpenIncident, name: str, lead: Alert, at: Micros) -> Occasion | None:
        told = one.incident.told.get(name)
        if told is None:
            return None if self._interests[name].is_acknowledged(one) else "opened"
        if rank(lead.severity) > rank(told.severity):
            return "escalated"
        is_due = name in self._intervals and at >= told.at + self._intervals[name]
        return "reminder" if is_due and one.incident.acknowledged_at is None else None

    def _notices(self, incident: Incident, upto: Position) -> list[Message]:
        if incident.resolved_at is None:
            return []
        curious: defaultdict[str, list[Recipient]] = defaultdict(list)
        for one in self._subscribers.values():
            if one.resolved and one.name in incident.told and self._is_over_for(one, incident):
                curious[_carried_page(incident, one)].append(one.recipient)
        return [
            (notice_of(incident, page, upto), recipients) for page, recipients in curious.items()
        ]

    def _is_over_for(self, subscriber: Subscription, incident: Incident) -> bool:
        """A page is resolved however its incident ends, unless a merge has carried it on."""
        if subscriber.channel != PAGERDUTY:
            return incident.ending not in ("superseded", "trigger_removed")
        kept = self._board.outcome.incidents.get(incident.merged_into or "")
        name = subscriber.name
        return kept is None or kept.incident.page_of(name) != incident.page_of(name)


def _lead(incident: Incident, awake: list[Alert]) -> Alert:
    origin = incident.origin.service
    return max(awake, key=lambda alert: (rank(alert.severity), alert.service.name == origin))


def _carried_page(incident: Incident, subscriber: Subscription) -> str:
    told = incident.told.get(subscriber.name)
    return told.page if told and subscriber.channel == PAGERDUTY else ""
