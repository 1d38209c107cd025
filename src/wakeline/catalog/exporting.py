"""The catalog as a document that can be imported again, and the difference between two."""

import difflib
from collections.abc import Collection
from typing import Any

import yaml

from wakeline.catalog.catalog import Entries
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import (
    Agent,
    AllowList,
    Credential,
    DeclaredService,
    DeletedSource,
    Entry,
    McpServer,
    Project,
    Provider,
    Silence,
    Skill,
    Source,
    Subscription,
    Trigger,
    Upgrade,
)
from wakeline.catalog.secrets import exported_config
from wakeline.catalog.specs import NO_PROJECT
from wakeline.catalog.variables import escape
from wakeline.model.spec import keys_of
from wakeline.model.subscribers import BY_INCIDENT, FOR_PEOPLE, masked


def export_catalog(entries: Entries, sources: Collection[str] | None = None) -> str:
    """With `sources`, only those, and the triggers and subscriptions that need no others."""
    document: dict[str, list[Any]] = {"sources": []}
    for entry in entries.everything().values():
        if _is_wanted(entries, entry, sources):
            declared = declaration(entries, entry)
            document.setdefault(f"{entry.kind}s", []).append(declared)
            if wiring := declared.pop("wiring", None):
                document.setdefault("wiring", []).extend(wiring)
    for section in document.keys() & {"services", "subscriptions"}:
        document[section].sort(key=str)  # their ids differ from server to server
    return _dump(escape(document))


def declaration(entries: Entries, entry: Entry) -> dict[str, Any]:
    """What a user would write to get this entry, less its secrets."""
    match entry:
        case Source():
            return {
                "name": entry.name,
                "connector": entry.connector_name,
                "poll": entry.poll,
                **({"retention": entry.retention} if entry.retention else {}),
                "config": exported_config(entry.connector.config),
                **({"paused": True} if entry.paused else {}),
                "projects": [entries.project(one).name for one in entry.projects] or NO_PROJECT,
            }
        case Trigger():
            spec = entry.spec.model_dump(mode="json", exclude_defaults=True)
            if "context_window" in entry.spec.emit.model_fields_set:
                spec.setdefault("emit", {})["context_window"] = entry.spec.emit.context_window
            project = entries.project(entry.spec.project)
            if entry.handle in project.held:
                spec.pop("paused", None)  # it is the project's pause, which is exported there
            spec |= {"project": project.name, "cooldown": entry.spec.cooldown}
            return {name: spec[name] for name in keys_of(type(entry.spec)) if name in spec}
        case Agent() | McpServer():
            home = {"project": entries.project(entry.spec.project).name}
            wiring = _wiring(entries, entry) if isinstance(entry, Agent) else []
            return exported_config(entry.spec) | home | ({"wiring": wiring} if wiring else {})
        case Skill():
            owner, *users = (entries.project(project).name for project in entry.projects)
            text = {"name": entry.name, "description": entry.description, "body": entry.body}
            return text | {"project": owner} | ({"used_by": users} if users else {})
        case Subscription():
            kind = "trigger" if entry.trigger else "project"
            subject = entry.trigger or entries.project(entry.project).name
            is_usual = entry.resolved == (entry.channel in FOR_PEOPLE)
            notices = {} if is_usual else {"resolved": entry.resolved}
            wakes = entry.model_dump(include={"per", "repeat"}, exclude_defaults=True)
            if entry.project and entry.channel in BY_INCIDENT:
                wakes["per"] = entry.per
            return {kind: subject, **wakes, "url": masked(entry.url), **notices, **entry.conditions}
        case DeclaredService():
            home = {"project": entries.project(entry.spec.project).name}
            return entry.spec.model_dump(exclude_defaults=True) | home
        case Silence():
            return entry.spec.model_dump(mode="json", exclude_defaults=True)
        case _:
            declared = {"name", "template", "goal", "paused"}
            return entry.model_dump(include=declared, exclude_defaults=True)


def differences(draft: Draft) -> list[dict[str, str]]:
    """Each entry that is created, updated or deleted, with a line diff that holds no secret."""
    changes = []
    for old, new in draft.differences():
        before, after = (
            _dump(declaration(entries, entry)).splitlines() if entry else []
            for entries, entry in ((draft.base, old), (draft, new))
        )
        diff = list(difflib.unified_diff(before, after, lineterm=""))[2:]
        lines = [line for line in diff if not line.startswith("@@")]
        if old and new:
            lines += [f"~ a secret changes: {name}" for name in changed_secrets(old, new)]
            lines = lines or [f"~ {name} changes" for name in new.changes_since(old)]
        entry = new or old
        assert entry is not None
        action = "create" if old is None else "delete" if new is None else "update"
        changes.append(
            {
                "kind": entry.kind,
                "name": entry.shown_name,
                "action": action,
                "diff": "\n".join(lines),
            }
        )
    return changes


def changed_secrets(old: Entry, new: Entry) -> list[str]:
    """The fields that hold them."""
    before, after = old.secrets_by_field(), new.secrets_by_field()
    return [name for name in before | after if before.get(name) != after.get(name)]


def _wiring(entries: Entries, agent: Agent) -> list[dict[str, Any]]:
    """Only if its own fields cannot say it all. Then it has its own trigger too, or would win."""
    rows = [
        row.model_dump(exclude_defaults=True) | {"project": entries.project(row.project).name}
        for row in agent.wiring
    ]
    if agent.spec.trigger and len(agent.wakes) > 1:
        own = {"agent": agent.name, "wake": agent.spec.trigger, "enabled": bool(agent.spec.enabled)}
        return [own, *rows]
    return rows


def _is_wanted(entries: Entries, entry: Entry, sources: Collection[str] | None) -> bool:
    match entry:
        case Project():
            return entry.template != "default" or bool(entry.goal) or entry.paused
        case Provider() | Credential() | AllowList() | Upgrade() | DeletedSource():
            return False
        case _ if sources is None:
            return True
        case Source():
            return entry.name in sources
        case Trigger():
            return {*entry.spec.sources, *entry.spec.emit.listed_sources} <= set(sources)
        case Subscription(trigger=str(trigger)):
            return _is_wanted(entries, entries.get(Trigger, trigger), sources)
        case _:
            return False


def _dump(document: object) -> str:
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=1000)
