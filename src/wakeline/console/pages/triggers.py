"""Looking at triggers, and managing one's subscribers."""

from wakeline.catalog.specs import SubscriptionSpec
from wakeline.console.forms.form import Form
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import Page, Redirect, Visit, noted, or_failure, paged, url
from wakeline.model.durations import HOUR, SECOND, Micros, format_duration, parse_duration
from wakeline.model.errors import Invalid, RemoteError
from wakeline.operations import (
    agents,
    charts,
    firings,
    projects,
    silences,
    subscriptions,
    trials,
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
    return Page("triggers/list.html", triggers=listed)


@pages.form("/triggers/{name}")
async def one_trigger(visit: Visit, name: str) -> Answer:
    """Posting to it adds a subscriber."""
    without = ("trigger", "project", "secret")
    form, secret = Form(visit, SubscriptionSpec, {"trigger": name}, without=without), None
    if form.is_sent:
        with form.showing_errors():
            spec = SubscriptionSpec(**form.data())
            made = await subscriptions.subscribe(visit.call, spec)
            if not (secret := made.get("secret")):
                notice = "That URL was subscribed already." if "existing" in made else "Subscribed."
                return Redirect(url("triggers", name), noted(notice, made))
            form.fill(None)
    return await _trigger_page(visit, name, form, secret=secret)


@pages.post("/triggers/{name}/test")
async def send_test(visit: Visit, name: str) -> Answer:
    try:
        receipt = await trials.send_test(visit.call, name, visit.field("subscription"))
    except RemoteError as error:
        return Redirect(url("triggers", name), f"The test was not delivered: {error}", failed=True)
    answer = " ".join(str(part) for part in (receipt["status"], receipt["reply"]) if part)
    return Redirect(url("triggers", name), f"The test was delivered. The reply: {answer}")


@pages.post("/triggers/{name}/unsubscribe")
async def unsubscribe(visit: Visit, name: str) -> Answer:
    await subscriptions.unsubscribe(visit.call, visit.field("subscription"))
    return Redirect(url("triggers", name), "Removed the subscriber.")


@pages.post("/triggers/{name}/pause")
async def pause(visit: Visit, name: str) -> Answer:
    paused = visit.field("paused") == "true"
    await triggers.pause_trigger(visit.call, name, paused=paused)
    return Redirect(url("triggers", name), f"{'Paused' if paused else 'Resumed'} {name}.")


@pages.form("/triggers/{name}/delete")
async def delete(visit: Visit, name: str) -> Answer:
    visit.caller.require("admin")
    if visit.is_post:
        await triggers.delete_trigger(visit.call, name)
        return Redirect(url("triggers"), f"Deleted the trigger {name}.")
    trigger = await triggers.get_trigger(visit.call, name)
    await add_activity(visit.call, [trigger])
    return Page("triggers/delete.html", trigger=trigger)


async def add_activity(call: Call, listed: list[Json]) -> None:
    """Gives each trigger its `subscribers`, and its newest firing as `last`."""
    everyone = await subscriptions.list_subscriptions(call, counted=False)
    for trigger in listed:
        trigger["subscribers"] = [
            one
            for one in everyone
            if one["project"] == trigger["project"] and one["trigger"] in (None, trigger["name"])
        ]
        newest = await firings.list_firings(call, 1, trigger=trigger["name"])
        trigger["last"] = newest[0] if newest else None


async def _trigger_page(visit: Visit, name: str, form: Form, secret: str | None) -> Page:
    call = visit.call
    trigger = await triggers.get_trigger(call, name)
    await add_activity(call, [trigger])
    usual = max(HOUR, _WINDOWS_SHOWN * _window_of(trigger["condition"]))
    window = max(SECOND, parse_duration(visit.query("window", format_duration(usual)), "window"))
    in_force = (one for one in await silences.list_silences(call) if one["state"] == "active")
    return Page(
        "triggers/one.html",
        form.status,
        trigger=trigger,
        project=await projects.get_project(call, trigger["project"]),
        agents=[
            agent
            for agent in (await agents.list_agents(call))["agents"]
            if name in (agent["trigger"], *(row.get("wake") for row in agent["wiring"]))
        ],
        window=window,
        series=await or_failure(charts.trigger_series(call, name, window)),
        silences=[one for one in in_force if one["trigger"] == name],
        why=await _why(visit, name),
        firings=await firings.list_firings(call, _FIRINGS, trigger=name),
        form=form,
        secret=secret,
    )


def _window_of(condition: Json) -> Micros:
    return parse_duration(condition.get("absent") or condition.get("window") or "0s")


async def _why(visit: Visit, name: str) -> Json | None:
    if not (entity := visit.query("why")):
        return None
    try:
        return await why.why(visit.call, name, entity, visit.query("at"))
    except Invalid as error:
        return {"error": error.message}
