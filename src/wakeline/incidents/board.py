"""A project's open incidents, and all that has happened to them since they were last stored."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from wakeline.incidents.open_incident import OpenIncident
from wakeline.model.durations import Micros
from wakeline.model.episodes import Ending, Note
from wakeline.model.incidents import Alert, Incident
from wakeline.model.outlines import Origin


@dataclass
class Outcome:
    incidents: dict[str, OpenIncident] = field(default_factory=dict)  # resolved ones too
    alerts: dict[tuple[str, str], Alert] = field(default_factory=dict)  # by incident and id
    removed: set[tuple[str, str]] = field(default_factory=set)
    firings: dict[str, str] = field(default_factory=dict)  # the incident of each dispatch id
    ended: list[str] = field(default_factory=list)  # episodes
    # By incident, the alerts that have just been raised, and so may wake someone.
    raised: defaultdict[str, list[Alert]] = field(default_factory=lambda: defaultdict(list))
    # Acknowledged episodes that new trouble has reached, each with its trigger.
    reopened: dict[str, str] = field(default_factory=dict)


class Board:
    """It keeps the books and decides nothing."""

    def __init__(
        self, project: str, incidents: Iterable[Incident] = (), alerts: Iterable[Alert] = ()
    ) -> None:
        self.project = project
        self.open = {one.id: OpenIncident(one) for one in incidents}
        self.outcome = Outcome()
        self.taken: Collection[str] = ()  # the ids of the episodes at hand that name an incident
        self._by_episode: defaultdict[str, dict[str, list[Alert]]] = defaultdict(dict)
        self._by_name: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._by_path: defaultdict[str, set[str]] = defaultdict(set)
        self._names: defaultdict[str, set[str]] = defaultdict(set)  # by incident
        for alert in alerts:
            self._list(self.open[alert.incident], alert)
        for one in self.open.values():
            self._index_origins(one)

    def take_outcome(self) -> Outcome:
        outcome, self.outcome = self.outcome, Outcome()
        return outcome

    def alerts_of(self, episode: str, key: str | None = None) -> list[Alert]:
        """Those that have not ended, once for each incident that they are in."""
        by_key = self._by_episode.get(episode, {})
        if key is not None:
            return list(by_key.get(key, ()))
        return [alert for alerts in by_key.values() for alert in alerts]

    def first_of(self, episode: str) -> Alert | None:
        return next((alerts[0] for alerts in self._by_episode.get(episode, {}).values()), None)

    def about(self, names: Iterable[str], words: Iterable[str] = ()) -> Iterator[OpenIncident]:
        """The incidents that have anything to do with these services, newest first.

        `words` of a text find only those with such a service, as thousands may share a word.
        """
        ids = {one for name in names for one in self._by_name.get(name, ())}
        ids.update(*(self._by_path.get(word, ()) for word in words))
        found = (self.open[one] for one in ids)
        return iter(sorted(found, key=lambda one: (-one.incident.opened_at, one.incident.key)))

    def in_trouble(self) -> set[str]:
        """The services on which an alert holds."""
        alerts = (alert for one in self.open.values() for alert in one.alerts.values())
        return {alert.service.name for alert in alerts if alert.is_holding}

    def touch(self, one: OpenIncident, *alerts: Alert) -> None:
        self.outcome.incidents[one.id] = one
        for alert in alerts:
            self.outcome.alerts[one.id, alert.id] = alert
            self.outcome.removed.discard((one.id, alert.id))

    def reindex(self, one: OpenIncident) -> None:
        """After its origins have changed."""
        self._index_origins(one)
        self.touch(one)

    def start(self, first: Alert, origin: Origin, at: Micros, key: str = "") -> OpenIncident:
        """A new incident, which the caller then adds the alert to."""
        name = first.episode
        if name in self.taken or name in self.open or name in self.outcome.incidents:
            name = f"inc_{secrets.token_hex(8)}"
        incident = Incident(
            name, self.project, first.trigger, key or first.key, at, "", first.severity, [origin]
        )
        incident.note(Note(at, "opened"))
        one = self.open[name] = OpenIncident(incident)
        self.reindex(one)
        return one

    def add(self, one: OpenIncident, alert: Alert, reason: str, at: Micros) -> Alert:
        """A copy of the alert joins. Whoever acknowledged it elsewhere knew nothing of this."""
        others = [*self.alerts_of(alert.episode, alert.key), self.first_of(alert.episode)]
        if any(other and other.is_acknowledged for other in others):
            self.outcome.reopened[alert.episode] = alert.trigger
        if one.alerts:
            one.incident.note(Note(at, "joined", f"{alert.label}: {reason}"))
        joined = replace(alert, joined_at=at, reason=reason, is_acknowledged=False)
        return self.put(one, joined, at)

    def put(self, one: OpenIncident, alert: Alert, at: Micros) -> Alert:
        placed = replace(alert, incident=one.id)
        self._list(one, placed)
        self.mark_raised(placed, at)
        return placed

    def mark_raised(self, alert: Alert, at: Micros) -> None:
        one = self.open[alert.incident]
        one.raise_severity(alert, at)
        self.touch(one, alert)
        self.outcome.raised[one.id].append(alert)

    def end(
        self, alert: Alert, at: Micros, ending: Ending | Literal["moved"], by: str = ""
    ) -> None:
        """An incident resolves with its last alert."""
        one = self.open[alert.incident]
        if len(one.alerts) == 1:
            one.retitle()  # while it still has an alert to be named after
        alert.ended_at, alert.ending = at, ending
        self._unlist(one, alert)
        self.touch(one, alert)
        if not one.alerts:
            self.close(one, at, "clear" if ending == "moved" else ending, by)

    def remove(self, alert: Alert) -> None:
        """As if it had never been in its incident."""
        one = self.open[alert.incident]
        self._unlist(one, alert)
        self.touch(one)
        self.outcome.alerts.pop((one.id, alert.id), None)
        self.outcome.removed.add((one.id, alert.id))

    def close(self, one: OpenIncident, at: Micros, ending: Ending, detail: str = "") -> None:
        incident = one.incident
        incident.resolved_at, incident.ending = at, ending
        incident.note(Note(at, "resolved", detail or ending))
        self.touch(one)
        del self.open[one.id]
        for name in self._names.pop(one.id, ()):
            del self._by_name[name][one.id]
            self._by_path[name].discard(one.id)
            if not self._by_path[name]:
                del self._by_path[name]
            if not self._by_name[name]:
                del self._by_name[name]

    def _list(self, one: OpenIncident, alert: Alert) -> None:
        one.add(alert)
        if alert.ended_at is None:
            self._by_episode[alert.episode].setdefault(alert.key, []).append(alert)
            self._index(one, {alert.service.name})
            if alert.service.name:
                self._by_path[alert.service.name].add(one.id)

    def _unlist(self, one: OpenIncident, alert: Alert) -> None:
        one.drop(alert)
        by_key = self._by_episode[alert.episode]
        by_key[alert.key] = [other for other in by_key[alert.key] if other is not alert]
        if not by_key[alert.key]:
            del by_key[alert.key]
        if not by_key:
            del self._by_episode[alert.episode]

    def _index_origins(self, one: OpenIncident) -> None:
        self._index(one, one.names)
        for name in one.path - {""}:
            self._by_path[name].add(one.id)

    def _index(self, one: OpenIncident, names: set[str]) -> None:
        for name in names - {""}:
            self._by_name[name][one.id] = None
            self._names[one.id].add(name)
