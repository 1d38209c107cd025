"""A project's skills: the runbooks that its agents can read."""

from wakeline.catalog import skills as edits
from wakeline.catalog.catalog import Entries
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Project, Skill
from wakeline.catalog.specs import SkillSpec
from wakeline.model.errors import Conflict, NotFound
from wakeline.model.spec import choices
from wakeline.model.times import iso
from wakeline.operations.context import Call, Json


async def list_skills(call: Call, project: str | None = None) -> list[Json]:
    """Without a project: the key's own, or else those of all projects."""
    call.caller.require("read", narrowed=True)
    skills = call.catalog.skills_of(call.project_id(project))
    return [_summary(skill) | {"size": len(skill.body)} for skill in skills.values()]


async def get_skill(call: Call, name: str, project: str | None = None) -> Json:
    call.caller.require("read", narrowed=True)
    skill = _find(call.catalog, call.project_id(project), name)
    return _summary(skill) | {"body": skill.body}


async def put_skill(call: Call, project: str, spec: SkillSpec, *, create: bool = False) -> Json:
    """Creates or rewrites it; with `create`, one that exists is a conflict."""
    call.caller.require("admin")
    home = call.project(project)

    def put(draft: Draft) -> Skill:
        stored = draft.all(Skill).get(spec.name)
        if stored and (create or home.id not in stored.projects):
            raise Conflict(_taken(draft, stored, home))
        owner = stored.projects[0] if stored else home.id
        users = spec.used_by or (stored.projects[1:] if stored else [])
        return edits.put_skill(draft, spec.model_copy(update={"project": owner, "used_by": users}))

    skill = await call.change(put)
    return _summary(skill) | {"body": skill.body}


async def delete_skill(call: Call, project: str, name: str) -> Json:
    """Other projects that use it keep it."""
    call.caller.require("admin")
    home = call.project(project).id
    await call.change(lambda draft: edits.withdraw_skill(draft, _find(draft, home, name), home))
    return {"ok": True}


def _find(entries: Entries, project: str | None, name: str) -> Skill:
    skills = entries.skills_of(project)
    if name not in skills:
        raise NotFound(f"there is no skill {name[:130]!r}; {choices(name, skills)}", field="name")
    return skills[name]


def _taken(entries: Entries, skill: Skill, project: Project) -> str:
    if project.id in skill.projects:
        return f"the skill {skill.name!r} exists; update it, or pick another name"
    return (
        f"the project {entries.project(skill.projects[0]).name!r} has a skill {skill.name!r}; "
        f"pick another name, or add {project.name!r} to its used_by"
    )


def _summary(skill: Skill) -> Json:
    return {
        "name": skill.name,
        "description": skill.description,
        "updated_at": iso(skill.updated_at),
    }
