"""What joins an entity's own events: rows of linked entities, and earlier findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wakeline.briefing import vocabulary
from wakeline.briefing.change import Kind
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.scope import Scope, outcome_labels
from wakeline.briefing.suspects import Focus, Suspect
from wakeline.briefing.timeline import Entry, Timeline, fold
from wakeline.model.durations import DAY
from wakeline.model.runs import FINDINGS_SOURCE
from wakeline.model.selection import Selection
from wakeline.store.events.folds import Folding
from wakeline.store.events.fragments import Subject
from wakeline.store.events.store import EventStore

_FINDINGS_KEPT_IN_MIND = 30 * DAY
_MAX_FINDINGS = 3
_MAX_VALUES = 5
_FOLDS = 12
_FEW_ROWS = 20


@dataclass(frozen=True)
class Link:
    """The rows of one source that carry a value, under the label `field`."""

    field: str
    value: str
    timeline: Timeline


def links(
    store: EventStore,
    scope: Scope,
    views: Sequence[tuple[Timeline, Focus, list[Suspect]]],
    deadline: Deadline,
) -> list[list[Link]]:
    """For each entity, the rows that share a telling value with it, under any label."""
    wanted = [dict.fromkeys(_wanted(scope, *view)) for view in views]
    pairs = sorted({pair for own in wanted for pair in own})
    if not pairs:
        return [[] for _ in views]
    sources = tuple(scope.sources[name].view for name in sorted({name for name, _ in pairs}))
    found = fold(
        store,
        replace(scope.window, sources=sources),
        [Subject(pair) for pair in pairs],
        Folding(
            scope.window.start or 0,
            _FOLDS,
            ("source", None),
            None,
            outcome_labels(scope.views),
            vocabulary.TONES,
        ),
        deadline,
    )
    by_pair = {
        pair: link
        for pair, timeline in zip(pairs, found, strict=True)
        if (link := _link(*pair, timeline, scope))
    }
    return [[by_pair[pair] for pair in own if pair in by_pair] for own in wanted]


def findings(
    store: EventStore, requests: Sequence[BriefingRequest], deadline: Deadline
) -> list[list[Entry]]:
    """For each request, the newest findings about its entity."""
    first = requests[0]
    sources = tuple(source for source in first.sources if source.name == FINDINGS_SOURCE)
    if not sources:
        return [[] for _ in requests]
    since = first.at - max(first.window, _FINDINGS_KEPT_IN_MIND)
    found = fold(
        store,
        Selection(sources, since, first.at, upto=first.upto),
        [Subject((request.entity,)) for request in requests],
        Folding(since, _MAX_FINDINGS, ("key_value",)),
        deadline,
    )
    newest = [[Entry(entry.events[-1]) for entry in timeline.entries] for timeline in found]
    return [
        sorted(own, key=lambda e: (-e.event.event_time, -e.event.position))[:_MAX_FINDINGS]
        for own in newest
    ]


def _wanted(
    scope: Scope, timeline: Timeline, focus: Focus, suspects: list[Suspect]
) -> Iterator[tuple[str, str]]:
    """Pairs of source and value."""
    sources = [name for name, source in scope.sources.items() if source.in_window]
    labels = [c for suspect in suspects for c in suspect.changes if c.kind is Kind.LABEL]
    for label in labels[:_MAX_VALUES]:
        yield from ((source, label.topic) for source in sources if source != label.source)
    # Where the entity has events of its own, rows that share a value with it are only its peers'.
    values = [*sorted(focus.keys), *(top.entity for top in suspects[:1]), *sorted(focus.values)]
    for value in list(dict.fromkeys(values))[:_MAX_VALUES]:
        yield from ((source, value) for source in sources if source not in timeline.totals)


def _link(source: str, value: str, timeline: Timeline, scope: Scope) -> Link | None:
    if not timeline.entries:
        return None
    event = timeline.entries[0].event
    names = (name for name, held in event.labels.items() if held == value)
    field = next(names, "key_value")
    if event.key != value and not vocabulary.is_identifier(field):
        # A value that most rows have ties none of them to the entity, and a bare number is chance.
        common = timeline.totals[source] > max(_FEW_ROWS, scope.sources[source].in_window / 2)
        if common or value.isdigit():
            return None
    return Link(field, value, timeline)
