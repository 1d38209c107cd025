"""Silence, and "Right cause?"."""

import json
import re
from functools import partial

from tests.slack_app.conftest import answered, in_time, open_incident, shown
from tests.support.senders import alert, group
from tests.support.server import eventually
from tests.support.slack import ADA, text_of
from tests.support.traces import ALERTING

MARKUP = "<!channel> *b* <https://a.example|c> &"


async def test_a_silence_covers_the_members_for_its_time_and_nothing_else(server, slack):
    await server.source("am", "alertmanager")
    await server.trigger("alerting", ["am"], ALERTING, cooldown="0s")
    pager = await server.subscriber(trigger="alerting")

    async def fire(**labels):
        await server.send(group(alert(started=server.ago(0), **labels)), "am")
        await server.after("1s")

    await fire(severity="warning")
    await eventually(server.deps.control.slack_threads.watched)
    form = await slack.open_form("Silence")
    assert "1 alert: QueueFull on mailer" in text_of(form)
    await slack.send(sent := slack.submission_of(form, duration="30 minutes", reason=MARKUP))
    await slack.send(sent)
    await shown(server, slack, "Silenced until 2026-03-04 10:30 UTC: 1 of 1 alert")
    [silence] = await server.get("/api/silences")
    assert (silence["trigger"], silence["author"]) == ("alerting", "Ada Lovelace (Slack U0ADA)")
    assert silence["ends"].startswith("2026-03-04T10:30:")
    await answered(server)
    assert slack.replies == [
        "Ada Lovelace (Slack U0ADA) silenced 1 alert of this incident until 2026-03-04 10:30 UTC. "
        "&lt;!channel&gt; *b* &lt;https://a.example|c&gt; &amp;"
    ]

    [found] = await server.get("/api/incidents")
    members = partial(server.deps.control.incidents.alerts, found["incident_id"], 1)
    assert await eventually(lambda: members()[0].silence) == silence["name"]
    await fire(alertname="DiskFull", severity="critical")
    assert "DiskFull" in (await pager.received(2))[1].json["payload"]
    await shown(server, slack, "1 of 2 alerts")
    await server.after("30m")
    await in_time(server, lambda: "Silenced" not in text_of(slack.heads[0]))


async def test_the_cause_is_confirmed_or_corrected_also_after_the_resolve(server, slack):
    calm = [{"service": "web", "value": 0, "note": "served"}] * 20
    await server.send(calm)
    await server.after("30m")
    await server.send([{"service": "web", "value": 0, "note": f"ERROR {MARKUP} KeyError"}] * 20)
    incident = await open_incident(server, slack, "web")
    await eventually(lambda: server.deps.control.records.get(incident.rpartition("/")[2]))
    form = await slack.open_form("Right cause?")
    await slack.send(slack.submission_of(form, suspect="web"))
    await shown(server, slack, "Cause, confirmed by Ada Lovelace (Slack U0ADA): web")
    assert (await server.get(incident))["feedback"]["first_suspect_was_right"] is True

    await server.post(f"{incident}/resolve")
    await in_time(server, lambda: not server.deps.control.slack_threads.watched())
    form = await slack.open_form("Right cause?")
    await slack.send(slack.submission_of(form, suspect="I only want to give the fix"))
    words = {"cause": f"DNS {MARKUP}", "fix": "set password=hunter2hunter2"}
    await slack.send(slack.submission_of(form, suspect="None of them", **words))
    await shown(server, slack, "U0ADA): DNS &lt;!channel&gt;")
    await answered(server)
    assert slack.told(ADA) == ["Nothing was done: the form had neither a cause nor a fix."]
    feedback = (await server.get(incident))["feedback"]
    assert (feedback["cause"], feedback["first_suspect_was_right"]) == (words["cause"], False)
    sent = json.dumps([slack.calls, await slack.open_form("Right cause?")])
    assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)|hunter2", sent)
    assert all("The whole briefing" in text for text in re.findall(r'"mrkdwn", (.{40})', sent))
