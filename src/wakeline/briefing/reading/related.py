"""What joins an entity's own events: rows of linked entities, and earlier findings."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

from wakeline.briefing import vocabulary
from wakeline.briefing.evidence import Kind
from wakeline.briefing.ranking.suspects import Focus, Ranking
from wakeline.briefing.reading.scope import BUSY, Scope, outcome_labels
from wakeline.briefing.reading.timeline import Entry, Timeline, fold
from wakeline.briefing.request import BriefingRequest
from wakeline.model.deadline import Deadline
from wakeline.model.durations import DAY
from wakeline.model.runs import FINDINGS_SOURCE
from wakeline.model.selection import Selection
from wakeline.store.events.folds import Folding
from wakeline.store.events.fragments import Subject
from wakeline.store.events.store import EventStore

NOTES_KEPT_IN_MIND = 30 * DAY
_MAX_NOTES = 3
_MAX_VALUES = 5
_FOLDS = 12
_FEW_ROWS = 20


@dataclass(frozen=True)
class Link:
    """The rows of one source that carry a value, under the label `field`."""

    field: str
    value: str
    timeline: Timeline


KnownLinks = dict[tuple[str, str], Link | None]  # by source and value


@dataclass(frozen=True)
class Notes:
    findings: list[Entry]
    memories: list[Entry]


def links(
    store: EventStore,
    scope: Scope,
    services: Set[str],
    views: Sequence[tuple[Timeline, Focus, Ranking]],
    known: KnownLinks,
    deadline: Deadline,
) -> list[list[Link]]:
    """For each entity, the rows that share a telling value with it, under any label.

    What it looks up is added to `known`.
    """
    wanted = [dict.fromkeys(_wanted(scope, services, *view)) for view in views]
    if pairs := sorted({pair for own in wanted for pair in own if pair not in known}):
        known.update(_look_up(store, scope, pairs, deadline))
    return [[link for pair in own if (link := known[pair])] for own in wanted]


def _look_up(
    store: EventStore, scope: Scope, pairs: Sequence[tuple[str, str]], deadline: Deadline
) -> KnownLinks:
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
    return {pair: _link(*pair, one, scope) for pair, one in zip(pairs, found, strict=True)}


def notes(
    store: EventStore,
    requests: Sequence[BriefingRequest],
    suspects: Sequence[str],
    deadline: Deadline,
) -> list[Notes]:
    """For each request, the newest of what agents wrote about its entity or its first suspect."""
    first = requests[0]
    if not first.notes:
        return [Notes([], []) for _ in requests]
    subjects = []
    for request, suspect in zip(requests, suspects, strict=True):
        names = (request.services.name_of(key) for key in (request.entity, suspect) if key)
        keys = {suspect, *(key for name in names for key in request.services.keys_of(name))}
        aliases = tuple(sorted(keys - {"", request.entity}))
        subjects.append(Subject((request.entity,), aliases=aliases))
    since = first.at - max(first.window, NOTES_KEPT_IN_MIND)
    found = fold(
        store,
        Selection(first.notes, since, first.at, upto=first.upto),
        subjects,
        Folding(since, _FOLDS, ("key_value",)),
        deadline,
    )
    return [_newest(timeline) for timeline in found]


def _newest(timeline: Timeline) -> Notes:
    entries = [Entry(entry.events[-1]) for entry in timeline.entries]
    entries.sort(key=lambda entry: (-entry.event.event_time, -entry.event.position))
    return Notes(
        [one for one in entries if one.event.source == FINDINGS_SOURCE][:_MAX_NOTES],
        [one for one in entries if one.event.source != FINDINGS_SOURCE][:_MAX_NOTES],
    )


def _wanted(
    scope: Scope, services: Set[str], timeline: Timeline, focus: Focus, ranking: Ranking
) -> Iterator[tuple[str, str]]:
    """Pairs of source and value."""
    # Rows are worth linking. Telemetry has been searched, and is too much to read again.
    sources = [
        name
        for name, source in scope.sources.items()
        if source.in_window
        and not (source.names_series or source.is_metrics or source.in_window > BUSY)
    ]
    labels = [c for suspect in ranking.suspects for c in suspect.evidence if c.kind is Kind.LABEL]
    for label in [one for one in labels if one.topic not in services][:_MAX_VALUES]:
        yield from ((source, label.topic) for source in sources if source != label.source)
    if focus.is_incident:
        return
    # Where the entity has events of its own, rows that share a value with it are only its peers'.
    cause = [ranking.cause.entity] if ranking.cause else []
    values = [*sorted(focus.entities), *cause, *sorted(focus.values)]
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
