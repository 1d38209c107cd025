"""Projects, which group sources and triggers."""

import secrets

from wakeline.catalog.catalog import Entries
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Project, Source
from wakeline.catalog.specs import DEFAULT_PROJECT, ProjectSpec
from wakeline.model.errors import NotFound
from wakeline.model.spec import InvalidSpec


def project_id(entries: Entries, name_or_id: str | None, *place: str | int) -> str:
    """`place` is where in the user's input the reference stands."""
    try:
        return entries.project(name_or_id).id
    except NotFound as error:
        raise InvalidSpec.at(*place, message=error.message) from None


def put_project(draft: Draft, spec: ProjectSpec) -> Project:
    stored = draft.all(Project).get(spec.name)
    return draft.put(
        Project(
            name=spec.name,
            id=stored.id if stored else f"uc_{secrets.token_hex(5)}",
            template="default" if spec.name == DEFAULT_PROJECT else spec.template,
            goal=spec.goal,
        )
    )


def join_project(draft: Draft, source: Source, project: str) -> None:
    if project not in source.projects:
        draft.amend(source, projects=[*source.projects, project])
