"""Giving an incident the title and the likeliest cause that a briefing found for it."""

from collections.abc import Sequence

from wakeline.briefing.request import Briefing
from wakeline.model.firings import Firing
from wakeline.model.incidents import Explanation, Incident
from wakeline.store.control.incidents import IncidentRows


def explain_incidents(rows: IncidentRows, drafts: Sequence[tuple[Firing, Briefing | None]]) -> None:
    """An incident's own wake has the last word. Until there is one, its first firing will do."""
    telling = [(one, briefing) for one, briefing in drafts if briefing and briefing.headline]
    if not telling:
        return
    known = {
        one.id: one for one, _ in rows.get_all({firing.incident or "" for firing, _ in telling})
    }
    found = {
        incident.id: explanation
        for firing, briefing in reversed(telling)
        if (incident := known.get(firing.incident or ""))
        and (explanation := _explanation(incident, firing, briefing))
    }
    if found:
        rows.explain(found, overwrite=telling[0][0].per == "incident")


def _explanation(incident: Incident, firing: Firing, briefing: Briefing) -> Explanation | None:
    first = next(iter(briefing.data["suspects"]), None)
    outline = firing.grounds.outline
    origin = outline.origin if outline else incident.origin
    # A firing's briefing knows nothing of incidents, so its suspect may be another one's.
    if not first or not (outline or first["entity"] == origin.service):
        return None
    evidence = first["changes"][0]["text"] if first["changes"] else ""
    return Explanation(
        origin.service, briefing.headline, first["entity"], evidence, firing.dispatch_id
    )
