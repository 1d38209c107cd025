"""The prometheus_alerts connector. Only active alerts are listed, so resolved means absent."""

from collections.abc import AsyncGenerator
from typing import Any

import msgspec

from wakeline.connectors import conventions as names
from wakeline.connectors.base import Page, Poll, PollConnector, Record
from wakeline.connectors.prometheus.config import AlertsConfig, entries_of, prometheus_api
from wakeline.connectors.query_api import QueryApi, QueryApiConfig
from wakeline.connectors.senders import as_alert, episode_id, labelled_record
from wakeline.model.documents import Document
from wakeline.model.errors import RemoteError
from wakeline.model.events import identity_of
from wakeline.model.secrets import mask_url
from wakeline.model.values import as_number
from wakeline.net.client import Http

_PENDING = "pending"


class _Alert(msgspec.Struct, rename="camel"):
    labels: dict[str, str]
    state: str
    annotations: dict[str, str] | None = None
    active_at: str | None = None
    value: str | float | None = None

    @property
    def name(self) -> str:
        return self.labels.get(names.ALERTNAME, "alert")

    @property
    def fingerprint(self) -> str:
        return episode_id(repr(sorted(self.labels.items())))


class _Alerts(msgspec.Struct):
    alerts: list[_Alert] | None


class _Rule(msgspec.Struct):
    name: str
    type: str = ""
    health: str = ""
    state: str = ""
    labels: dict[str, str] | None = None
    alerts: list[_Alert] | None = None


class _Group(msgspec.Struct):
    name: str
    rules: list[_Rule] | None = None


class _Rules(msgspec.Struct):
    groups: list[_Group] | None


class PrometheusAlerts(PollConnector[AlertsConfig]):
    title = "Prometheus alerts"
    description = "Stores an event when an alert of Prometheus' own rules fires or resolves."
    config_model = AlertsConfig
    own_labels = names.ALERT_LABELS
    own_numbers = (names.FIRING, names.VALUE)
    key_label = names.SERVICE

    def stream(self) -> str:
        return self.config.server_and_tenant()

    async def poll(self, poll: Poll) -> AsyncGenerator[Page]:
        """The cursor holds the alerts that were last stored as active, by their fingerprints."""
        api, began = prometheus_api(self.config, poll.http), poll.clock.now()
        listed = {one.fingerprint: one for one in (await api.get("alerts", _Alerts)).alerts or ()}
        active = msgspec.convert(poll.cursor or {}, dict[str, _Alert])
        absent = [alert for name, alert in active.items() if name not in listed]
        records = [
            self._record(active.pop(alert.fingerprint), names.IS_RESOLVED)
            for alert in await _ended(api, absent)
        ]
        for name, alert in listed.items():
            # After a restart, a firing alert is pending until it has waited out its `for` again.
            is_news = name not in active or active[name].state not in (alert.state, names.IS_FIRING)
            if is_news and self._is_wanted(alert):
                # A restart, or the other of two replicas, gives the episode another start.
                alert.active_at = active[name].active_at if name in active else alert.active_at
                active[name] = alert
                records.append(self._record(alert, alert.state))
        firing = sum(alert.state == names.IS_FIRING for alert in active.values())
        yield Page(records, msgspec.to_builtins(active), began, notes={"firing": firing})

    @classmethod
    async def discover(cls, config: dict[str, Any], http: Http) -> dict[str, Any]:
        server = QueryApiConfig.part_of(config)
        rules = [
            {
                "name": rule.name,
                "severity": (rule.labels or {}).get(names.SEVERITY, ""),
                "group": group,
                "state": rule.state,
            }
            for group, rule in await _alert_rules(prometheus_api(server, http))
        ]
        firing = sum(rule["state"] == names.IS_FIRING for rule in rules)
        return {
            "summary": f"{len(rules)} alert rules · {firing} firing now",
            "rules": sorted(rules, key=lambda rule: rule["name"]),
            "severities": sorted({rule["severity"] for rule in rules} - {""}),
            "proposed_config": {"url": mask_url(server.url)},
        }

    def _is_wanted(self, alert: _Alert) -> bool:
        severities = entries_of((self.config.severities or "").lower())
        if severities and alert.labels.get(names.SEVERITY, "").lower() not in severities:
            return False
        is_pending = alert.state == _PENDING and self.config.include_pending
        return is_pending or alert.state == names.IS_FIRING

    def _record(self, alert: _Alert, state: str) -> Record:
        """Its time is that of the poll: `activeAt` lies a whole `for` before the firing."""
        tags, notes = alert.labels, alert.annotations or {}
        episode = episode_id(alert.fingerprint, alert.active_at or "")
        item = Document.of(tags | msgspec.to_builtins(alert) | {"state": state})
        record = labelled_record(item, alert.name, "", {names.ALERT_ID: episode}, tags)
        if self.config.default_key != names.UNKNOWN:
            record.key = self.config.default_key
        record.identity = identity_of(f"{episode} {state}")
        summary = notes.get("summary") or notes.get("description") or ""
        as_alert(record, state == names.IS_FIRING, alert.name, summary or alert.name)
        if state == _PENDING:
            record.text = f"PENDING:{record.text.partition(':')[2]}"
            record.labels = (record.labels or {}) | {names.STATUS: state}
        if state != names.IS_RESOLVED and (value := as_number(alert.value)) is not None:
            record.numbers = (record.numbers or {}) | {names.VALUE: value}
        return record


async def _alert_rules(api: QueryApi) -> list[tuple[str, _Rule]]:
    groups = (await api.get("rules", _Rules, {"type": "alert"})).groups or ()
    return [
        (one.name, rule) for one in groups for rule in one.rules or () if rule.type == "alerting"
    ]


async def _ended(api: QueryApi, absent: list[_Alert]) -> list[_Alert]:
    """After a restart, Prometheus lists none of a rule's alerts until it has evaluated the rule."""
    try:
        rules = [rule for _, rule in await _alert_rules(api)] if absent else []
    except RemoteError as error:
        if error.transient:
            raise
        return absent  # a proxy may pass on the alerts alone
    unevaluated = {rule.name for rule in rules if rule.health in ("unknown", "err")}
    # That evaluation may have come between the two requests.
    back = {alert.fingerprint for rule in rules for alert in rule.alerts or ()}
    return [one for one in absent if one.name not in unevaluated and one.fingerprint not in back]
