"""Silences: listing, adding and ending them."""

import asyncio
from functools import cache
from zoneinfo import available_timezones

from wakeline.catalog.entries import Silence
from wakeline.catalog.silences import silences_in
from wakeline.console.display import who
from wakeline.console.forms.form import Form
from wakeline.console.questions import question
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import HtmlPage, Redirect, Visit, paged, url
from wakeline.model.durations import Micros
from wakeline.model.silences import SilenceSpec, spell_match
from wakeline.model.times import iso, parse_moment
from wakeline.operations import silences, triggers
from wakeline.operations.context import Json

pages = Pages()


class _Typed(SilenceSpec):
    match: str = ""  # type: ignore[assignment]  # as text, which the spec reads itself


@pages.get("/silences")
async def all_silences(visit: Visit) -> Answer:
    listed = await silences.list_silences(visit.call)
    return HtmlPage("silences/list.html", silences=paged(visit, listed))


@pages.form("/add-silence")
async def add_silence(visit: Visit) -> Answer:
    visit.caller.require("respond", narrowed=True)
    call, recurs = visit.call, visit.query("kind") == "recurring"
    form = Form(visit, _Typed, without=("name",), titles={"match": "Labels"})
    form["duration" if recurs else "recurring"].hide()
    if not visit.is_post:
        incident = visit.query("incident")
        asked = await silences.subject_of(call, incident) if incident else {}
        form["trigger"].fill(asked.get("trigger") or visit.query("trigger"))
        form["match"].fill(spell_match(asked.get("match", {})))
    if form.is_sent:
        with form.showing_errors():
            data = _with_instants(form.data(), call.deps.clock.now())
            if recurs:  # with its times left blank, it must not pass for a one-off
                data.setdefault("recurring", {})
            elif "ends" not in data:
                data.setdefault("duration", "1h")
            made = await silences.create_silence(call, SilenceSpec.model_validate(data))
            return Redirect(url("silences"), form.noted("Added the silence.", made))
    return HtmlPage(
        "silences/form.html",
        form.status,
        form=form,
        recurs=recurs,
        triggers=[one.name for one in triggers.readable_triggers(call)],
        zones=await asyncio.to_thread(_zones) if recurs else [],
    )


@pages.post("/silences/{name}/end")
async def end(visit: Visit, name: str) -> Answer:
    visit.caller.require("respond", narrowed=True)
    spec = (
        silence := silences_in(visit.call.catalog, visit.caller.project).get(Silence, name)
    ).spec
    is_over = silence.ends is not None and silence.ends <= visit.call.deps.clock.now()
    verb = "Remove" if is_over else "End"
    outcome = (
        "“Why was I not woken?” can no longer give its author and reason."
        if is_over
        else "What it covers wakes its subscribers again, at once if the condition holds."
    )
    title, about = f"{verb} this silence?", f"{spec.reason}, by {who(spec.author or '')}."
    if page := question(visit, title, f"{verb} silence", url("silences"), about, outcome):
        return page
    await silences.delete_silence(visit.call, name)
    return Redirect(url("silences"), "Removed the silence." if is_over else "The silence is over.")


def _with_instants(data: Json, now: Micros) -> Json:
    """`ends` counts from the start, so that 22:00 to 06:00 is one night."""
    for key in ("starts", "ends"):
        if key in data:
            now = parse_moment(data[key], now, key, ahead=True)
            data[key] = iso(now)
    return data


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
