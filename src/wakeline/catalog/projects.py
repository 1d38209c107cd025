"""Projects, which tie sources, triggers, agents and skills together."""

import secrets
from collections.abc import Iterable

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
    """It joins no other in its place, whose keys, briefings and agents would read its events."""
    draft.amend(source, projects=[one for one in source.projects if one != project])


def project_of_sources(entries: Entries, names: Iterable[str]) -> str:
    """For a trigger that names no project, and so must bring its sources into none."""
    known, default = entries.all(Source), entries.project(DEFAULT_PROJECT).id
    sources = [known[name] for name in names if name in known and not known[name].is_findings]
    shared = {one.id for one in entries.all(Project).values()}.intersection(
        *(source.projects for source in sources)
    )
    if default in shared or len(shared) == 1:
        return default if default in shared else shared.pop()
    homes = "several projects" if shared else "no project"
    raise InvalidSpec.at(
        "project",
        message=f"is required, as its sources share {homes}; they join the one that you name",
    )
