"""One trigger's incidents, as a machine that is fed sightings and time, and does no I/O.

It knows only the times that it is given, so the live run, its replay after a crash and a backtest
all decide the same.
"""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from wakeline.model.durations import Micros
from wakeline.model.incidents import Ending, Entity, Group, Incident, Note, Obstacle, Sighting
from wakeline.triggers.agenda import Agenda
from wakeline.triggers.hush import LOOK_AGAIN, Hush
from wakeline.triggers.policy import ALERT_LASTS, Policy
from wakeline.triggers.rules import key_of

MOST_ENTITIES = 100_000  # in open incidents, or waiting out `for`
_MOST_ALERTS = 1000  # that one entity waits for


@dataclass(frozen=True)
class Wake:
    at: Micros
    incident: Incident
    entities: list[Entity]  # as they were then


@dataclass
class Changes:
    """What has to be stored, and told."""

    wakes: list[Wake] = field(default_factory=list)
    resolved: list[Incident] = field(default_factory=list)
    incidents: dict[str, Incident] = field(default_factory=dict)
    entities: dict[tuple[str, str], Entity] = field(default_factory=dict)
    no_longer_waiting: set[str] = field(default_factory=set)
    cooling: dict[str, Micros] = field(default_factory=dict)
    is_news: bool = False  # more than that a condition goes on holding


