"""Whether an incident is one that a subscriber has asked for."""

from collections.abc import Sequence

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Source, Subscription, Trigger
from wakeline.incidents.open_incident import OpenIncident
from wakeline.model.incidents import Alert
from wakeline.model.severities import rank
from wakeline.model.subscribers import PAGERDUTY


class Interest:
    def __init__(self, subscription: Subscription, catalog: Entries) -> None:
        self._least = rank(subscription.min_severity)
        self._services = catalog.services_followed_by(subscription)
        self._triggers = catalog.all(Trigger)
        sources = catalog.all(Source).values() if subscription.channel == PAGERDUTY else ()
        self._own_sources = {one.name for one in sources if one.connector_name == PAGERDUTY}

    def wants(self, one: OpenIncident, awake: Sequence[Alert]) -> bool:
        """`awake` are the alerts that may wake."""
        is_grave = any(rank(alert.severity) >= self._least for alert in awake)
        if not is_grave or self._knows_already(one, awake):
            return False
        if self._services is None or any(map(self._is_on_its_service, awake)):
            return True
        # An origin needs no alert of its own. If it has one, that is silenced or acknowledged.
        origins = {origin.service.casefold() for origin in one.incident.origins}
        alerted = {alert.service.name.casefold() for alert in one.alerts.values()}
        return not self._services.isdisjoint(origins - alerted)

    def is_acknowledged(self, one: OpenIncident) -> bool:
        """An acknowledgement from before the incident reached its services does not count."""
        at = one.incident.acknowledged_at
        if at is None or self._services is None:
            return at is not None
        if theirs := [*filter(self._is_on_its_service, one.alerts.values())]:
            return any(alert.is_acknowledged for alert in theirs)
        origins = one.incident.origins
        return any(
            each.service.casefold() in self._services and each.since <= at for each in origins
        )

    def _is_on_its_service(self, alert: Alert) -> bool:
        names = alert.service.name.casefold(), alert.key.casefold()
        return self._services is None or not self._services.isdisjoint(names)

    def _knows_already(self, one: OpenIncident, awake: Sequence[Alert]) -> bool:
        """PagerDuty has paged for its own incident, unless that is milder, or another team's."""
        if not self._own_sources:
            return False
        own = (a for a in one.alerts.values() if a.is_holding and self._is_from_it(a))
        paged = max((rank(a.severity) for a in own if self._is_on_its_service(a)), default=-1)
        return all(self._is_from_it(alert) or rank(alert.severity) <= paged for alert in awake)

    def _is_from_it(self, alert: Alert) -> bool:
        if alert.source or alert.trigger not in self._triggers:
            return alert.source in self._own_sources
        return self._own_sources.issuperset(self._triggers[alert.trigger].spec.sources)
