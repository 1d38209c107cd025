"""The forms on an incident's page for its cause and fix, its notes and its owner."""

from wakeline.console.pages.incidents import incident_page
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import Redirect, Visit, url
from wakeline.model.errors import Conflict, Invalid, NotFound
from wakeline.operations import incidents, records

pages = Pages()


@pages.post("/incidents/{incident_id}/record")
async def write_to_record(visit: Visit, incident_id: str) -> Answer:
    step = visit.field("step")
    try:
        notice = await _write(visit, step, incident_id)
    except (Conflict, Invalid, NotFound) as error:
        incident = await incidents.get_incident(visit.call, incident_id)
        return await incident_page(visit, incident, step, str(error))
    return Redirect(url("incidents", incident_id), notice)


async def _write(visit: Visit, step: str, incident_id: str) -> str:
    call = visit.call
    call.caller.require("respond", narrowed=True)
    if step == "withdraw":
        await records.withdraw_feedback(call, incident_id)
        return "Withdrawn. No briefing passes it on."
    if step == "note":
        await records.add_note(call, incident_id, visit.field("text"))
        return "The note is added."
    if step == "owner" and not visit.field("owner").strip():
        await records.clear_owner(call, incident_id)
        return "Nobody owns it now."
    if step in ("owner", "take"):
        record = await records.set_owner(call, incident_id, visit.field("owner").strip())
        return f"{record['owner']} owns it now."
    await records.give_feedback(call, incident_id, _feedback(visit))
    return "Saved."


def _feedback(visit: Visit) -> records.FeedbackSpec:
    choice, cause, fix = (visit.field(name).strip() for name in ("choice", "cause", "fix"))
    if not choice and (cause or not fix):
        raise Invalid("choose the suspect that was the cause, or say that none was")
    suspect = choice.removeprefix("suspect:") if choice != "none" else ""
    return records.FeedbackSpec(suspect=suspect, wrong=choice == "none", cause=cause, fix=fix)
