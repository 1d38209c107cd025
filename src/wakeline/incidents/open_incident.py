"""An open incident, with those of its alerts that have not ended."""

from collections import defaultdict

from msgspec.structs import replace

from wakeline.connectors.conventions import UNKNOWN
from wakeline.incidents.evidence import (
    QUIET_FOR,
    Relation,
    goes_on,
    relation,
    says_nothing_of_its_own,
)
from wakeline.model.durations import SECOND, Micros
from wakeline.model.episodes import Note
from wakeline.model.incidents import Alert, Incident
from wakeline.model.outlines import Origin
from wakeline.model.redaction import redact
from wakeline.model.services import Service
from wakeline.model.severities import rank
from wakeline.model.values import one_line
from wakeline.services.faults import EXPORT_DELAY

_MOST_ORIGINS = 12
_MOST_SERVICES = 20
_MOST_VICTIMS = 200
_TITLE_LENGTH = 140
_LONGEST_HOLD = 30 * SECOND


class OpenIncident:
    def __init__(self, incident: Incident) -> None:
        self.incident = incident
        self.alerts: dict[str, Alert] = {}  # by id, in the order of joining
        self._by_service: defaultdict[str, dict[str, Alert]] = defaultdict(dict)
        self._keys: set[str] = set()

    @property
    def id(self) -> str:
        return self.incident.id

    @property
    def names(self) -> set[str]:
        """Those by which evidence can lead to it, besides its alerts' services."""
        origins = self.incident.origins
        return {
            name
            for one in origins
            for name in (one.service, *one.victims, *one.mentions, *one.aliases)
        }

    @property
    def path(self) -> set[str]:
        """Its origins and their victims, which an error's text may name."""
        return {name for one in self.incident.origins for name in (one.service, *one.victims)}

    @property
    def is_holding(self) -> bool:
        return any(alert.is_holding for alert in self.alerts.values())

    def is_quiet(self, at: Micros) -> bool:
        cleared = (alert.cleared_at for alert in self.alerts.values())
        return all(when is not None and at > when + QUIET_FOR for when in cleared)

    def on(self, service: Service) -> list[Alert]:
        own = self._by_service.get(service.name, {}).values()
        return [alert for alert in own if alert.service.is_same(service)]

    def is_elsewhere(self, service: Service) -> bool:
        """Whether the incident's service of that name is in another environment or namespace."""
        return bool(self._by_service.get(service.name)) and not self.on(service)

    def relation_to(self, origin: Origin, at: Micros) -> tuple[Relation, Origin] | None:
        age, is_quiet = at - self.incident.opened_at, self.is_quiet(at)
        first = self.incident.origin
        found = [
            (related, known)
            for known in self.incident.origins
            if (related := relation(known, origin, age, is_quiet=is_quiet, is_first=known is first))
            and (related is not Relation.CAUSE or known is first)
        ]
        return min(found, key=lambda one: one[0].value, default=None)

    def has_fault(self, origin: Origin) -> bool:
        return any(
            known.evidence == "traces" and goes_on(known, origin) for known in self.incident.origins
        )

    def add(self, alert: Alert) -> None:
        """Also one that has ended, which only counts."""
        incident, name = self.incident, alert.service.name
        self._keys.add(alert.key)
        incident.entities = len(self._keys)
        if name and name not in incident.services and len(incident.services) < _MOST_SERVICES:
            incident.services.append(name)
        if alert.ended_at is None:
            self.alerts[alert.id] = self._by_service[name][alert.id] = alert

    def drop(self, alert: Alert) -> None:
        del self.alerts[alert.id], self._by_service[alert.service.name][alert.id]

    def recount(self, gone: list[Alert]) -> None:
        """After a user has taken these alerts out."""
        keys, names = {one.key for one in self.alerts.values()}, self._by_service
        self._keys -= {one.key for one in gone} - keys
        self.incident.entities = len(self._keys)
        left = {one.service.name for one in gone if not names.get(one.service.name)}
        self.incident.services = [name for name in self.incident.services if name not in left]

    def raise_severity(self, alert: Alert, at: Micros) -> None:
        incident = self.incident
        if rank(alert.severity) > rank(incident.severity):
            incident.severity = alert.severity
            incident.note(Note(at, "severity", f"{alert.severity}: {alert.label}"))
        if incident.acknowledged_at and alert.may_wake and alert.severity == incident.severity:
            # Whoever acknowledged it saw something milder. It may have risen under a silence.
            last = incident.last_note("severity", "acknowledged")
            if last and last.what == "severity":
                incident.acknowledged_at = incident.acknowledged_by = None

    def learn(self, new: Origin, related: Relation, known: Origin, at: Micros) -> None:
        """Take in an origin that evidence has tied to the known one."""
        origins = self.incident.origins
        before = origins[0].service
        alike = next((one for one in origins if _identity(one) == _identity(new)), None)
        if alike:
            origins[origins.index(alike)] = _continued(alike, new)
        elif related is Relation.CAUSE or (related is Relation.SAME and _tells_more(new, known)):
            index = origins.index(known)
            origins[index] = _with_victims(new, known.service, *known.victims)
            if not says_nothing_of_its_own(known):
                origins.append(known)
        elif not says_nothing_of_its_own(new):
            origins.append(new)
        else:
            origins[origins.index(known)] = _with_victims(known, new.service, *new.victims)
        del origins[_MOST_ORIGINS:]
        if origins[0].service != before:
            self.incident.note(Note(at, "origin", f"the trouble leads on to {origins[0].service}"))
            if self.incident.held_until is not None:
                self.hold(at)

    def hold(self, at: Micros) -> None:
        """A wake that names a victim, because the origin's spans are seconds away, is no use."""
        latest = self.incident.opened_at + _LONGEST_HOLD
        self.incident.held_until = min(at + EXPORT_DELAY + SECOND, latest)

    def retitle(self) -> None:
        origin = self.incident.origin
        own = [*self._by_service.get(origin.service, {}).values()]
        if not own and not (self.incident.title and origin.service in self.incident.services):
            own = [*self.alerts.values()]  # else the origin's alert has ended, and still names it
        if origin.evidence == "traces":
            what = "slow" if origin.symptom == "slow" else origin.kind or "failing"
            title = f"{origin.service}: {what}"
        elif own:
            worst = max(own, key=lambda alert: rank(alert.severity))
            name = "" if worst.key == UNKNOWN else worst.service.name or worst.key
            title = ": ".join(filter(None, (name, worst.says or worst.name)))
        else:
            return
        self.incident.title = one_line(redact(title), _TITLE_LENGTH)


def _identity(origin: Origin) -> tuple[str, ...]:
    return origin.service, origin.evidence, origin.symptom, origin.kind


def _tells_more(new: Origin, known: Origin) -> bool:
    if new.evidence == "traces":
        is_vague = says_nothing_of_its_own(known) and not says_nothing_of_its_own(new)
        return known.evidence != "traces" or is_vague
    return known.evidence == "text" and new.evidence == "alert"  # it has an alert of its own


def _continued(known: Origin, new: Origin) -> Origin:
    operations = tuple(dict.fromkeys((*new.operations, *known.operations)))[:_MOST_SERVICES]
    since, last = min(known.since, new.since), max(known.last, new.last)
    continued = replace(new, since=since, last=last, operations=operations)
    continued = replace(continued, delay_ms=max(known.delay_ms, new.delay_ms))
    return _with_victims(continued, *known.victims)


def _with_victims(origin: Origin, *more: str) -> Origin:
    victims = sorted({*origin.victims, *more} - {origin.service, ""})
    return replace(origin, victims=tuple(victims[:_MOST_VICTIMS]))
