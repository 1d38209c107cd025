"""Routes for projects, and for what belongs to one. A project is given by its id or its name."""

from typing import Annotated

from fastapi import Body
from pydantic import ValidationError

from wakeline.api.routing import Caller, comma_list, json_router
from wakeline.catalog.specs import (
    ProjectChange,
    ProjectSpec,
    SkillSpec,
    SkillText,
    SubscriptionSpec,
)
from wakeline.model.runs import Outcome
from wakeline.model.spec import InvalidSpec, Name, Title
from wakeline.model.triggers import Per, Repeat
from wakeline.operations import activity, findings, keys, projects, skills, subscriptions
from wakeline.operations.context import Json

router = json_router("projects")
_ONE = "/api/projects/{project}"


@router.get("/api/projects")
async def list_projects(call: Caller) -> Json:
    return await projects.list_projects(call)


@router.post("/api/projects", status_code=201)
async def create_project(call: Caller, spec: ProjectSpec) -> Json:
    return await projects.create_project(call, spec)


@router.get(_ONE)
async def get_project(call: Caller, project: str) -> Json:
    return await projects.get_project(call, project)


@router.put(_ONE)
async def update_project(call: Caller, project: str, change: ProjectChange) -> Json:
    return await projects.update_project(call, project, change)


@router.delete(_ONE)
async def delete_project(
    call: Caller, project: str, purge_events: bool = False, delete_sources: str = ""
) -> Json:
    return await projects.delete_project(
        call, project, purge_events=purge_events, delete_sources=comma_list(delete_sources)
    )


@router.post(f"{_ONE}/pause")
async def pause_project(
    call: Caller, project: str, sources: Annotated[bool, Body(embed=True)] = False
) -> Json:
    return await projects.pause_project(call, project, paused=True, sources=sources)


@router.post(f"{_ONE}/resume")
async def resume_project(call: Caller, project: str) -> Json:
    return await projects.pause_project(call, project, paused=False)


@router.post(f"{_ONE}/sources")
async def add_a_source(call: Caller, project: str, name: Annotated[str, Body(embed=True)]) -> Json:
    return await projects.add_source(call, project, name)


@router.delete(_ONE + "/sources/{name}")
async def remove_a_source(call: Caller, project: str, name: str) -> Json:
    return await projects.remove_source(call, project, name)


@router.get(f"{_ONE}/keys")
async def list_project_keys(call: Caller, project: str) -> Json:
    return await keys.list_keys(call, project)


@router.post(f"{_ONE}/keys", status_code=201)
async def create_project_key(
    call: Caller, project: str, name: Annotated[Title, Body(embed=True)]
) -> Json:
    request = keys.KeyRequest(name=name, scopes=["findings", "read"], project=project)
    return await keys.create_key(call, request)


@router.post(f"{_ONE}/subscribe")
async def subscribe_to_a_project(
    call: Caller,
    project: str,
    url: Annotated[str, Body()],
    resolved: Annotated[bool | None, Body()] = None,
    per: Annotated[Per | None, Body()] = None,
    repeat: Annotated[Repeat | None, Body()] = None,
) -> Json:
    try:
        spec = SubscriptionSpec(project=project, url=url, resolved=resolved, per=per, repeat=repeat)
    except ValidationError as error:
        raise InvalidSpec.of(error) from None
    return await subscriptions.subscribe(call, spec)


@router.delete(_ONE + "/subscribe/{subscription_id}")
async def unsubscribe_from_a_project(call: Caller, project: str, subscription_id: str) -> Json:
    call.project(project)
    return await subscriptions.unsubscribe(call, subscription_id)


@router.get(f"{_ONE}/timeline")
async def project_activity(
    call: Caller,
    project: str,
    limit: int = 50,
    before: str | None = None,
    trigger: str | None = None,
    agent: str | None = None,
    outcome: Outcome | None = None,
    entity: str | None = None,
) -> Json:
    return await activity.timeline(
        call,
        project,
        limit,
        before=before,
        trigger=trigger,
        agent=agent,
        outcome=outcome,
        entity=entity,
    )


@router.get(f"{_ONE}/skills")
async def list_skills(call: Caller, project: str) -> list[Json]:
    return await skills.list_skills(call, project)


@router.post(f"{_ONE}/skills", status_code=201)
async def create_skill(call: Caller, project: str, spec: SkillSpec) -> Json:
    return await skills.put_skill(call, project, spec, create=True)


@router.get(_ONE + "/skills/{name}")
async def get_skill(call: Caller, project: str, name: str) -> Json:
    return await skills.get_skill(call, name, project)


@router.put(_ONE + "/skills/{name}")
async def put_skill(call: Caller, project: str, name: Name, text: SkillText) -> Json:
    return await skills.put_skill(call, project, SkillSpec(name=name, **text.model_dump()))


@router.delete(_ONE + "/skills/{name}")
async def delete_skill(call: Caller, project: str, name: str) -> Json:
    return await skills.delete_skill(call, project, name)


@router.get(f"{_ONE}/findings")
async def list_findings(
    call: Caller,
    project: str,
    entity: str | None = None,
    agent: str | None = None,
    limit: int = 20,
    before: str | None = None,
) -> Json:
    return await findings.list_findings(
        call, project, entity=entity, agent=agent, limit=limit, before=before
    )


@router.post(f"{_ONE}/findings", status_code=201)
async def record_a_finding(call: Caller, project: str, request: findings.FindingRequest) -> Json:
    return await findings.record_finding(call, request.model_copy(update={"project": project}))


@router.post("/remember", status_code=202)
async def remember_a_fact(call: Caller, request: findings.MemoryRequest) -> Json:
    return await findings.remember(call, request)
