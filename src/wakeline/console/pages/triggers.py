"""Looking at triggers, and managing one's subscribers."""

from functools import partial

from wakeline.catalog.specs import NO_CONDITIONS, SubscriptionSpec
from wakeline.console.forms.form import Form
from wakeline.console.pages.subscribers import list_subscribers, subscribe
from wakeline.console.questions import after_asking, pausing
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import HtmlPage, Redirect, Visit, or_failure, paged, url
from wakeline.model.durations import HOUR, SECOND, Micros, format_duration, parse_duration
from wakeline.model.errors import Invalid
from wakeline.operations import (
    agents,
    charts,
    firings,
    projects,
    silences,
    triggers,
    why,
)
from wakeline.operations.context import Call, Json

pages = Pages()

_FIRINGS = 5
_WINDOWS_SHOWN = 6


@pages.get("/triggers")
async def all_triggers(visit: Visit) -> Answer:
    listed = paged(visit, await triggers.list_triggers(visit.call))
    await add_activity(visit.call, listed.rows)
    return HtmlPage("triggers/list.html", triggers=listed)


@pages.form("/triggers/{name}")
async def one_trigger(visit: Visit, name: str) -> Answer:
    """Posting to it adds a subscriber."""
    without = ("trigger", "project", "per", "repeat", "secret", *NO_CONDITIONS)
    form = Form(visit, SubscriptionSpec, {"trigger": name}, without=without)
    subscribed = await subscribe(visit, form, url("triggers", name))
    return subscribed or await _trigger_page(visit, name, form)


@pages.post("/triggers/{name}/pause")
async def pause(visit: Visit, name: str) -> Answer:
    return await pausing(
        visit, name, url("triggers", name), partial(triggers.pause_trigger, name=name)
    )


@pages.form("/triggers/{name}/delete")
async def delete(visit: Visit, name: str) -> Answer:
    return await after_asking(
        visit,
        lambda call: triggers.delete_trigger(call, name),
        f"Delete {name}?",
        "Delete trigger",
        url("triggers", name),
        "It stops judging events. Its past firings stay in the log.",
        done=Redirect(url("triggers"), f"Deleted the trigger {name}."),
    )


async def add_activity(call: Call, listed: list[Json]) -> None:
    """Gives each trigger its `subscribers`, and its newest firing as `last`."""
    everyone = await list_subscribers(call)
    for trigger in listed:
        trigger["subscribers"] = [one for one in everyone if _is_subscribed(one, trigger)]
        newest = await firings.list_firings(call, 1, trigger=trigger["name"], per="firing")
        trigger["last"] = newest[0] if newest else None


def _is_subscribed(subscription: Json, trigger: Json) -> bool:
    if subscription["per"] == "incident":
        return _opens_incidents_in(subscription["project"], trigger)
    is_named = subscription["trigger"] in (None, trigger["name"])
    return is_named and subscription["project"] == trigger["project"]


def _is_woken(agent: Json, trigger: Json) -> bool:
    if agent["per"] == "incident":
        return _opens_incidents_in(agent["project"], trigger)
    return trigger["name"] in (agent["trigger"], *(row.get("wake") for row in agent["wiring"]))


def _opens_incidents_in(project: str, trigger: Json) -> bool:
    return project == trigger["project"] and not trigger["condition"].get("every")


async def _trigger_page(visit: Visit, name: str, form: Form) -> HtmlPage:
    call = visit.call
    trigger = await triggers.get_trigger(call, name)
    await add_activity(call, [trigger])
    usual = max(HOUR, _WINDOWS_SHOWN * _window_of(trigger["condition"]))
    window = max(SECOND, parse_duration(visit.query("window", format_duration(usual)), "window"))
    in_force = (one for one in await silences.list_silences(call) if one["state"] == "active")
    return HtmlPage(
        "triggers/one.html",
        form.status,
        trigger=trigger,
        project=await projects.get_project(call, trigger["project"]),
        agents=[
            agent
            for agent in (await agents.list_agents(call))["agents"]
            if _is_woken(agent, trigger)
        ],
        window=window,
        series=await or_failure(charts.trigger_series(call, name, window)),
        silences=[one for one in in_force if one["trigger"] in (name, None)],
        why=await _why(visit, name),
        firings=await firings.list_firings(call, _FIRINGS, trigger=name, per="firing"),
        form=form,
    )


def _window_of(condition: Json) -> Micros:
    return parse_duration(condition.get("absent") or condition.get("window") or "0s")


async def _why(visit: Visit, name: str) -> Json | None:
    if not (entity := visit.query("why")):
        return None
    try:
        return await why.why(visit.call, name, entity, visit.moment("at"))
    except Invalid as error:
        return {"error": error.message}
