"""Declared services."""

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import DeclaredService
from wakeline.catalog.projects import project_id
from wakeline.catalog.service_specs import ServiceSpec
from wakeline.model.spec import InvalidSpec


def put_service(draft: Draft, spec: ServiceSpec, taken: set[str] | None = None) -> DeclaredService:
    """`taken` gathers the entries of one document, in which none may come twice."""
    project = project_id(draft, spec.project, "project")
    name = f"{project}/{spec.name}"
    if taken is not None:
        if name in taken:
            raise InvalidSpec.at("name", message=f"{spec.name!r} is declared twice")
        taken.add(name)
    return draft.put(DeclaredService(name=name, spec=spec.model_copy(update={"project": project})))


def check_service(draft: Draft, spec: ServiceSpec) -> None:
    """Once all are put, so that one change can move an alias from one service to another."""
    aliases = set(spec.aliases)
    for name, other in draft.services_of(draft.project(spec.project).id).items():
        if name == spec.name:
            continue
        if spec.name in other.spec.aliases:
            message = f"{spec.name!r} is an alias of {name!r}; remove it there, or change {name!r}"
            raise InvalidSpec.at("name", message=message)
        if name in aliases:
            message = f"{name!r} is declared as a service of its own; remove one of the two"
            raise InvalidSpec.at("aliases", message=message)
        if shared := aliases.intersection(other.spec.aliases):
            message = f"{min(shared)!r} is also an alias of {name!r}; keep it for one of them"
            raise InvalidSpec.at("aliases", message=message)
