"""An incident's wake as a redacted file, which `wakeline replay` briefs again."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import aclosing
from dataclasses import replace

import msgspec

from wakeline.briefing.request import BriefingRequest
from wakeline.catalog.entries import Source
from wakeline.delivery.dispatch import briefing_requests, read_dispatch
from wakeline.model.durations import Micros, parse_duration
from wakeline.model.errors import Conflict, NotFound
from wakeline.model.firings import Firing
from wakeline.model.incidents import Explanation, Incident
from wakeline.model.records import Record
from wakeline.model.services import ServiceMap
from wakeline.model.spec import choices
from wakeline.model.times import parse_time
from wakeline.operations.context import Call, Dependencies
from wakeline.operations.copies import streamed
from wakeline.operations.incident_briefings import has_briefing, telling_dispatch
from wakeline.operations.incidents import load_incident
from wakeline.replay.export import PastWake, export
from wakeline.replay.format import Confirmed, Sent
from wakeline.store.control.incidents import following_merges
from wakeline.store.control.store import ControlStore

_LONGEST_PAUSE, _LOOK_EVERY = 1.0, 0.02  # seconds; an export still ends while wakes never do
_REGROUPED_BY = re.compile(r"(.+) (?:merged them|split it from \w+)")


async def export_incident(
    call: Call,
    incident_id: str,
    dispatch_id: str = "",
    sources: Sequence[str] = (),
    hide: Sequence[str] = (),
    cause: str = "",
) -> AsyncGenerator[bytes]:
    """`hide` names more fields to redact, and `cause` the entity that should be ranked first."""
    call.caller.require("read", narrowed=True)
    deps = call.deps
    incident, explanation = await load_incident(call, incident_id)

    def gather() -> PastWake:
        firing = _chosen(deps.control, incident, explanation, dispatch_id.strip())
        return _past_wake(call, incident, firing, sources, hide, cause.strip())

    wake = await asyncio.to_thread(gather)

    def pieces() -> Generator[bytes]:
        with deps.data_dir.scratch_file() as file:
            yield from export(deps.events, wake, file)

    return _between_wakes(deps, streamed(deps, pieces(), give_way=True))


async def _between_wakes(
    deps: Dependencies, pieces: AsyncGenerator[bytes]
) -> AsyncGenerator[bytes]:
    """Redacting holds the interpreter, so it rests as long as it works, and for briefings."""
    async with aclosing(pieces):
        while True:
            began = time.monotonic()
            if (piece := await anext(pieces, None)) is None:
                return
            await asyncio.sleep(min(_LONGEST_PAUSE, time.monotonic() - began))
            yield piece
            until = time.monotonic() + _LONGEST_PAUSE
            while deps.composer.is_busy and time.monotonic() < until:
                await asyncio.sleep(_LOOK_EVERY)


def _chosen(
    control: ControlStore, incident: Incident, explanation: Explanation | None, dispatch_id: str
) -> Firing:
    if dispatch_id:
        firing = control.firings.get(dispatch_id)
        found = firing and following_merges(control.incidents, firing.incident or "")
        if not (firing and found and found[0].id == incident.id and has_briefing(firing)):
            raise NotFound(f"{incident.id} has no briefing with this id", field="dispatch_id")
        return firing
    if firing := telling_dispatch(control, incident, explanation):
        return firing
    raise Conflict(f"{incident.id} has no briefing: it has woken nobody, or its wake is pruned")


def _past_wake(
    call: Call,
    incident: Incident,
    firing: Firing,
    only: Sequence[str],
    hide: Sequence[str],
    cause: str,
) -> PastWake:
    deps, dispatch = call.deps, read_dispatch(firing)
    sent = Sent(dispatch.payload, msgspec.json.decode(dispatch.briefing))
    request = _request_of(call, firing, parse_time(sent.briefing["at"]))
    assert request.cause
    names = [view.name for view in request.sources]
    if unknown := [name for name in only if name not in names]:
        advice = choices(unknown[0], names)
        raise NotFound(
            f"the briefing read no source {unknown[0][:130]!r}; {advice}", field="sources"
        )
    kept = [call.catalog.get(Source, name) for name in only or names]
    warnings = [f"the source {name} is left out" for name in names if only and name not in only]
    warnings += [
        f"the source {name} has been deleted, or has left the project"
        for name in request.cause.trigger.sources
        if name not in names
    ]
    record, people = deps.control.records.get(incident.id), _people(deps.control, request, sent)
    views = tuple(view for view in request.sources if not only or view.name in only)
    return PastWake(
        incident.id,
        firing.dispatch_id,
        replace(request, sources=views),
        request.cause,
        sent,
        confirmed=Confirmed(cause) if cause else _confirmed(record, request.services),
        expired_before={
            one.name: deps.running_time.ago(parse_duration(one.retention))
            for one in kept
            if one.retention and deps.health.of(one.name).expired
        },
        warnings=warnings,
        hidden_fields=hide,
        hidden_values=[*people, *(secret for one in kept for secret in one.secrets())],
    )


def _request_of(call: Call, firing: Firing, at: Micros) -> BriefingRequest:
    """Firings that were composed together all have the moment of the last."""
    together = [firing]
    if at > firing.fired_at:
        together += call.deps.control.firings.about(1, at, trigger=firing.trigger, per=firing.per)
    services = call.deps.services.map_of(firing.project)
    return replace(briefing_requests(together, call.catalog, services)[0], at=at)


def _confirmed(record: Record | None, services: ServiceMap) -> Confirmed | None:
    if not (record and (said := record.feedback) and said.is_about_cause):
        return None
    named = {services.known_name(word.rstrip(".")) for word in re.findall(r"[\w./-]+", said.cause)}
    others = named - {None, *(one.entity for one in record.suspects)}
    entity = said.suspect or (others.pop() if len(others) == 1 else None)
    return Confirmed(entity or "", said.cause, said.fix)


def _people(control: ControlStore, request: BriefingRequest, sent: Sent) -> list[str]:
    """Those whom the briefing names: who regrouped its alerts, or told of an earlier incident."""
    members = request.incident.members if request.incident else ()
    people = [found[1] for one in members if (found := _REGROUPED_BY.fullmatch(one.reason))]
    earlier = [one["incident_id"] for one in sent.briefing.get("earlier", ())]
    records = control.records.get_all(earlier).values()
    return people + [one.by for record in records for one in record.remarks]
