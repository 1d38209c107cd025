"""What came of a run, as a notice for the Slack threads of its incident."""

import uuid

from msgspec.structs import replace

from wakeline.briefing.wording import safe
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Agent
from wakeline.delivery.dispatch import notice_body
from wakeline.model.firings import Firing, Recipient
from wakeline.model.runs import Run
from wakeline.store.control.firings import Message
from wakeline.store.control.store import ControlStore


def news_of(run: Run, catalog: Catalog, control: ControlStore) -> list[Message]:
    """Of a run that has ended. Blocks, so use a thread."""
    agent = catalog.all(Agent).get(run.agent) if run.dispatch_id else None
    news: list[Message] = []
    for firing in _occasions(run, control):
        recipients = {one.endpoint: one for one in (agent.slack_recipients if agent else ())}
        for one in control.outbox.of_firings([firing.dispatch_id])[firing.dispatch_id]:
            if one.channel == "slack" and one.subscription in catalog.lanes:
                recipients[one.endpoint] = Recipient(one.subscription, one.channel, one.endpoint)
        if recipients:
            news.append((_notice(run, firing), list(recipients.values())))
    return news


def _occasions(run: Run, control: ControlStore) -> list[Firing]:
    """The firing that woke it. For an outside agent, the last of each of the entity's incidents."""
    if run.dispatch_id:
        return list(filter(None, [control.firings.get(run.dispatch_id)]))
    if run.woken_by != "external":
        return []
    incidents = control.incidents.open_about(run.project, run.key)
    return [
        firing
        for one in incidents
        for per in ("firing", "incident")
        for firing in control.firings.newest(1, incident=one, per=per)
    ]


def _notice(run: Run, firing: Firing) -> Firing:
    who, kind = safe(run.agent), "finding" if run.finding else run.status
    if finding := run.finding:
        verdict = f" ({finding.verdict})" if finding.verdict else ""
        headline = finding.headline or finding.text.partition("\n")[0]
        text = f"{who}{verdict}: {headline}\n{finding.text.removeprefix(headline).lstrip()}"
    else:
        text = f"{who} {'failed' if kind == 'failed' else 'did not investigate'}: {run.error}"
    notice = replace(
        firing,
        dispatch_id=uuid.uuid4().hex,
        kind=kind,
        notice=kind,
        fired_at=run.finished_at,
        grounds=replace(firing.grounds, follows=firing.dispatch_id, observed=None, ranked=[]),
    )
    return replace(notice, body=notice_body(notice, text))
