"""A deleted source's events stay, and so do their retention and who may read them."""

from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import DeletedSource, Project, Source
from wakeline.model.spec import InvalidSpec


def record_deleted_sources(draft: Draft) -> None:
    """After any change, so that no way of deleting a source is missed."""
    sources, has_events = draft.all(Source), draft.circumstances.has_events
    for record in list(draft.all(DeletedSource).values()):
        if record.name in sources or not has_events(record.name):
            draft.drop(record)
    for name, source in draft.base.all(Source).items():
        if name not in sources:
            projects = {one: draft.base.project(one).name for one in source.projects}
            draft.put(DeletedSource(name=name, retention=source.retention, projects=projects))


def former_projects(draft: Draft, name: str) -> list[str] | None:
    """None unless a deleted source has left events. A project may have been made anew since."""
    record = draft.all(DeletedSource).get(name)
    if record is None or not draft.circumstances.has_events(name):
        return None
    projects, were = draft.all(Project).values(), record.projects
    return [one.id for one in projects if one.id in were or one.name in were.values()]


def check_takeover(draft: Draft, name: str, projects: list[str]) -> None:
    """A new source has the events of a deleted one of its name."""
    former = former_projects(draft, name)
    if former is not None and (new := [one for one in projects if one not in former]):
        raise InvalidSpec.at(
            "name",
            message=f"a deleted source {name!r} has left events that the project "
            f"{draft.project(new[0]).name!r} could not read; pick another name, run `wakeline "
            f"events purge {name}`, or create it with no project and then add it to that one",
        )
