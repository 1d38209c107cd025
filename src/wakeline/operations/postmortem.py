"""The draft of a postmortem. It reads no event, so it outlasts their retention."""

import asyncio

import msgspec

from wakeline.catalog.entries import Silence
from wakeline.catalog.silences import silences_in
from wakeline.delivery.dispatch import read_dispatch
from wakeline.model.durations import HOUR
from wakeline.model.firings import Firing
from wakeline.model.incidents import Alert, Explanation, Incident
from wakeline.model.runs import Run
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import reads
from wakeline.operations.incident_briefings import telling_dispatch
from wakeline.operations.incident_views import MOST_MEMBERS, suspects_of
from wakeline.operations.incidents import load_incident
from wakeline.operations.postmortem_text import Briefed, Facts, postmortem_text
from wakeline.store.control.records import blank_record
from wakeline.store.control.store import ControlStore

_MOST_RUNS = 200
_MOST_FINDINGS = 10
_CONCLUDES_WITHIN = HOUR  # of the end; a later finding on the same service is about something else


@reads("GET /api/incidents/{incident_id}/postmortem", narrowed=True)
async def get_postmortem(call: Call, incident_id: str) -> Json:
    """A draft in Markdown, written without a model. Only feedback makes a cause a fact."""
    incident, explanation = await load_incident(call, incident_id)
    facts = await asyncio.to_thread(_facts, call, incident, explanation)
    markdown = await asyncio.to_thread(postmortem_text, facts)
    return {"incident_id": incident.id, "title": incident.title, "markdown": markdown}


def _facts(call: Call, incident: Incident, explanation: Explanation | None) -> Facts:
    control, now = call.deps.control, call.deps.clock.now()
    record = control.records.get(incident.id) or blank_record(incident)
    alerts = control.incidents.alerts(incident.id, MOST_MEMBERS)
    firing = telling_dispatch(control, incident, explanation)
    silences = silences_in(call.catalog, call.caller.project).all(Silence)
    return Facts(
        now,
        incident,
        record,
        alerts,
        suspects_of(record, explanation),
        _briefed(firing) if firing else None,
        _runs(control, incident, alerts, {one.entity for one in record.suspects}),
        [silences[name] for name in sorted({one.silence for one in alerts} & silences.keys())],
    )


def _briefed(firing: Firing) -> Briefed:
    return msgspec.json.decode(read_dispatch(firing).briefing, type=Briefed)


def _runs(
    control: ControlStore, incident: Incident, alerts: list[Alert], suspects: set[str]
) -> list[Run]:
    """The last that have a finding: of those that it woke, and of others on its services."""
    names = {*suspects, *incident.services, incident.origin.service, *(one.key for one in alerts)}
    until = incident.resolved_at and incident.resolved_at + _CONCLUDES_WITHIN
    others = control.runs.newest(
        _MOST_RUNS, until=until, with_finding=True, without_firing=True, project=incident.project
    )
    found = [one for one in others if one.key in names and one.queued_at >= incident.opened_at]
    found += control.runs.findings_on(incident.id, _MOST_FINDINGS)
    return sorted(found, key=lambda one: one.queued_at)[-_MOST_FINDINGS:]
