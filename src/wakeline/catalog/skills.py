"""Skills: the runbooks that a project's agents can read."""

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Skill
from wakeline.catalog.projects import project_id
from wakeline.catalog.specs import SkillSpec


def put_skill(draft: Draft, spec: SkillSpec) -> Skill:
    """A skill keeps its projects if the spec names none."""
    stored = draft.all(Skill).get(spec.name)
    owner = spec.project or (stored.projects[0] if stored else None)
    users = [project_id(draft, name, "used_by", i) for i, name in enumerate(spec.used_by)]
    projects = [project_id(draft, owner, "project"), *users]
    if stored and not spec.project and not users:
        projects = stored.projects
    return draft.put(
        Skill(
            name=spec.name,
            description=spec.description,
            body=spec.body,
            projects=list(dict.fromkeys(projects)),
        )
    )


def withdraw_skill(draft: Draft, skill: Skill, project: str) -> bool:
    """Take it out of the project. Returns whether it is gone, as no other project uses it."""
    if others := [one for one in skill.projects if one != project]:
        draft.amend(skill, projects=others)
    else:
        draft.drop(skill)
    return not others
