"""What a change does besides what it says: the one answer to "what would this break?"."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from wakeline.catalog.catalog import Entries
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Agent, Entry, Silence, Source, Subscription, Trigger
from wakeline.catalog.exporting import changed_secrets
from wakeline.catalog.triggers import check_trigger
from wakeline.catalog.wiring import check_agent
from wakeline.connectors.base import PollConnector
from wakeline.model.durations import parse_duration
from wakeline.model.errors import Invalid
from wakeline.model.spec import InvalidSpec
from wakeline.model.subscribers import label_of

Kind = Literal["stops", "deletes", "changes", "rereads", "exposes", "expires", "secret"]
_MOST_SAID = 20


class Effect(TypedDict):
    kind: Kind
    entry: str  # such as trigger:spike
    message: str
    breaks: bool  # nobody asked for it and wakes would be missed, so the change must be forced


def effects_of(draft: Draft) -> list[Effect]:
    """Those that break something first."""
    effects = [*_on_triggers(draft), *_on_subscribers(draft)]
    differences = list(draft.differences())
    is_alone = len(differences) == 1  # then that deletion or pause is just what was asked for
    for old, new in differences:
        if old and not new and not is_alone:
            effects.append(_effect("deletes", old, f"{in_words(draft.base, old)} is deleted"))
        elif old and new:
            effects += (
                _effect("secret", new, f"the secret in {name} of {in_words(draft, new)} changes")
                for name in changed_secrets(old, new)
            )
            if isinstance(old, Source) and isinstance(new, Source):
                effects += _of_source(draft, old, new)
            elif _is_at_work(old) and not _is_at_work(new) and not is_alone:
                effects.append(_effect("stops", new, f"{in_words(draft, new)} stops"))
    return sorted(effects, key=lambda effect: not effect["breaks"])


def check_consistency(draft: Draft) -> None:
    """Refuses a draft with a trigger or an agent that could not be saved. No force overrides it."""
    broken = []
    for entry in (*draft.all(Trigger).values(), *draft.all(Agent).values()):
        try:
            if isinstance(entry, Trigger):
                check_trigger(draft, entry.spec)
            elif isinstance(entry, Agent):
                check_agent(draft, entry)
        except InvalidSpec as error:
            broken.append(_effect("stops", entry, f"{in_words(draft, entry)}: {error}", True))
    if broken:
        raise Invalid(f"this would break {listed(broken)}", details={"effects": broken})


def listed(effects: list[Effect]) -> str:
    more = [f"and {len(effects) - _MOST_SAID} more"] * (len(effects) > _MOST_SAID)
    return "; ".join([*(effect["message"] for effect in effects[:_MOST_SAID]), *more])


def paused_sources(entries: Entries, trigger: Trigger) -> list[str]:
    return [
        f"its source {name!r} is paused"
        for name in trigger.spec.sources
        if entries.get(Source, name).paused and not trigger.spec.paused
    ]


def lost_labels(entries: Entries, trigger: Trigger) -> list[str]:
    """A trigger that was made after a label had gone means the payload's field of that name."""
    return [
        f"it reads the label {label!r}, which the source {name!r} no longer has"
        for name in trigger.spec.sources
        for label, until in entries.get(Source, name).former_labels.items()
        if label in trigger.spec.fields_read and trigger.created_in < until
    ]


def _on_triggers(draft: Draft) -> Iterator[Effect]:
    base, sources = draft.base, draft.all(Source)
    for name, new in draft.all(Trigger).items():
        old, said = base.all(Trigger).get(name), f"the trigger {name!r}"
        if old is new and all(sources[one] is base.get(Source, one) for one in new.spec.sources):
            continue
        lost_before = lost_labels(base, old) if old else []
        for reason in (one for one in lost_labels(draft, new) if one not in lost_before):
            yield _effect("stops", new, f"{said} misses events, as {reason}", breaks=True)
        paused_before = paused_sources(base, old) if old else []
        for reason in (one for one in paused_sources(draft, new) if one not in paused_before):
            yield _effect("stops", new, f"{said} misses events, as {reason}")
        read = (*old.spec.sources, *old.spec.emit.listed_sources) if old else ()
        for source in (one for one in dict.fromkeys(read) if one not in sources):
            yield _effect("changes", new, f"{said} goes on without the source {source!r}")


def _on_subscribers(draft: Draft) -> Iterator[Effect]:
    """A service that gets another owner, or loses an alias, no longer pages whoever named that."""
    for name, one in draft.all(Subscription).items():
        if one is draft.base.all(Subscription).get(name):
            before, after = (
                each.services_followed_by(one) or set() for each in (draft.base, draft)
            )
            for service in sorted(before - after):
                yield _effect(
                    "changes", one, f"{in_words(draft, one)} loses the service {service!r}"
                )


def _of_source(draft: Draft, old: Source, new: Source) -> Iterator[Effect]:
    said, has_events = f"the source {new.name!r}", draft.circumstances.has_events(new.name)
    if has_events and _stream(new) not in (None, _stream(old)):
        message = f"{said} is pointed at other data, which it may read from the start"
        yield _effect("rereads", new, message)
    if has_events and _kept_for(new) < _kept_for(old):
        yield _effect("expires", new, f"{said} loses its events older than {new.retention}")
    for project in (one for one in new.projects if one not in old.projects and not new.is_findings):
        message = (
            f"{said} joins the project {draft.project(project).name!r}, "
            "whose keys, briefings and agents can then read it"
        )
        yield _effect("exposes", new, message)
    if old.primary_label != new.primary_label:
        for trigger in draft.triggers_using(new.name):
            if new.name in trigger.spec.sources and "key_value" in trigger.spec.fields_read:
                message = (
                    f"the trigger {trigger.name!r} gets other entities, as {said} has another key"
                )
                yield _effect("changes", trigger, message)
    gone = new.former_labels.keys() - old.former_labels.keys()
    for silence in draft.all(Silence).values():
        is_over = silence.ends is not None and silence.ends <= draft.circumstances.now
        for label in sorted(gone & silence.spec.match.keys()) if not is_over else ():
            message = (
                f"the silence {silence.name!r} matches on {label!r}, which {said} no longer has"
            )
            yield _effect("changes", silence, message)


def _stream(source: Source) -> tuple[str, str] | None:
    connector = source.connector
    if not isinstance(connector, PollConnector):
        return None
    return source.connector_name, connector.stream()


def _kept_for(source: Source) -> float:
    return parse_duration(source.retention) if source.retention else float("inf")


def _is_at_work(entry: Entry) -> bool:
    if isinstance(entry, Agent):
        return entry.is_woken_by_incidents or any(entry.wakes.values())
    return isinstance(entry, Trigger) and not entry.spec.paused


def in_words(entries: Entries, entry: Entry) -> str:
    if isinstance(entry, Subscription):
        subject = entry.trigger or entries.project(entry.project).name
        return f"the subscription of {label_of(entry.url)} to {subject!r}"
    return f"the {entry.kind.replace('mcp_', 'MCP ')} {entry.shown_name!r}"


def _effect(kind: Kind, entry: Entry, message: str, breaks: bool = False) -> Effect:
    return Effect(
        kind=kind, entry=f"{entry.kind}:{entry.shown_name}", message=message, breaks=breaks
    )
