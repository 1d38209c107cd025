"""Adding and editing a trigger."""

from wakeline.console.forms.form import Form
from wakeline.console.forms.spelling import understood
from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import Page, Redirect, Visit, noted, url
from wakeline.model.triggers import TriggerSpec
from wakeline.operations import explore, projects, sources, triggers
from wakeline.operations.context import Json

pages = Pages()


@pages.form("/add-trigger")
async def add_trigger(visit: Visit) -> Answer:
    visit.caller.require("admin")
    form = Form(visit, TriggerSpec, without=("paused",))
    if not visit.is_post:
        _suggest(visit, form, [one["name"] for one in await sources.list_sources(visit.call)])
    if form.is_sent:
        with form.showing_errors():
            spec = _spec(form)
            return _saved("Created", spec, await triggers.create_trigger(visit.call, spec))
    return await _form_page(visit, form, None)


@pages.form("/triggers/{name}/edit")
async def edit_trigger(visit: Visit, name: str) -> Answer:
    visit.caller.require("admin")
    trigger = await triggers.get_trigger(visit.call, name)
    form = Form(visit, TriggerSpec, trigger, without=("name", "paused"))
    if form.is_sent:
        with form.showing_errors():
            spec = _spec(form)
            saved = await triggers.update_trigger(visit.call, name, spec, keep_description=False)
            return _saved("Saved", spec, saved)
    return await _form_page(visit, form, trigger)


def _suggest(visit: Visit, form: Form, known: list[str]) -> None:
    source = visit.query("source") or (known[0] if len(known) == 1 else "")
    form["sources"].fill([source] if source else None)
    form["project"].fill(visit.query("project"))
    if visit.query("kind") != "schedule":
        form["condition"].fill({"aggregate": "count", "predicate": "> 0", "window": "1m"})


def _spec(form: Form) -> TriggerSpec:
    data = form.data()
    for rule in data.get("filters", ()):
        if rule.get("op") == "in" and isinstance(rule.get("value"), str):
            rule["value"] = understood("list", rule["value"])
    return TriggerSpec.model_validate(data)


def _saved(verb: str, spec: TriggerSpec, reply: Json) -> Redirect:
    return Redirect(url("triggers", spec.name), noted(f"{verb} {spec.name}.", reply))


async def _form_page(visit: Visit, form: Form, trigger: Json | None) -> Page:
    is_schedule = bool(trigger and trigger["condition"].get("every"))
    return Page(
        "triggers/form.html",
        form.status,
        form=form,
        trigger=trigger,
        is_schedule=visit.query("kind", "schedule" if is_schedule else "") == "schedule",
        sources=[one["name"] for one in await sources.list_sources(visit.call)],
        labels=explore.label_types(visit.call),
        projects=(await projects.list_projects(visit.call))["projects"],
    )
