"""A run's outcome, as a notice for the people whom its incident has woken."""

import uuid

from msgspec.structs import replace

from wakeline.briefing.wording import safe
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Agent
from wakeline.delivery.dispatch import notice_body
from wakeline.model.firings import Firing, Recipient
from wakeline.model.runs import Run
from wakeline.model.subscribers import MAIL, TEAMS
from wakeline.store.control.firings import Message
from wakeline.store.control.store import ControlStore

_CONVERSATIONS = ("slack", TEAMS, MAIL)  # to PagerDuty, a further event could be a further page
_MOST_WAKES = 20  # each goes only to the subscribers that were due one


def news_of(run: Run, catalog: Catalog, control: ControlStore) -> list[Message]:
    """The notices for a run that has ended. Blocks, so use a thread."""
    agent = catalog.all(Agent).get(run.agent) if run.dispatch_id else None
    own = agent.slack_recipients if agent else ()
    news: list[Message] = []
    for firings in _occasions(run, control):
        deliveries = control.outbox.of_firings([one.dispatch_id for one in firings])
        # By endpoint, so that a channel hears once. Its subscription decides in which thread.
        places = {one.endpoint: (firings[0], one) for one in own}
        for firing in reversed(firings):
            for one in deliveries[firing.dispatch_id]:
                if one.channel in _CONVERSATIONS and one.subscription in catalog.lanes:
                    recipient = Recipient(one.subscription, one.channel, one.endpoint)
                    places[one.endpoint] = firing, recipient
        for firing in firings:
            if recipients := [one for about, one in places.values() if about is firing]:
                news.append((_notice(run, firing), recipients))
    return news


def _occasions(run: Run, control: ControlStore) -> list[list[Firing]]:
    """For each incident that the run is about, the dispatches whose threads may hear of it.

    These are the incident's wakes, and what woke the run or, for an outside agent, the last firing.
    """

    def wakes_of(incident: str | None) -> list[Firing]:
        rows = control.firings
        return rows.newest(_MOST_WAKES, incident=incident, per="incident") if incident else []

    if run.dispatch_id:
        woke = control.firings.get(run.dispatch_id)
        return [[woke, *wakes_of(woke.incident)]] if woke else []
    if run.woken_by != "external":
        return []
    found = (
        [*wakes_of(one), *control.firings.newest(1, incident=one, per="firing")]
        for one in control.incidents.open_about(run.project, run.key)
    )
    return [firings for firings in found if firings]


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
