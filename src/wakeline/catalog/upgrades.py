"""Telling the operator which triggers an upgrade has given a wider context."""

from wakeline.catalog.catalog import Entries
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Trigger, Upgrade
from wakeline.model.durations import DAY, Micros
from wakeline.model.runs import FINDINGS_SOURCE

_PROJECT_CONTEXT = "project_context"
_SHOWN_FOR = 7 * DAY


def record_upgrade(draft: Draft) -> bool:
    """Whether this is the first start to do so. A new catalog has no trigger to record."""
    if _PROJECT_CONTEXT in draft.all(Upgrade):
        return False
    widened = [name for name, one in draft.all(Trigger).items() if _is_widened(draft, one)]
    draft.put(Upgrade(name=_PROJECT_CONTEXT, triggers=widened))
    return True


def upgrade_notices(entries: Entries, now: Micros) -> list[str]:
    """A trigger is left out once it has been given `context_sources`."""
    upgrade, triggers = entries.all(Upgrade).get(_PROJECT_CONTEXT), entries.all(Trigger)
    if upgrade is None or now >= upgrade.created_at + _SHOWN_FOR:
        return []
    names = [n for n in upgrade.triggers if n in triggers and _is_widened(entries, triggers[n])]
    notice = (
        f"since the upgrade, the briefings of these triggers read every source of their project: "
        f"{', '.join(names)}; to keep one to its own sources, give it "
        "`emit: {context_sources: none}`"
    )
    return [notice] if names else []


def _is_widened(entries: Entries, trigger: Trigger) -> bool:
    spec = trigger.spec
    before = {*spec.sources, *spec.emit.listed_sources, FINDINGS_SOURCE}
    return not before.issuperset(entries.context_of(spec))
