"""Keeping a trigger quiet for a time."""

import asyncio

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Silence, Trigger
from wakeline.catalog.silences import end_silence, put_silence, silences_in
from wakeline.model.durations import Micros
from wakeline.model.filters import BUILT_IN_FIELDS
from wakeline.model.silences import SilenceSpec
from wakeline.model.spec import choices
from wakeline.model.times import iso_or_none
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import AsTool, destroys, reads
from wakeline.operations.incidents import load_incident


@reads("GET /api/silences", narrowed=True, tool=AsTool())
async def list_silences(call: Call) -> list[Json]:
    """Silences, those in force first."""
    now = call.deps.clock.now()
    reached = silences_in(call.catalog, call.caller.project)
    shown = [_show(silence, now) for silence in reached.all(Silence).values()]
    return sorted(shown, key=lambda one: ("active", "scheduled", "over").index(one["state"]))


@destroys(
    "POST /api/silences",
    scope="respond",
    narrowed=True,
    status=201,
    catalog=True,
    tool=AsTool(omit=("name", "author")),
)
async def create_silence(call: Call, spec: SilenceSpec) -> Json:
    """Hold back wakes for entities with these labels."""
    spec = spec.model_copy(update={"author": call.caller.named(spec.author)})

    def create(draft: Draft) -> Json:
        silence = put_silence(draft, spec, restart=True)
        views = draft.views(draft.sources_of(call.caller.project))
        known = {name: None for view in views for name in view.types}
        warnings = [
            f"{name!r} is not a declared label, so it is read from the payload; "
            f"if that is not meant, {choices(name, [*known, 'key_value'])}"
            for name in spec.match
            if name not in known and name not in BUILT_IN_FIELDS
        ]
        warnings += [
            f"{value!r} is compared as it is; a silence has no wildcards"
            for value in spec.match.values()
            if "*" in value
        ]
        warnings += [
            f"{value!r} is one value, with its comma; for several, add a silence each"
            for value in spec.match.values()
            if "," in value
        ]
        return _show(silence, draft.circumstances.now) | {"warnings": warnings}

    return await call.change(create)


@destroys(
    "DELETE /api/silences/{name}", scope="respond", narrowed=True, catalog=True, tool=AsTool()
)
async def delete_silence(call: Call, name: str) -> Json:
    """End a silence."""
    await call.change(lambda draft: end_silence(draft, name))
    return {"ok": True}


async def subject_of(call: Call, incident_id: str) -> Json:
    """The `trigger` and `match` of a silence that would cover the incident."""
    call.caller.require("read", narrowed=True)
    incident, _ = await load_incident(call, incident_id)
    control = call.deps.control
    [first] = await asyncio.to_thread(control.incidents.alerts, incident.id, 1)
    storm, match = call.catalog.get(Trigger, first.trigger).spec.storm, first.selector
    if storm:
        found = await asyncio.to_thread(control.episodes.members, [first.episode], [first.key])
        labels = {name: value for one in found for name, value in one.labels.items()} | match
        match = {name: value for name in storm.by if (value := labels.get(name))}
    return {"trigger": first.trigger, "match": match}


def _show(silence: Silence, now: Micros) -> Json:
    until = silence.ends_if_active(now)
    is_over = silence.ends is not None and silence.ends <= now
    return silence.spec.model_dump(mode="json", exclude={"duration"}) | {
        "state": "active" if until else "over" if is_over else "scheduled",
        "until": iso_or_none(until),
    }
