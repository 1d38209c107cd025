"""Projects, which tie sources, triggers, agents and skills together."""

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
    """The project itself; `membership` brings in its objects."""
    if spec.template == "default" and spec.name != DEFAULT_PROJECT:
        raise InvalidSpec.at("template", message=f"only {DEFAULT_PROJECT} has it; use custom")
    if spec.template not in ("custom", "default"):
        draft.warnings.append(
            f"project {spec.name!r}: Wakeline has no template {spec.template!r}, so it is a custom "
            "project: it holds what is declared for it, and its params are not kept"
        )
    elif ignored := spec.params.keys() - {"objects"}:
        draft.warnings.append(f"project {spec.name!r}: params.{min(ignored)} is ignored")
    if stored := draft.all(Project).get(spec.name):
        return draft.amend(stored, goal=spec.goal)
    template = "default" if spec.name == DEFAULT_PROJECT else "custom"
    return draft.put(
        Project(name=spec.name, id=f"uc_{secrets.token_hex(5)}", template=template, goal=spec.goal)
    )


def join_project(draft: Draft, source: Source, project: str) -> None:
    if project not in source.projects:
        draft.amend(source, projects=[*source.projects, project])


def leave_project(draft: Draft, source: Source, project: str) -> None:
    """A source that is then in no project is in Default."""
    others = [one for one in source.projects if one != project]
    draft.amend(source, projects=others or [draft.project(DEFAULT_PROJECT).id])
