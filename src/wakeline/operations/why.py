"""Why was I (not) woken?"""

from typing import get_args

from wakeline.catalog.catalog import Catalog
from wakeline.model.durations import Micros
from wakeline.model.episodes import Obstacle
from wakeline.model.incidents import Alert, Incident
from wakeline.model.subscribers import label_of
from wakeline.model.times import iso, parse_time
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import reads
from wakeline.operations.incident_views import show_incident
from wakeline.operations.triggers import readable_trigger
from wakeline.store.control.incidents import following_merges
from wakeline.store.control.store import ControlStore
from wakeline.triggers.explain import Inquiry, Reason, outcome_of

# These say why a trigger sent nothing of its own, which is no matter to a subscriber by incident.
_OF_FIRINGS_ALONE = {"no_subscribers", *get_args(Obstacle)} - {"silenced", "acknowledged"}
_MOST_UNTOLD = 5


@reads("GET /api/triggers/{name}/why", narrowed=True)
async def why(call: Call, name: str, entity: str, at: str | None = None) -> Json:
    deps, catalog, control = call.deps, call.catalog, call.deps.control
    found, upto = readable_trigger(call, name), deps.writer.head
    moment = parse_time(at, "at") if at else deps.writer.now()

    await deps.evaluator.catch_up([name])

    def inquire() -> Json:
        stores = deps.events, control
        inquiry = Inquiry(found, entity, moment, catalog, stores, upto, project=call.caller.project)
        reason, last, episode = inquiry.reason(), inquiry.delivery(), inquiry.episode
        alert = episode and control.incidents.last_alert_of(episode.id, inquiry.key, moment)
        explained = alert and following_merges(control.incidents, alert.incident)
        if alert and explained and (alert.ended_at or moment) >= moment:
            by_firing = bool(catalog.subscribers(found))
            reason = _with_incident(reason, alert, explained[0], control, moment, by_firing)
            reason = _with_conditions(reason, explained[0], catalog, by_firing)
            if not by_firing and explained[0].wakes:  # the wake was the incident's
                last = None
        return {
            "trigger": name,
            "entity": inquiry.key,
            "at": iso(moment),
            "answer": reason.answer,
            "text": reason.text,
            "facts": reason.facts,
            "incident": explained and show_incident(*explained),
            "last_firing": last and {"answer": last.answer, "text": last.text, **last.facts},
        }

    return await deps.readers.run(inquire)


def _with_conditions(
    reason: Reason, incident: Incident, catalog: Catalog, by_firing: bool
) -> Reason:
    """Adds the subscribers that have not been told because of what they asked for."""
    untold = [
        f"{label_of(one.url)} "
        + (
            "waits for it to escalate."
            if one.name in incident.waiting
            else "has conditions that it does not meet."
        )
        for one in catalog.incident_subscribers(incident.project)
        if one.conditions and one.name not in incident.told
    ]
    if not untold or reason.answer in ("silenced", "acknowledged"):
        return reason
    said = " ".join(untold[:_MOST_UNTOLD])
    if reason.answer in _OF_FIRINGS_ALONE and not by_firing:
        return Reason(
            "conditions_not_met", f"It is in incident {incident.id}. {said}", reason.facts
        )
    return Reason(reason.answer, f"{reason.text} {said}", reason.facts)


def _with_incident(
    reason: Reason,
    alert: Alert,
    incident: Incident,
    control: ControlStore,
    at: Micros,
    by_firing: bool,
) -> Reason:
    joined = f"It joined incident {incident.id}, because {alert.reason}." if alert.reason else ""
    facts = reason.facts | ({"joined": incident.id, "because": alert.reason} if joined else {})
    wakes = control.firings.about(20, at, incident=incident.id, per="incident")
    wake = next((one for one in wakes if not one.notice), None)
    if wake is None or by_firing or reason.answer not in _OF_FIRINGS_ALONE:
        return Reason(reason.answer, f"{reason.text} {joined}".rstrip(), facts)
    outcome = outcome_of(wake, control)
    answer = "joined" if joined and outcome.answer == "delivered" else outcome.answer
    return Reason(answer, f"{joined} {outcome.text}".lstrip(), facts | outcome.facts)
