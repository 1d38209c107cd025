"""What a trigger's spec means, given its sources."""

from collections.abc import Iterable, Mapping, Sequence

from wakeline.catalog.catalog import Entries
from wakeline.catalog.entries import Source
from wakeline.connectors.base import PollConnector
from wakeline.connectors.conventions import FIRING
from wakeline.model.durations import MINUTE, Micros, parse_duration
from wakeline.model.events import Event
from wakeline.model.filters import Filter
from wakeline.model.selection import Selection, SourceView
from wakeline.model.triggers import Condition, Predicate, TriggerSpec
from wakeline.store.events.windows import Breach, Rule

# Long enough for a sender's retries, and too short for last week's rows to wake anyone.
_LEAST_LATENESS = 15 * MINUTE


def rule_of(spec: TriggerSpec, catalog: Entries) -> Rule:
    """For a trigger that is not a schedule."""
    condition = spec.condition
    assert condition.aggregate and condition.predicate and condition.window
    window = parse_duration(condition.window)
    sources = [catalog.get(Source, name) for name in spec.sources]
    polls = [parse_duration(s.poll) for s in sources if isinstance(s.connector, PollConnector)]
    default_lateness = max(window, _LEAST_LATENESS, 2 * max(polls, default=0))
    views = catalog.views(spec.sources, spec.project)
    return Rule(
        selection=Selection(views, filters=(*spec.filters, *_without_recoveries(condition, views))),
        group_by=tuple(condition.group_by),
        aggregate=condition.aggregate,
        field=condition.field,
        predicate=Predicate.parse(condition.predicate),
        window=window,
        lateness=parse_duration(spec.lateness) if spec.lateness else default_lateness,
    )


def _without_recoveries(condition: Condition, views: Sequence[SourceView]) -> list[Filter]:
    """`max(firing) > 0` asks for alerts. A recovery adds nothing to it, but as a new event it
    would have the window judged again, and fire on the alert that it ends."""
    op, threshold = Predicate.parse(condition.predicate or "")
    asks_for_alerts = (
        condition.field == FIRING
        and condition.aggregate in ("max", "any", "sum")
        and ((op == ">" and threshold >= 0) or (op in (">=", "==") and threshold > 0))
        and any(FIRING in view.own for view in views)
    )
    return [Filter(field=FIRING, op="gt", value=0)] if asks_for_alerts else []


def key_of(group_by: Sequence[str], group: Sequence[str]) -> str:
    """`checkout` when grouped by the key alone, and otherwise `env=prod, app=ui`."""
    if list(group_by) == ["key_value"]:
        return group[0]
    return ", ".join(f"{name}={value}" for name, value in zip(group_by, group, strict=True))


def keys_of_events(group_by: Sequence[str], events: Iterable[Event]) -> set[str]:
    keys = set()
    for event in events:
        own = {"key_value": event.key, "source": event.source, "event_type": event.event_type}
        fields = event.labels | own
        if all(name in fields for name in group_by):
            keys.add(key_of(group_by, [fields[name] for name in group_by]))
    return keys


def past_cooldown(
    breaches: Iterable[tuple[str, Breach]], cooling_since: Mapping[str, Micros], cooldown: Micros
) -> list[tuple[str, Breach]]:
    """The keyed breaches that fire. It goes by arrival time, so a replay decides the same."""
    since = dict(cooling_since)
    firing = []
    for key, breach in breaches:
        if key not in since or breach.arrival >= since[key] + cooldown:
            since[key] = breach.arrival
            firing.append((key, breach))
    return firing
