"""What a trigger's spec means, given its sources."""

import re
from collections.abc import Iterable, Sequence

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Source
from wakeline.connectors.base import PollConnector
from wakeline.connectors.conventions import FIRING, IS_RESOLVED, STATUS
from wakeline.model.conditions import Predicate
from wakeline.model.durations import MINUTE, Micros, parse_duration
from wakeline.model.episodes import Group
from wakeline.model.errors import Invalid
from wakeline.model.events import Event
from wakeline.model.filters import Exclusion, Filter
from wakeline.model.pages import ECHO
from wakeline.model.selection import Selection, SourceView
from wakeline.model.subscribers import PAGERDUTY
from wakeline.model.triggers import TriggerSpec
from wakeline.store.events.rules import Rule

# Long enough for a sender's retries, and too short for last week's rows to wake anyone.
_LEAST_LATENESS = 15 * MINUTE
_RECOVERY = re.compile(r"resolv|recover|\bok\b", re.IGNORECASE)


def rule_of(spec: TriggerSpec, catalog: Entries) -> Rule:
    """For a trigger that is not a schedule."""
    condition = spec.condition
    window = parse_duration(condition.absent or condition.window or "0s")
    default_lateness = max(window, _LEAST_LATENESS, two_polls(spec, catalog))
    views = catalog.views(spec.sources, spec.project)
    filters = *spec.filters, *_without_recoveries(spec, views), *_without_echoes(spec, catalog)
    return Rule(
        selection=Selection(views, filters=filters),
        group_by=tuple(condition.group_by),
        aggregate=condition.aggregate or "count",
        field=condition.field,
        predicate=Predicate.parse(condition.predicate or "> 0"),
        window=window,
        lateness=parse_duration(spec.lateness) if spec.lateness else default_lateness,
        of=tuple(condition.of),
        telling=spec.telling_filters,
        over=condition.over,
        change=condition.change,
        relative=condition.is_percentage,
        times_normal=condition.times_normal or 0,
        min_count=condition.min_count,
    )


def _without_recoveries(spec: TriggerSpec, views: Sequence[SourceView]) -> list[Filter]:
    """`max(firing) > 0` and a count ask for alerts. A recovery is none, but as a new event it
    would have the window evaluated again, and fire on the alert that it ends."""
    condition = spec.condition
    senders = tuple(view.name for view in views if FIRING in view.own)
    if senders and condition.aggregate == "count" and not _asks_about_recoveries(spec):
        return [Exclusion(field=STATUS, op="eq", value=IS_RESOLVED, sources=senders)]
    op, threshold = Predicate.parse(condition.predicate or "> 0")
    asks_for_alerts = (
        condition.field == FIRING
        and condition.aggregate in ("max", "any", "sum")
        and ((op == ">" and threshold >= 0) or (op in (">=", "==") and threshold > 0))
        and not condition.change
        and senders
    )
    return [Filter(field=FIRING, op="gt", value=0)] if asks_for_alerts else []


def _without_echoes(spec: TriggerSpec, catalog: Entries) -> list[Filter]:
    """A page that comes back from PagerDuty would wake again for the outage that sent it."""
    if spec.condition.aggregate != "count" or any(
        one.field == "event_type" and ECHO in str(one.value).lower() for one in spec.filters
    ):
        return []
    own = tuple(one for one in spec.sources if catalog.get(Source, one).connector_name == PAGERDUTY)
    return [Exclusion(field="event_type", op="contains", value=ECHO, sources=own)] if own else []


def _asks_about_recoveries(spec: TriggerSpec) -> bool:
    fields = {*spec.condition.group_by, *(rule.field for rule in spec.filters)}
    values = " ".join(str(rule.value) for rule in spec.filters)
    return bool(fields & {STATUS, FIRING} or _RECOVERY.search(values))


def two_polls(spec: TriggerSpec, catalog: Entries) -> Micros:
    """Of the slowest of the trigger's polled sources."""
    sources = (catalog.get(Source, name) for name in spec.sources)
    polled = (source for source in sources if isinstance(source.connector, PollConnector))
    return 2 * max((parse_duration(source.poll) for source in polled), default=0)


def key_of(group_by: Sequence[str], group: Sequence[str]) -> str:
    """`checkout` when grouped by the key alone, and otherwise `env=prod, app=ui`."""
    if list(group_by) == ["key_value"]:
        return group[0]
    return ", ".join(f"{name}={value}" for name, value in zip(group_by, group, strict=True))


def group_of(group_by: Sequence[str], entity: str) -> Group:
    """The reverse of `key_of`. With one grouping field, its bare value will do."""
    if list(group_by) == ["key_value"]:
        return (entity,)
    if match := re.fullmatch(", ?".join(f"{re.escape(name)}=(.*?)" for name in group_by), entity):
        return match.groups()
    if len(group_by) == 1:
        return (entity,)
    example = key_of(group_by, ["…"] * len(group_by))
    raise Invalid(f"this trigger's entities are written like `{example}`", field="entity")


def keys_of_events(group_by: Sequence[str], events: Iterable[Event]) -> set[str]:
    keys = set()
    for event in events:
        own = {"key_value": event.key, "source": event.source, "event_type": event.event_type}
        fields = event.labels | own
        if all(name in fields for name in group_by):
            keys.add(key_of(group_by, [fields[name] for name in group_by]))
    return keys
