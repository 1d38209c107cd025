"""Which of an incident's briefings stands for it."""

from wakeline.model.firings import Firing
from wakeline.model.incidents import Explanation, Incident
from wakeline.store.control.store import ControlStore

_MOST_DISPATCHES = 100


def telling_dispatch(
    control: ControlStore, incident: Incident, explanation: Explanation | None
) -> Firing | None:
    """The one that named its suspects; else its first wake or firing. None if that is pruned."""
    record = control.records.get(incident.id)
    if said := (record and record.assessment) or explanation:
        return control.firings.get(said.dispatch_id)
    sent = filter(has_briefing, control.firings.about(_MOST_DISPATCHES, incident=incident.id))
    return min(sent, key=lambda one: (one.per != "incident", one.fired_at), default=None)


def has_briefing(firing: Firing) -> bool:
    return bool(firing.body) and not firing.notice
