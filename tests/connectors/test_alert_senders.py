"""What the bodies of Datadog, Sentry and PagerDuty become."""

import json
from urllib.parse import quote_plus

import pytest

from tests.support.senders import (
    ALERTING,
    AT,
    built,
    datadog_default,
    pagerduty,
    read,
    sentry_event,
    sentry_issue,
    sentry_metric,
)


def test_datadogs_default_payload_gives_state_and_scope_from_its_title():
    [firing] = read("datadog", datadog_default())
    [resolved] = read("datadog", datadog_default("Recovered") | {"transition": "Null"})
    assert (firing.key, firing.event_type, firing.event_time) == ("mailer", "log_alert", AT)
    assert firing.text == "FIRING: Bounces > 5% · Bounces are high"
    assert firing.labels.items() >= {"env": "prod", "priority": "P1"}.items()
    assert (resolved.labels["status"], resolved.numbers) == ("resolved", {"firing": 0})
    assert firing.labels["alert_id"] == resolved.labels["alert_id"]


@pytest.mark.parametrize(
    ("title", "name", "severity"),
    [
        ("[Triggered] [TEST] [eu] Disk", "[eu] Disk", "critical"),
        ("[Warn on {host:a}] Disk", "Disk", "warning"),
        ("[P3]&nbsp;[Warn\xa0on {host:a}]  Disk", "Disk", "warning"),
        ("[P3] [No data] Disk", "Disk", "warning"),
        ("[Re-Triggered on {url:https://a.test/[x]}] Disk", "Disk", "critical"),
    ],
)
def test_datadog_titles(title, name, severity):
    [event] = read("datadog", {"title": title})
    assert (event.text, event.labels["severity"]) == (f"FIRING: {name}", severity)


def test_datadog_tags_become_labels_and_the_scope_wins_over_the_monitors_tags():
    tags = "db:a:b,monitor,team:x, team:y,service:shared,service:mailer,url:https://a.test:1/x"
    body = datadog_default(tags=tags, service="shared", hostname="mail-1", metric="$ALERT_METRIC")
    declared = built("datadog", labels=[{"name": "database", "field": "db"}])
    [event] = read(declared, body)
    expected = {"db": "a:b", "database": "a:b", "team": "x,y", "url": "https://a.test:1/x"}
    assert event.labels.items() >= (expected | {"host": "mail-1", "service": "mailer"}).items()
    assert not {"monitor", "metric"} & event.labels.keys()
    assert json.loads(event.payload).items() >= body.items()


def test_a_datadog_reminder_is_timed_by_its_arrival():
    assert read("datadog", datadog_default(transition="Renotify"))[0].event_time is None


def test_a_datadog_body_may_be_a_form():
    form = {"content-type": "application/x-www-form-urlencoded"}
    body = f"payload={quote_plus(json.dumps(datadog_default()))}".encode()
    assert read("datadog", body, form) == read("datadog", datadog_default())


def test_a_datadog_event_that_is_no_monitors_is_not_an_alert():
    [event] = read("datadog", {"title": "Backup done", "tags": ["service:db"]})
    assert (event.key, event.text, event.numbers) == ("db", "Backup done", {})


def test_a_sentry_issue_alert_is_keyed_by_its_project_unless_a_tag_names_the_service():
    [event] = read("sentry", sentry_event())
    assert (event.key, event.event_type, event.event_time) == ("mailer", "event_alert", AT)
    assert event.text == "FIRING: New errors · KeyError: 'to' in mailer.send"
    expected = {"env": "prod", "version": "2.4.0", "host": "mail-1", "level": "warn"}
    assert event.labels.items() >= (expected | {"tenant": "acme", "trace_id": "ab" * 16}).items()
    assert read("sentry", sentry_event(tags=[["service", "smtp"]]))[0].key == "smtp"


def test_a_crash_that_reached_sentry_late_is_timed_by_when_it_did():
    [event] = read("sentry", sentry_event(timestamp=AT / 1e6 - 9000, received=AT / 1e6))
    assert event.event_time == AT


@pytest.mark.parametrize(
    ("name", "body", "firing", "alert_id"),
    [
        ("sentry", sentry_event(), 1, "issue-55"),
        ("sentry", sentry_issue("created"), 1, "issue-55"),
        ("sentry", sentry_issue("unresolved", substatus="regressed"), 1, "issue-55"),
        ("sentry", sentry_issue("unresolved", substatus="ongoing"), None, "issue-55"),
        ("sentry", sentry_issue("assigned"), None, "issue-55"),
        ("sentry", sentry_issue("resolved"), 0, "issue-55"),
        ("sentry", {"data": {"error": sentry_event()["data"]["event"]}}, None, "issue-55"),
        ("sentry", sentry_metric("warning"), 1, "metric-55"),
        ("sentry", sentry_metric("resolved"), 0, "metric-55"),
        ("pagerduty", pagerduty(), 1, "Q7"),
        ("pagerduty", pagerduty("incident.reopened"), 1, "Q7"),
        ("pagerduty", pagerduty("incident.acknowledged"), None, "Q7"),
        ("pagerduty", pagerduty("incident.resolved"), 0, "Q7"),
    ],
)
def test_only_a_change_of_state_fires_or_resolves_an_episode(name, body, firing, alert_id):
    [event] = read(name, body)
    assert (event.key, event.labels["alert_id"]) == ("mailer", alert_id)
    assert event.numbers.get("firing") == firing
    assert event.labels.get("status") == {1: "firing", 0: "resolved"}.get(firing)


async def test_a_sentry_metric_alert_that_relapses_with_the_same_body_wakes_again(server, clock):
    await server.source("hook", "sentry")
    await server.trigger(condition=ALERTING, cooldown="5m")
    for action in ("critical", "resolved", "critical"):
        assert await server.send(sentry_metric(action)) == {"ingested": 1}
        clock.advance("6m")
    assert await server.fired() == ["mailer", "mailer"]


def test_pagerduty_says_who_did_what():
    note = {"id": "N1", "incident": {"id": "Q7", "summary": "Mail is stuck"}, "content": "On it"}
    [opened, noted] = read("pagerduty", [pagerduty(), pagerduty("incident.annotated", note)])
    assert (opened.text, opened.event_time) == ("FIRING: Mail is stuck", AT)
    assert opened.labels.items() >= {"priority": "P1", "severity": "critical"}.items()
    assert noted.text == "annotated by Responder: Mail is stuck · On it"
    assert noted.labels["alert_id"] == "Q7"
