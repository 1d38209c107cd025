"""What agents write back: findings, and facts to remember."""

import asyncio
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from wakeline.agent.findings import details
from wakeline.agent.news import news_of
from wakeline.catalog.entries import Source
from wakeline.catalog.sources import own_source
from wakeline.catalog.specs import DEFAULT_PROJECT
from wakeline.connectors.base import Push, PushConnector
from wakeline.incidents.grouper import ALERTS_CHANGED
from wakeline.ingest.mapping import Mapper
from wakeline.model.access import ANYONE
from wakeline.model.errors import Invalid
from wakeline.model.problems import Problems
from wakeline.model.redaction import redact
from wakeline.model.runs import Finding, Run, Verdict, new_run_id
from wakeline.model.spec import Name, Spec
from wakeline.model.times import iso
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import AsTool, changes, reads

MEMORY_SOURCE = "agent_memory"
_MOST_FINDINGS = 200

_Entity = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=512)]
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=65_536)]
_HINTS = {
    "verdict": "One word",
    "label": "The label whose value the entity is",
    "headline": "Up to 100 characters",
}


class FindingRequest(Spec):
    entity: _Entity = Field(description="What it is about, such as `checkout`.")
    finding: _Text = Field(description="What you concluded.")
    verdict: Verdict | None = Field(None, description="One word, such as `regression`.")
    label: str | None = Field(
        None,
        pattern=r"^\w{1,128}$",
        description="The label whose value the entity is; the project's primary label if unset.",
    )
    headline: str | None = Field(None, max_length=100, description="The finding in one line.")
    next_step: str | None = Field(None, max_length=300, description="What to do about it.")
    agent: Name | None = Field(None, description="Who found it. With auth on, the key's name.")
    project: str | None = Field(None, description="A name or an id; the key's own, or Default.")


class MemoryRequest(Spec):
    key: _Entity = Field(description="The entity that the fact is about.")
    content: _Text = Field(description="The fact.")
    memory_type: str = Field("observation", max_length=128, description="The event's type.")
    fields: dict[str, Any] = Field({}, description="More data, kept in the payload.")
    project: str | None = Field(None, description="Whose briefings get it; Default if unset.")
    source: Name | None = Field(
        None, description="A `memory` source, created if missing; the project's own if unset."
    )


@changes(
    "POST /api/projects/{project}/findings",
    scope="findings",
    narrowed=True,
    status=201,
    tool=AsTool(omit=("agent",), hints=_HINTS),
)
async def record_finding(call: Call, request: FindingRequest) -> Json:
    """Record your conclusion, citing event ids. It appears in the entity's next briefing."""
    deps, project = call.deps, call.project(request.project).id
    label = request.label or call.catalog.entity_label(call.catalog.sources_of(project))
    finding = Finding(
        cause=redact(request.finding),
        verdict=request.verdict,
        headline=request.headline and redact(request.headline),
        next_steps=[redact(request.next_step)] if request.next_step else [],
    )
    now = deps.clock.now()
    run = Run(
        run_id=new_run_id(),
        project=project,
        agent=(request.agent or "external agent") if call.caller is ANYONE else call.caller.name,
        woken_by="external",
        key=request.entity,
        labels={label: request.entity} if label else {},
        status="ok",
        queued_at=now,
        started_at=now,
        finished_at=now,
        finding=finding,
    )
    run.event_id = await deps.publisher.publish(run, finding)
    await asyncio.to_thread(deps.control.runs.add, run)
    deps.peers.tell(ALERTS_CHANGED, project)  # an incident may escalate now
    if news := await asyncio.to_thread(news_of, run, call.catalog, deps.control):
        await asyncio.to_thread(deps.control.firings.add, news)
        deps.outbox.notice(one.subscription for _, recipients in news for one in recipients)
    return {
        "ok": True,
        "run_id": run.run_id,
        "agent": run.agent,
        "entity": run.key,
        "verdict": finding.verdict,
        "event_id": run.event_id,
    }


@reads("GET /api/projects/{project}/findings", narrowed=True)
async def list_findings(
    call: Call,
    project: str | None = None,
    *,
    entity: str | None = None,
    agent: str | None = None,
    limit: int = 20,
    before: str | None = None,
) -> Json:
    """Newest first; `before` is a run id. Without a project: the key's own, or else all."""
    runs = await asyncio.to_thread(
        call.deps.control.runs.newest,
        max(1, min(limit, _MOST_FINDINGS)),
        before,
        with_finding=True,
        project=call.project_id(project),
        key=entity or None,
        agent=agent or None,
    )
    return {
        "findings": [
            {
                "run_id": run.run_id,
                "agent": run.agent,
                "entity": run.key,
                "finding": run.finding.text,
                "at": iso(run.finished_at or run.queued_at),
                "trigger": run.trigger,
                "external": run.woken_by == "external",
                "event_id": run.event_id,
                **details(run.finding),
            }
            for run in runs
            if run.finding
        ]
    }


@changes("POST /remember", scope="ingest", status=202, tool=AsTool(omit=("fields", "source")))
async def remember(call: Call, request: MemoryRequest) -> Json:
    """Store a fact on the timeline of the entity `key`, for the project's briefings."""
    project = call.project(request.project)
    own = MEMORY_SOURCE if project.name == DEFAULT_PROJECT else f"{MEMORY_SOURCE}_{project.id}"
    name = request.source or own
    source = call.catalog.all(Source).get(name)
    if source is None:
        if name != own:
            call.caller.require("admin")
        source = await call.change(lambda draft: own_source(draft, name, "memory", project.id))
    if request.project and project.id not in source.projects:
        raise Invalid(
            f"{name!r} is not in the project {request.project!r}; add it there", field="source"
        )
    if source.connector_name != "memory" or not isinstance(source.connector, PushConnector):
        raise Invalid(f"{source.name!r} is not a memory source", field="source")
    if source.paused:
        raise Invalid(f"the source {source.name!r} is paused; resume it to take in events")
    body = request.model_dump_json(exclude={"source", "project"}).encode()
    records = source.connector.records(Push(body, body, {}), Problems())
    events = Mapper(source.view, source.mapping).events(records, Problems(), call.deps.clock.now())
    return {"ok": True, "source": source.name, "ingested": await call.deps.writer.write(events)}
