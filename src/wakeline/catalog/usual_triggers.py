"""Adding the triggers that a source's connector offers."""

from collections.abc import Collection

from wakeline.catalog.catalog import Entries
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Source, Subscription, Trigger
from wakeline.catalog.triggers import put_trigger
from wakeline.model.triggers import TriggerSpec


def offered_triggers(entries: Entries, source: Source) -> list[TriggerSpec]:
    """Those whose names are free. They are in the source's first project."""
    home = {"project": source.projects[0]} if source.projects else {}
    return [
        spec.model_copy(update=home)
        for spec in source.connector.usual_triggers()
        if spec.name not in entries.all(Trigger)
    ]


def add_usual_triggers(
    draft: Draft, source: Source, only: Collection[str] | None = None
) -> list[str]:
    """One that is there already stays as the user has it."""
    offered = [one for one in offered_triggers(draft, source) if only is None or one.name in only]
    return [put_trigger(draft, spec).name for spec in offered]


def add_first_triggers(draft: Draft) -> None:
    """For a source that Wakeline made by itself, once a subscriber waits whom nothing can wake."""
    for source in [one for one in draft.all(Source).values() if one.awaits_triggers]:
        home = next(iter(source.projects), None)
        subscriptions = draft.all(Subscription).values()
        is_awaited = any(one.project == home and one.per == "incident" for one in subscriptions)
        if not is_awaited or draft.caller.project not in (None, home):
            continue
        has_none = all(one.spec.project != home for one in draft.all(Trigger).values())
        if not draft.caller.has("admin"):
            if has_none:
                draft.warnings.append(
                    "the project has no trigger, so nothing wakes its subscribers yet; an admin "
                    f"can add the usual triggers of the source {source.name!r}"
                )
            continue
        draft.amend(source, awaits_triggers=False)
        if has_none:
            added = ", ".join(add_usual_triggers(draft, source))
            draft.warnings.append(f"the project had no trigger, so it now has these: {added}")
