"""The webhooks of a Sentry internal integration: alerts, issues and errors."""

import re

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
from wakeline.model.durations import MINUTE
from wakeline.model.events import identity_of
from wakeline.model.problems import Problems

# Where each resource is under `data`. The header that names it is not signed, so this decides.
_RESOURCES = {"event": "event_alert"} | {name: name for name in ("error", "issue", "metric_alert")}
_PROJECT_IN_URL = re.compile(r"/projects/[^/]+/([^/]+)/")
_ISSUE_IN_URL = re.compile(r"/issues/(\d+)")
# Whether an issue is firing after each action. Others, such as `assigned`, do not change it.
_ISSUE_FIRES = {"created": True, "unresolved": True} | dict.fromkeys(
    ("resolved", "archived", "ignored"), False
)
_METRIC_FIRES = {CRITICAL: True, WARNING: True, "resolved": False}


class Sentry(SigningSender[SignedConfig]):
    title = "Sentry"
    description = "Stores Sentry's issue alerts, metric alerts, issues and errors."
    config_model = SignedConfig
    signature_header = "sentry-hook-signature"
    own_labels = (*names.ALERT_LABELS, names.LEVEL, names.TRACE_ID, "project", "action")
    own_numbers = (names.FIRING,)
    setup = """\
In Sentry, under Settings > Custom Integrations, create an internal integration with this
webhook URL. Turn on Alert Rule Action, and tick the `issue` webhook to hear of resolutions.

```
{ingest_url}
```

Save its client secret as this source's `signing_secret`, and add the integration as an action
of your alert rules. A trigger on `max(firing) > 0` wakes for an alert, and not for its recovery.
"""

    def read(self, item: Document, push: Push, problems: Problems) -> list[Record]:
        body = Fields(item.value)
        data = body.at("data")
        place = next((name for name in _RESOURCES if isinstance(data.at(name).value, dict)), None)
        if place is None:
            resource = push.headers.get("sentry-hook-resource", "").strip().lower()
            record = plain_record(item, resource or "sentry", data.text("project_slug"))
        elif place == "metric_alert":
            record = _metric_alert(item, body)
        elif place == "issue":
            record = _issue(item, body)
        else:
            record = _event(item, body, place, problems)
        if record.identity is None:
            # A delivery has no id, and an issue that is resolved twice sends the same body twice.
            record.identity, record.repeat_after = identity_of(item.raw), MINUTE
        return [record]


def _event(item: Document, body: Fields, place: str, problems: Problems) -> Record:
    event = body.at(f"data.{place}")
    tags = event.tags("tags")
    slug = _PROJECT_IN_URL.search(event.text("url"))
    project = slug[1] if slug else event.text("project_slug", "project")
    issue = _ISSUE_IN_URL.search(event.text("issue_url", "web_url"))
    labels = _about(project, event.text("level") or tags.get("level", "")) | {
        names.SERVICE: names.service_of(tags) or project,
        names.ENV: event.text("environment"),
        names.VERSION: event.text("release"),
        names.TRACE_ID: event.text("contexts.trace.trace_id"),
        names.ALERT_ID: _id("issue", event.text("issue_id") or (issue[1] if issue else "")),
    }
    summary = _in_culprit(event.text("title", "message") or "error", event)
    record = labelled_record(item, _RESOURCES[place], summary, labels, tags)
    rule = body.text("data.triggered_rule", "data.issue_alert.title")
    if place == "event":
        as_alert(record, True, rule or "Issue alert", summary)
    # A phone that was offline reports its crash hours later, and the alert is only then.
    times = [event.time(problems, "timestamp", "datetime"), event.time(problems, "received")]
    record.event_time = max(filter(None, times), default=None)
    if event_id := event.text("event_id"):
        record.identity = identity_of(f"{place} {event_id} {rule}")
    return record


def _issue(item: Document, body: Fields) -> Record:
    issue, action = body.at("data.issue"), body.text("action").lower()
    labels = _about(issue.text("project.slug", "project.name"), issue.text("level"))
    labels |= {names.ALERT_ID: _id("issue", issue.text("id")), "action": action}
    title = issue.text("title") or "Issue"
    record = labelled_record(item, "issue", f"{action}: {_in_culprit(title, issue)}", labels)
    # `ongoing` is an issue that someone reopened, or that merely grew old; nothing new went wrong.
    is_ongoing = action == "unresolved" and issue.text("substatus") == "ongoing"
    if action in _ISSUE_FIRES and not is_ongoing:
        as_alert(record, _ISSUE_FIRES[action], title, issue.text("culprit"))
    return record


def _metric_alert(item: Document, body: Fields) -> Record:
    alert, action = body.at("data.metric_alert"), body.text("action").lower()
    labels = _about(alert.text("projects.0", "alert_rule.projects.0"), "") | {
        names.ENV: alert.text("alert_rule.environment"),
        names.SEVERITY: action if _METRIC_FIRES.get(action) else "",
        names.ALERT_ID: _id("metric", alert.text("id")),
        "action": action,
    }
    name = alert.text("alert_rule.name", "title") or "Metric alert"
    record = labelled_record(item, "metric_alert", f"{action}: {name}", labels)
    if action in _METRIC_FIRES:
        as_alert(record, _METRIC_FIRES[action], name, body.text("data.description_text"))
    return record


def _about(project: str, level: str) -> dict[str, str]:
    level = names.level_of(level) or ""
    severity = level and (CRITICAL if level in ("error", "fatal") else WARNING)
    return {
        names.SERVICE: project,
        "project": project,
        names.LEVEL: level,
        names.SEVERITY: severity,
    }


def _id(kind: str, number: str) -> str:
    return number and f"{kind}-{number}"


def _in_culprit(title: str, fields: Fields) -> str:
    return f"{title} in {culprit}" if (culprit := fields.text("culprit")) else title
