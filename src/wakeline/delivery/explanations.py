"""Giving an incident the title, the suspects and the fingerprint that a briefing found for it."""

from collections.abc import Sequence

from msgspec.structs import replace

from wakeline.briefing.request import Briefing
from wakeline.model.firings import Firing
from wakeline.model.incidents import Explanation, Incident
from wakeline.model.records import Assessment
from wakeline.store.control.store import ControlStore


def explain_incidents(
    control: ControlStore, drafts: Sequence[tuple[Firing, Briefing | None]]
) -> None:
    """An incident's own wake has the last word. Until there is one, its first firing will do."""
    telling = [
        (firing, briefing, said)
        for firing, briefing in drafts
        if briefing and (said := briefing.assessment) and (said.suspects or said.fingerprint)
    ]
    ids = {firing.incident or "" for firing, *_ in telling}
    known = {one.id: one for one, _ in control.incidents.get_all(ids)} if ids else {}
    found: dict[str, Explanation] = {}
    assessed = []
    for firing, briefing, said in telling:
        if (incident := known.get(firing.incident or "")) and not incident.merged_into:
            assessed.append((incident, _assessment(incident, firing, said)))
            if briefing.headline and (explanation := _explanation(incident, firing, briefing)):
                found.setdefault(incident.id, explanation)
    if assessed:
        control.records.assess(assessed)
    if found:
        control.incidents.explain(found, overwrite=telling[0][0].per == "incident")


def _assessment(incident: Incident, firing: Firing, said: Assessment) -> Assessment:
    outline, fingerprint = firing.grounds.outline, said.fingerprint
    origin = (outline or incident).origin.service
    return replace(
        said,
        fingerprint=fingerprint
        if outline or (fingerprint and fingerprint.origin == origin)
        else None,
        dispatch_id=firing.dispatch_id,
        origin=origin,
        is_of_wake=bool(outline),
    )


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
