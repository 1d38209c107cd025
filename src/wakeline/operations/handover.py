"""What the next person on call has to know of the last shift."""

import asyncio

from wakeline.catalog.entries import Project, Silence
from wakeline.catalog.silences import silences_in
from wakeline.model.durations import Micros
from wakeline.model.incidents import Explanation, Incident
from wakeline.model.records import Record
from wakeline.model.times import iso
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import reads
from wakeline.operations.figures import start_of
from wakeline.operations.handover_text import handover_text
from wakeline.operations.incident_views import show_incident, show_record, suspects_of
from wakeline.operations.report_wording import is_unclear, why_it_ended
from wakeline.operations.subscriptions import endpoint_for
from wakeline.store.control.failed_deliveries import Among
from wakeline.store.control.records import blank_record
from wakeline.store.control.store import ControlStore

SHIFT = "12h"
_MOST_LISTED = 100


@reads("GET /api/handover", narrowed=True)
async def get_handover(call: Call, last: str = SHIFT, project: str | None = None) -> Json:
    """What is open, resolved, silenced, undelivered or without feedback; also as `markdown`."""
    return await asyncio.to_thread(_handover, call, start_of(call, last), call.project_id(project))


def _handover(call: Call, since: Micros, project: str | None) -> Json:
    control, now = call.deps.control, call.deps.clock.now()
    open_ids, open_count = control.reports.still_open(project, _MOST_LISTED)
    resolved_ids, resolved_count = control.reports.resolved(since, project, _MOST_LISTED)
    failed = control.failed_deliveries.by_subscription(Among(project=project))
    names = {one.id: one.name for one in call.catalog.all(Project).values()}
    handover: Json = {
        "since": iso(since),
        "until": iso(now),
        "project_name": names.get(project or ""),
        "open_count": open_count,
        "open": _shown(control, open_ids),
        "resolved_count": resolved_count,
        "resolved": (resolved := _shown(control, resolved_ids)),
        "without_feedback": [one["incident_id"] for one in resolved if one["lacks_feedback"]],
        "silences": _silences(call, project, now, now - since),
        "failed_deliveries": [
            {
                "subscription_id": one.subscription,
                "endpoint": endpoint_for(call, one.endpoint),
                "failed": count,
                "error": one.error,
                "last_fired_at": iso(one.fired_at),
            }
            for one, count in failed
        ],
    }
    return handover | {"markdown": handover_text(handover)}


def _shown(control: ControlStore, ids: list[str]) -> list[Json]:
    found = {one.id: (one, said) for one, said in control.incidents.get_all(ids)}
    records = control.records.get_all(ids)
    return [
        _incident(*found[one], records.get(one) or blank_record(found[one][0]))
        for one in ids
        if one in found
    ]


def _incident(incident: Incident, explanation: Explanation | None, record: Record) -> Json:
    shown, said = show_record(record), record.feedback
    suspects = () if is_unclear(record) else suspects_of(record, explanation)
    return show_incident(incident, explanation) | {
        "title": incident.title,  # a briefing's headline would state its suspicion as a fact
        "suspected": suspects[0].text if suspects else None,
        "owner": shown["owner"],
        "feedback": shown["feedback"],
        "last_note": next(reversed(shown["notes"]), None),
        "why_resolved": why_it_ended(incident) if incident.resolved_at else None,
        "lacks_feedback": not (said and said.is_about_cause),
    }


def _silences(call: Call, project: str | None, now: Micros, shift: Micros) -> list[Json]:
    """Those in force, the first to end first. One without a trigger covers every project."""
    silences = dict(silences_in(call.catalog, project).all(Silence))
    if not call.caller.project:
        silences |= {k: one for k, one in call.catalog.all(Silence).items() if not one.spec.trigger}
    running = [(end, one) for one in silences.values() if (end := one.ends_if_active(now))]
    return [
        one.spec.model_dump(mode="json", include={"name", "match", "trigger", "author", "reason"})
        | {"until": iso(end), "ends_soon": end <= now + shift}
        for end, one in sorted(running, key=lambda pair: pair[0])
    ]
