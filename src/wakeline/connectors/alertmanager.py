"""Alertmanager's webhook: one event for each alert of a group."""

from typing import TypeVar

from pydantic import Field

from wakeline.connectors import conventions as names
from wakeline.connectors.base import ConnectorConfig, Push, Record
from wakeline.connectors.bodies import Fields, split, with_fields
from wakeline.connectors.senders import Sender, as_alert, episode_id, labelled_record, plain_record
from wakeline.model.documents import Document
from wakeline.model.durations import MINUTE, PositiveDuration, parse_duration
from wakeline.model.events import identity_of
from wakeline.model.problems import Problems
from wakeline.model.values import as_number


class AlertGroupConfig(ConnectorConfig):
    key_label: str | None = Field(
        None, description="The alert label that names the entity, in place of the service."
    )
    duplicate_window: PositiveDuration = Field(
        "45s",
        description="An unchanged group that comes again within this time is a retry or a "
        "replica's copy, and after it a reminder.",
    )


G = TypeVar("G", bound=AlertGroupConfig)


class AlertGroups(Sender[G]):
    """Reads the body that Alertmanager and Grafana share."""

    own_labels: tuple[str, ...] = names.ALERT_LABELS
    own_numbers: tuple[str, ...] = (names.FIRING,)
    replay_window = 15 * MINUTE

    def __init__(self, source: str, config: G) -> None:
        super().__init__(source, config)
        self._duplicate_window = parse_duration(config.duplicate_window)
        if config.key_label:
            self.key_label = config.key_label
            self.own_labels = (*self.own_labels, config.key_label)

    def read(self, item: Document, push: Push, problems: Problems) -> list[Record]:
        group = Fields(item.value)
        if not isinstance(group.at("alerts").value, list):
            return [plain_record(item, "notification")]
        if (cut := as_number(group.text("truncatedAlerts")) or 0) >= 1:
            problems.note(
                "left_out", "the sender cut alerts; set max_alerts to 0", int(cut) % 2**31
            )
        return [self.alert(alert, group, problems) for alert in split(item, "alerts", "group")]

    def alert(self, item: Document, group: Fields, problems: Problems) -> Record:
        alert = Fields(item.value)
        tags = alert.tags("labels")
        status = (alert.text("status") or group.text("status")).lower()
        if not tags and not alert.text("status"):
            return plain_record(item, "notification")
        firing = status != names.IS_RESOLVED
        name = tags.get(names.ALERTNAME, "alert")
        started = alert.time(problems, "startsAt")  # as a time, since replicas differ in their zone
        episode = episode_id(alert.text("fingerprint") or sorted(tags.items()), started)
        record = labelled_record(with_fields(item, tags), name, "", {names.ALERT_ID: episode}, tags)
        record.key = tags.get(self.config.key_label or "", record.key)
        # A firing alert is timed by its arrival: `startsAt` is hours old in a reminder.
        if firing:
            record.repeat_after = self._duplicate_window
        else:
            record.event_time = alert.time(problems, "endsAt")
            record.repeat_after = self.replay_window  # a firing that late is believed again
        if started:  # without it, one episode cannot be told from the next
            record.identity = identity_of(f"{episode} {firing} {record.event_time}")
        summary = alert.at("annotations").text("summary", "description", "message")
        # Grafana gives the failures of all rules the same two names, such as DatasourceNoData.
        if rule := tags.get("rulename"):
            summary = f"{rule} · {summary}" if summary else rule
            record.key = rule if record.key == names.UNKNOWN else record.key
        return as_alert(record, firing, name, summary)


class Alertmanager(AlertGroups[AlertGroupConfig]):
    title = "Alertmanager"
    description = "Stores each alert that Alertmanager sends, when it fires and when it resolves."
    config_model = AlertGroupConfig
    setup = """\
Add this receiver to alertmanager.yml, and route alerts to it. The last three lines are for a
Wakeline with auth on, and take a key with the ingest scope.

```yaml
receivers:
  - name: wakeline
    webhook_configs:
      - url: {ingest_url}
        send_resolved: true
        http_config:
          authorization:
            credentials: YOUR_INGEST_KEY
```

A trigger on `max(firing) > 0` wakes for an alert, and not for its recovery.
"""
