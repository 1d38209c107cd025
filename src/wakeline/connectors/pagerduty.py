"""PagerDuty's v3 webhooks."""

from wakeline.connectors import conventions as names
from wakeline.connectors.base import Push, Record
from wakeline.connectors.bodies import Fields
from wakeline.connectors.senders import (
    CRITICAL,
    WARNING,
    SignedConfig,
    SigningSender,
    as_alert,
    labelled_record,
    plain_record,
)
from wakeline.model.documents import Document
from wakeline.model.events import identity_of
from wakeline.model.pages import ECHO, is_own_page
from wakeline.model.problems import Problems

# Whether an incident is firing after each event. The rest tell what people did about it.
_FIRES = {"incident.triggered": True, "incident.reopened": True, "incident.resolved": False}
_SEVERITIES = {"high": CRITICAL, "low": WARNING}


class PagerDuty(SigningSender[SignedConfig]):
    title = "PagerDuty"
    description = "Stores PagerDuty's incidents, and what responders do about them."
    config_model = SignedConfig
    signature_header = "x-pagerduty-signature"
    own_labels = (
        *(names.SERVICE, names.STATUS, names.SEVERITY, names.ALERTNAME, names.ALERT_ID),
        *("priority", "urgency"),
    )
    own_numbers = (names.FIRING,)
    setup = """\
In PagerDuty, under Integrations > Generic Webhooks (v3), add a webhook with this URL:

```
{ingest_url}
```

Save the secret that it shows as this source's `signing_secret`. A trigger on `max(firing) > 0`
wakes when an incident is triggered or reopened, and for nothing else.
"""

    def read(self, item: Document, push: Push, problems: Problems) -> list[Record]:
        event = Fields(item.value).at("event")
        event_type = event.text("event_type").lower()
        if event_type.startswith("incident."):
            record = _incident(item, event, event_type)
        else:
            service = event.text("data.summary") if event_type.startswith("service.") else ""
            record = plain_record(item, event_type or "pagerduty", service)
        record.event_time = event.time(problems, "occurred_at")
        if event_id := event.text("id"):
            record.identity = identity_of(f"{event_id} {event_type}")
        return [record]


def _incident(item: Document, event: Fields, event_type: str) -> Record:
    data = event.at("data")  # the incident, or a note, responder or update that points at one
    title = data.text("title", "incident.summary") or "Incident"
    urgency = data.text("urgency").lower()
    labels = {
        names.SERVICE: data.text("service.summary"),
        names.ALERT_ID: data.text("incident.id", "id"),
        names.SEVERITY: _SEVERITIES.get(urgency, ""),
        "priority": data.text("priority.summary"),
        "urgency": urgency,
    }
    text = event_type.removeprefix("incident.").replace("_", " ").replace(".", " ")
    if agent := event.text("agent.summary"):
        text += f" by {agent}"
    text += f": {title}"
    if note := data.text("content", "message"):
        text += f" · {note}"
    if is_own_page(title, data.text("incident_key")):
        # The echo of a page is no alert, and no trigger on `incident.triggered` takes it for one.
        own_type = event_type.replace("incident.", ECHO, 1)
        return labelled_record(item, own_type, f"page {text}", labels | {names.SEVERITY: ""})
    record = labelled_record(item, event_type, text, labels)
    return as_alert(record, _FIRES[event_type], title) if event_type in _FIRES else record
