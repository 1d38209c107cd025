"""Incidents: which are open, how each went, and acknowledging and resolving one."""

from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import PAGE_SIZE, Page, Redirect, Visit, older, paged, url
from wakeline.model.errors import Conflict
from wakeline.operations import catalog, firings, incidents

pages = Pages()


@pages.get("/incidents")
async def all_incidents(visit: Visit) -> Answer:
    is_past = visit.query("state") == "resolved"
    found = await incidents.list_incidents(
        visit.call,
        PAGE_SIZE + 1,
        before=visit.query("before"),
        state="resolved" if is_past else "open",
        trigger=visit.query("trigger"),
    )
    return Page(
        "incidents/list.html",
        incidents=found[:PAGE_SIZE],
        is_past=is_past,
        older=older(visit, found, "incident_id"),
        triggers=[one["name"] for one in (await catalog.overview(visit.call))["triggers"]],
    )


@pages.get("/incidents/{incident_id}")
async def one_incident(visit: Visit, incident_id: str) -> Answer:
    incident = await incidents.get_incident(visit.call, incident_id)
    wakes = [one["dispatch_id"] for one in incident["firings"] if not one["notice"]]
    briefing = (await firings.get_firing(visit.call, wakes[0]))["briefing"] if wakes else None
    return Page(
        "incidents/one.html",
        incident=incident,
        briefing=briefing,
        members=paged(visit, incident["members"]),
    )


@pages.post("/incidents/{incident_id}")
async def act(visit: Visit, incident_id: str) -> Answer:
    if visit.field("step") == "resolve":
        change, notice = incidents.resolve_incident, "Resolved. If it returns, that is a new one."
    else:
        change, notice = incidents.acknowledge_incident, "Acknowledged. It wakes nobody again."
    try:
        await change(visit.call, incident_id)
    except Conflict:
        notice = "It had already resolved."
    return Redirect(url("incidents", incident_id), notice)
