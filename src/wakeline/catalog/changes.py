"""A draft's differences from its base, in words for the audit log."""

from collections.abc import Iterator
from typing import Any

from wakeline.catalog.catalog import Entries
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import (
    DeclaredService,
    DeletedSource,
    Entry,
    Project,
    Source,
    Subscription,
    Upgrade,
)
from wakeline.model.secrets import origin_of
from wakeline.store.control.audit import Change

# What Wakeline keeps up by itself when something else changes.
_BOOKKEEPING = {
    *("created_at", "updated_at", "resumed_at", "after", "began_at", "era", "held"),
    *("mapping", "relabelled", "old_ingest_key", "old_ingest_key_until"),
}


def changes_in(draft: Draft) -> Iterator[Change]:
    before, after = draft.base.everything(), draft.everything()
    for address in before | after:
        old, new = before.get(address), after.get(address)
        if old is new or isinstance(new or old, Upgrade | DeletedSource):
            continue
        if old and new:
            action, detail = _edit(_settings(old), _settings(new))
        elif new:
            action, detail = "created", _summary(draft, new)
        elif old:
            action, detail = "deleted", _summary(draft.base, old)
        kind, name = address[0], (after.get(address) or before[address]).shown_name
        yield Change.by(draft.caller, draft.circumstances.now, action, kind, name, detail)


def _edit(old: dict[str, Any], new: dict[str, Any]) -> tuple[str, str]:
    names = sorted(name for name in old | new if old.get(name) != new.get(name))
    if names == ["paused"]:
        return "paused" if new["paused"] else "resumed", ""
    return "rotated" if names == ["ingest_key"] else "updated", ", ".join(names)


def _settings(entry: Entry) -> dict[str, Any]:
    """Only names that a model declares: those further down are the user's own text."""
    settings: dict[str, Any] = entry.model_dump(exclude=_BOOKKEEPING)
    config = settings.pop("config", {})
    settings |= settings.pop("spec", {})
    prefix = "config." if isinstance(entry, Source) else ""
    return settings | {prefix + name: value for name, value in config.items()}


def _summary(entries: Entries, entry: Entry) -> str:
    if isinstance(entry, Subscription):
        projects = {project.id: project.name for project in entries.all(Project).values()}
        sender = entry.trigger or f"project {projects.get(entry.project or '', entry.project)}"
        manner = ", by incident," if entry.per == "incident" else ""
        return f"{sender}{manner} to {origin_of(entry.url)}"
    if isinstance(entry, DeclaredService):
        return f"in project {entries.project(entry.spec.project).name}"
    return entry.connector_name if isinstance(entry, Source) else ""