class Tracker:
    def __init__(self, policy: Policy, hush: Hush, started_at: Micros = 0) -> None:
        """What came due before `started_at` came due while nothing was watching."""
        self.policy = policy
        self.hush = hush
        self.changes = Changes()
        self.agenda = Agenda()
        self.held_back: Counter[Obstacle] = Counter()
        self.turned_away = 0  # sightings of entities beyond the limit
        self.entities: dict[str, Entity] = {}
        self.open: dict[str, Incident] = {}  # by id
        self.cooling: dict[str, Micros] = {}  # when each key last woke, oldest first
        self._started_at = started_at
        self._now: Micros = 0
        self._by_key: dict[str, Incident] = {}
        self._members: dict[str, list[Entity]] = {}
        self._alerting: dict[str, set[str]] = {}  # the keys of the entities with each alert

    def restore(
        self, incidents: Iterable[Incident], entities: Iterable[Entity], cooling: dict[str, Micros]
    ) -> None:
        self.cooling = dict(sorted(cooling.items(), key=lambda item: item[1]))
        for incident in incidents:
            self._register(incident)
        for entity in entities:
            self.entities[entity.key] = entity
            self._set_alerts(entity, entity.alerts)
            if entity.incident:
                self._members[entity.incident].append(entity)
            else:
                self.agenda.add(entity.since + self.policy.hold, "entity", entity.key)
        for incident in self.open.values():
            self._plan(incident)

    def holding(self) -> dict[Group, Micros]:
        """The entities for which the condition holds, each with the end of its newest window."""
        return {
            tuple(entity.selector.values()): entity.newest
            for entity in self.entities.values()
            if entity.until > self._now and tuple(entity.selector) == self.policy.group_by
        }

    def see(self, sightings: Iterable[Sighting]) -> None:
        """In order of time. The entities of one moment are handled together."""
        moment = 0
        crossed: list[Entity] = []
        for sighting in sightings:
            if sighting.at != moment:
                self._cross(crossed, moment)
                moment, crossed = sighting.at, []
                self.advance(moment)
            if entity := self._update(sighting):
                crossed.append(entity)
            # A resolution may not name the entity, so it is matched by the alert's id.
            for alert in sighting.resolved:
                for key in self._alerting.pop(alert, ()):
                    self._end_alert(self.entities[key], alert, moment)
        self._cross(crossed, moment)

    def advance(self, to: Micros) -> None:
        self._now = to
        for at, kind, key in self.agenda.due(to):
            if kind == "incident" and key in self._by_key:
                self._review(self._by_key[key], at)
            elif kind == "entity" and key in self.entities:
                self._review_entity(self.entities[key], at)
        for key in list(_expired(self.cooling, to - self.policy.cooldown)):
            del self.cooling[key]

    def acknowledge(self, incident: Incident, at: Micros, by: str) -> None:
        incident.acknowledged_at, incident.acknowledged_by = at, by
        self._note(incident, Note(at, "acknowledged", by))

    def resolve(self, incident: Incident, at: Micros, ending: Ending, by: str = "") -> None:
        incident.end(at, ending, by)
        self.changes.incidents[incident.id], self.changes.is_news = incident, True
        del self.open[incident.id], self._by_key[incident.key]
        for entity in self._members.pop(incident.id):
            self._unlist_alerts(self.entities.pop(entity.key))
        self.changes.resolved.append(incident)

    def _update(self, sighting: Sighting) -> Entity | None:
        """Returns the entity if it has crossed, and has waited out `for`."""
        at, key = sighting.at, key_of(self.policy.group_by, sighting.group)
        entity = self.entities.get(key)
        if sighting.holds:
            entity = self._hold(entity, key, sighting)
        if entity is None:
            return None
        if sighting.firing and entity.until > at:
            self._set_alerts(entity, sorted({*entity.alerts, *sighting.firing})[:_MOST_ALERTS])
            entity.until, entity.sender_resolved = at + ALERT_LASTS, False
        is_newest = sighting.newest is not None and sighting.newest >= entity.newest
        if is_newest and not sighting.still and not entity.alerts:
            self._clear(entity, at)
        self.changes.entities[key, entity.incident] = entity
        if sighting.holds and (entity.incident or at >= entity.since + self.policy.hold):
            return entity
        return None

    def _end_alert(self, entity: Entity, alert: str, at: Micros) -> None:
        entity.alerts = [one for one in entity.alerts if one != alert]
        if not entity.alerts:
            entity.sender_resolved = True
            self._clear(entity, at)
        self.changes.entities[entity.key, entity.incident] = entity

    def _set_alerts(self, entity: Entity, alerts: list[str]) -> None:
        self._unlist_alerts(entity)
        entity.alerts = alerts
        for alert in alerts:
            self._alerting.setdefault(alert, set()).add(entity.key)

    def _unlist_alerts(self, entity: Entity) -> None:
        for alert in entity.alerts:
            self._alerting.get(alert, set()).discard(entity.key)
            if not self._alerting.get(alert):
                self._alerting.pop(alert, None)

    def _clear(self, entity: Entity, at: Micros) -> None:
        if entity.until > at:
            entity.until = at
            self.agenda.add(at + self._patience([entity]), "entity", entity.key)

    def _hold(self, entity: Entity | None, key: str, sighting: Sighting) -> Entity | None:
        at, newest = sighting.at, sighting.newest or 0
        alerts: list[str] = []
        if entity and self._is_superseded(entity, sighting):
            self.resolve(self.open[entity.incident], at, "superseded")
            alerts, entity = entity.alerts, None
        if entity is None:
            if len(self.entities) >= MOST_ENTITIES:
                self.turned_away += 1
                return None
            selector = dict(zip(self.policy.group_by, sighting.group, strict=True))
            entity = self.entities[key] = Entity(key, selector, at, at, at, 0, 0)
            self._set_alerts(entity, alerts)
        if entity.until <= at:
            entity.since, entity.newest, entity.sender_resolved = at, newest, False
            if not entity.incident and self.policy.hold:
                self.agenda.add(at + self.policy.hold, "entity", key)
        entity.seen_at, entity.end, entity.newest = at, sighting.end, max(entity.newest, newest)
        entity.until = max(entity.until, at + self.policy.lasts)
        return entity

    def _is_superseded(self, entity: Entity, sighting: Sighting) -> bool:
        """A new alert after a quiet time is a new incident: the last one's end may be lost."""
        return (
            bool(entity.alerts and entity.incident and not self.policy.storm_wait)
            and not set(sighting.firing) <= set(entity.alerts)
            and sighting.at >= entity.seen_at + self.policy.lasts + self.policy.resolve_after
        )

    def _review_entity(self, entity: Entity, at: Micros) -> None:
        if entity.incident:
            self.agenda.add(at, "incident", self.open[entity.incident].key)
        elif entity.until <= at:
            self._unlist_alerts(self.entities.pop(entity.key))
            self._stop_waiting(entity)
        elif at >= entity.since + self.policy.hold:
            self._cross([entity], at)
        else:
            self.agenda.add(entity.since + self.policy.hold, "entity", entity.key)

    def _cross(self, entities: list[Entity], at: Micros) -> None:
        if not entities:
            return
        if newcomers := [entity for entity in entities if not entity.incident]:
            for entity, key in zip(newcomers, self._incident_keys(newcomers, at), strict=True):
                self._join(entity, key, at)
        if self.hush.silences:
            free = [one for one in entities if not self.obstacle(self.open[one.incident], at)[0]]
            self.hush.covering(free, at)  # describes them all with one query
            if self.policy.storm_wait:
                for entity, cover in zip(newcomers, self.hush.covering(newcomers, at), strict=True):
                    entity.hushed_by = cover[0].name if cover else ""
        crossing: dict[str, list[Entity]] = {}
        for entity in entities:
            crossing.setdefault(entity.incident, []).append(entity)
        for incident_id, members in crossing.items():
            self._try_to_wake(self.open[incident_id], members, at)

    def _incident_keys(self, entities: list[Entity], at: Micros) -> list[str]:
        policy = self.policy
        if not policy.storm_wait:
            return [entity.key for entity in entities]
        return [
            ", ".join(f"{name}={labels[name] or ''}" for name in policy.storm_by) or policy.trigger
            for labels in self.hush.labels(entities, policy.storm_by, at)
        ]

    def _join(self, entity: Entity, key: str, at: Micros) -> None:
        policy = self.policy
        incident = self._by_key.get(key)
        if incident is None:
            incident = Incident(
                f"inc_{secrets.token_hex(8)}", policy.trigger, policy.project, key, at
            )
            if policy.storm_wait:
                incident.gathering, incident.owed_at = True, at + policy.storm_wait
                self.agenda.add(incident.owed_at, "incident", key)
            self._register(incident)
            self._note(incident, Note(at, "opened"))
        self._stop_waiting(entity)
        entity.incident, entity.joined_at = incident.id, at
        self._members[incident.id].append(entity)
        incident.entities += 1
        self.changes.entities[entity.key, incident.id] = entity
        self.changes.incidents[incident.id], self.changes.is_news = incident, True
        self.agenda.add(entity.until + self._patience([entity]), "incident", key)

    def _try_to_wake(self, incident: Incident, entities: list[Entity], at: Micros) -> None:
        obstacle, until, detail = self.obstacle(incident, at)
        if obstacle is None and self.hush.silences:
            covers = self.hush.covering(entities, at)
            if cover := covers[0] if all(covers) else None:
                obstacle, until, detail = "silenced", cover[1], cover[0].name
        if obstacle is None:
            self._wake(incident, entities, at)
            return
        self.held_back[obstacle] += 1
        self._note(incident, Note(at, obstacle, detail, until))
        is_owed = self.policy.repeat or (
            not incident.wakes
            and (self.policy.owes_every_incident_a_wake or obstacle == "silenced")
        )
        if until and is_owed:
            self._owe(incident, min(until, at + LOOK_AGAIN) if obstacle == "silenced" else until)

    def obstacle(
        self, incident: Incident, at: Micros
    ) -> tuple[Obstacle | None, Micros | None, str]:
        """What keeps it from waking, silences aside; until when; and who is behind that."""
        policy = self.policy
        if incident.acknowledged_at is not None:
            return "acknowledged", None, incident.acknowledged_by or ""
        if incident.gathering:
            return "gathering", incident.owed_at, ""
        if incident.woke_at is not None and policy.once:
            return "already_woken", None, ""
        if incident.woke_at is not None and policy.repeat and at < incident.woke_at + policy.repeat:
            return "already_woken", incident.woke_at + policy.repeat, ""
        if incident.key in self.cooling and at < self.cooling[incident.key] + policy.cooldown:
            return "cooling_down", self.cooling[incident.key] + policy.cooldown, ""
        return None, None, ""

    def _wake(self, incident: Incident, crossing: list[Entity], at: Micros) -> None:
        keys = {entity.key for entity in crossing}
        members = [one for one in self._members[incident.id] if one.until > at or one.key in keys]
        members = self._unsilenced(incident, members, at)
        incident.wakes, incident.woke_at, incident.owed_at = incident.wakes + 1, at, None
        self.cooling.pop(incident.key, None)
        self.cooling[incident.key] = self.changes.cooling[incident.key] = at
        self.changes.wakes.append(Wake(at, incident, [replace(one) for one in members]))
        self._note(incident, Note(at, "woke"))
        if self.policy.storm_wait:  # from now on, it may resolve without its silenced entities
            self.agenda.add(at, "incident", incident.key)
        if self.policy.repeat:  # after downtime, one reminder and not all that were missed
            self._owe(incident, max(at, self._started_at) + self.policy.repeat)

    def _unsilenced(self, incident: Incident, members: list[Entity], at: Micros) -> list[Entity]:
        covers = self.hush.covering(members, at) if self.hush.silences else [None] * len(members)
        for entity, cover in zip(members, covers, strict=True):
            if entity.hushed_by or (cover and not incident.wakes):
                entity.hushed_by = cover[0].name if cover else ""
                self.changes.entities[entity.key, incident.id] = entity
        return [one for one, cover in zip(members, covers, strict=True) if not cover]

    def _review(self, incident: Incident, at: Micros) -> None:
        members = self._members[incident.id]
        if incident.owed_at is not None and incident.owed_at <= at:
            # A storm's entities crossed, so it fires even if they have recovered meanwhile.
            crossing = [one for one in members if incident.gathering or one.until > at]
            incident.owed_at, incident.gathering = None, False
            self.changes.incidents[incident.id] = incident
            if crossing:
                self._try_to_wake(incident, crossing, at)
        if not incident.gathering and at >= self._resolves_at(incident):
            self.resolve(incident, at, self._ending(self._heard_of(incident)))
            self._carry_over([one for one in members if one.hushed_by and one.until > at], at)
        else:
            self._plan(incident)

    def _heard_of(self, incident: Incident) -> list[Entity]:
        """Were a silenced entity to keep a storm open, the next outage would join it unheard."""
        return [one for one in self._members[incident.id] if not (one.hushed_by and incident.wakes)]

    def _carry_over(self, entities: list[Entity], at: Micros) -> None:
        """Into a new incident, which still owes them a wake."""
        heirs = [replace(entity, incident="", hushed_by="") for entity in entities]
        for heir in heirs:
            self.entities[heir.key] = heir
            self._set_alerts(heir, heir.alerts)
        self._cross(heirs, at)

    def _resolves_at(self, incident: Incident) -> Micros:
        members = self._heard_of(incident)
        patience = self._patience(members)
        due = max((one.until for one in members), default=incident.opened_at) + patience
        # No events come in while the server is down, which says nothing about the condition.
        return due if due >= self._started_at else self._started_at + patience

    def _patience(self, members: Sequence[Entity]) -> Micros:
        by_sender = all(one.sender_resolved for one in members)
        return self.policy.resolve_after_sender if by_sender else self.policy.resolve_after

    def _ending(self, members: Sequence[Entity]) -> Ending:
        if all(one.sender_resolved for one in members):
            return "sender"
        never_back = (one.until >= one.seen_at + self.policy.lasts for one in members)
        if any(one.alerts for one in members) or (self.policy.is_absence and any(never_back)):
            return "expired"
        return "clear"

    def _plan(self, incident: Incident) -> None:
        if incident.owed_at is not None:
            self.agenda.add(incident.owed_at, "incident", incident.key)
        if not incident.gathering:
            self.agenda.add(self._resolves_at(incident), "incident", incident.key)

    def _owe(self, incident: Incident, at: Micros) -> None:
        incident.owed_at = at
        self.agenda.add(at, "incident", incident.key)

    def _register(self, incident: Incident) -> None:
        self.open[incident.id] = self._by_key[incident.key] = incident
        self._members[incident.id] = []

    def _stop_waiting(self, entity: Entity) -> None:
        self.changes.entities.pop((entity.key, ""), None)
        if self.policy.hold or entity.since < self._started_at:
            self.changes.no_longer_waiting.add(entity.key)

    def _note(self, incident: Incident, note: Note) -> None:
        incident.note(note)
        self.changes.incidents[incident.id] = incident
        self.changes.is_news |= incident.notes[-1] is note


def _expired(cooling: dict[str, Micros], before: Micros) -> Iterable[str]:
    for key, since in cooling.items():
        if since > before:
            return
        yield key
