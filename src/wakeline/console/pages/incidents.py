"""Incidents: which are open, how each went, and acting on one."""

from pydantic import TypeAdapter

from wakeline.catalog.entries import Project
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import PAGE_SIZE, HtmlPage, Redirect, Visit, older, paged, url
from wakeline.model.durations import PositiveDuration
from wakeline.model.errors import Conflict, Invalid, NotFound
from wakeline.operations import firings, incidents, services
from wakeline.operations.context import Json
from wakeline.operations.incident_silences import silence_incident
from wakeline.operations.triggers import readable_triggers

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
        service=visit.query("service"),
    )
    return HtmlPage(
        "incidents/list.html",
        incidents=found[:PAGE_SIZE],
        is_past=is_past,
        older=older(visit, found, "incident_id"),
        triggers=[one.name for one in readable_triggers(visit.call)],
    )


@pages.get("/incidents/{incident_id}")
async def one_incident(visit: Visit, incident_id: str) -> Answer:
    incident = await incidents.get_incident(visit.call, incident_id)
    if incident["incident_id"] != incident_id:
        notice = f"The incident {incident_id} is a part of this incident."
        return Redirect(url("incidents", incident["incident_id"]), notice)
    return await incident_page(visit, incident)


@pages.post("/incidents/{incident_id}")
async def act(visit: Visit, incident_id: str) -> Answer:
    step = visit.field("step")
    try:
        changed, notice = await _take(visit, step, incident_id)
    except (Conflict, Invalid, NotFound) as error:
        incident = await incidents.get_incident(visit.call, incident_id)
        back = url("incidents", incident["incident_id"])
        if incident["state"] == "resolved":
            return Redirect(back, "It had already resolved.")
        page = await incident_page(visit, incident, step, error.message)
        has_form = step == "split" or (step == "merge" and page.context["others"])
        return page if has_form else Redirect(back, error.message, failed=True)
    return Redirect(url("incidents", changed["incident_id"]), notice)


async def _take(visit: Visit, step: str, incident_id: str) -> tuple[Json, str]:
    """Returns the incident to show next, and what to say."""
    call = visit.call
    call.caller.require("respond", narrowed=True)
    if step == "resolve":
        resolved = await incidents.resolve_incident(call, incident_id)
        return resolved, "Resolved. If it returns, that is a new one."
    if step == "silence":
        duration = TypeAdapter(PositiveDuration).validate_python(visit.field("duration"))
        await silence_incident(call, incident_id, duration)
        incident = await incidents.get_incident(call, incident_id)
        return incident, f"Its members are silenced for {duration}. A new one still wakes."
    if step == "merge":
        if not (into := visit.field("into")):
            raise Invalid("choose the incident that stays")
        return await incidents.merge_incident(call, incident_id, into), "Merged into this incident."
    if step == "split":
        if not (members := [str(one) for one in visit.posted.getlist("members")]):
            raise Invalid("tick the alerts that are another outage")
        new = await incidents.split_incident(call, incident_id, members)
        return new, "Split off. This is their new incident."
    acknowledged = await incidents.acknowledge_incident(call, incident_id)
    return acknowledged, "Acknowledged. Only a higher severity wakes anyone again."


async def incident_page(
    visit: Visit, incident: Json, refused: str = "", error: str = ""
) -> HtmlPage:
    call, project = visit.call, incident["project"]
    briefed = _briefed_by(incident)
    is_known = project in {one.id for one in call.catalog.all(Project).values()}
    known = await services.list_services(call, project) if is_known else []
    may_merge = is_known and call.caller.has("respond") and incident["state"] != "resolved"
    others = (
        await incidents.list_incidents(call, state="open", project=project) if may_merge else []
    )
    return HtmlPage(
        "incidents/one.html",
        400 if refused else 200,
        incident=incident,
        briefed=briefed,
        briefing=briefed and (await firings.get_firing(call, briefed))["briefing"],
        history=_folded(incident["history"]),
        members=paged(visit, incident["members"]),
        services={name for one in known for name in one["names"]},
        triggers=[] if call.caller.project else [one.name for one in readable_triggers(call)],
        others=[one for one in others if one["incident_id"] != incident["incident_id"]],
        refused=refused,
        error=error,
    )


def _folded(history: list[Json]) -> list[Json]:
    """Members that fire, or are held back, one after the other take one line."""
    lines: list[Json] = []
    for line in history:
        last = lines[-1] if lines else {}
        is_alike = all(last.get(name) == line[name] for name in ("what", "detail"))
        if is_alike and line["member"] and last["member"]:
            last["member"] += f", {line['member']}"
            last["count"] += line["count"]
            last["until"] = None if last["until"] != line["until"] else line["until"]
        else:
            lines.append(dict(line))
    return lines


def _briefed_by(incident: Json) -> str | None:
    """The dispatch that named its cause, if that is still kept; else its newest wake or firing."""
    named = incident["cause"] and incident["cause"]["dispatch_id"]
    sent = (one for one in incident["firings"] if not one["notice"])
    best = max(
        sent, key=lambda one: (one["dispatch_id"] == named, one["per"] == "incident"), default=None
    )
    return best["dispatch_id"] if best else None
