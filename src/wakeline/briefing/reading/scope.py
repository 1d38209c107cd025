"""What a scan looks at: which stretch of each source, in what buckets, and with what fields."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from wakeline.briefing import vocabulary
from wakeline.connectors.conventions import CHANGE, FIRING, SERIES
from wakeline.model.deadline import Deadline
from wakeline.model.durations import SECOND, Micros
from wakeline.model.events import StoredEvent
from wakeline.model.paths import leaves
from wakeline.model.selection import Selection, SourceView
from wakeline.services.fields import SPAN, call_fields, is_otlp, payload_of, snake_case
from wakeline.store.events.activity import Variety, Volume
from wakeline.store.events.fragments import Grid
from wakeline.store.events.rollups import before_slot, slot_for
from wakeline.store.events.routine import Routine
from wakeline.store.events.store import EventStore

BUCKETS = 20  # in the window
MIN_BEFORE = 4  # buckets that must show what is usual
# A source that reports seldom needs several windows to show what is usual; a busy one needs one.
LONG_HISTORY = 6
BUSY = 50_000
# Reading a field from the payload costs far more than reading a label.
PAYLOADS = 20_000
MAX_SHAPES = 5_000
_MAX_KEYS = 1_000
_UNCOUNTED = Variety(0, 0, has_crowds=False)


@dataclass(frozen=True)
class ScannedSource:
    view: SourceView
    start: Micros
    oldest: Micros
    events: int  # since `start`
    in_window: int
    checksum: int
    rolled_up: int  # the events that a rollup stands for
    spans: int
    labels: tuple[str, ...]
    numbers: tuple[str, ...]
    coded: frozenset[str]  # the labels whose newest value is a number, such as an HTTP status
    undeclared: dict[str, Any]  # the other fields of its newest payload
    newest: StoredEvent = field(compare=False)
    pair: tuple[str, str] | None  # the fields that name a caller and its callee
    variety: Variety = field(default=_UNCOUNTED, compare=False)

    @property
    def name(self) -> str:
        return self.view.name

    @property
    def is_large(self) -> bool:
        return self.events > PAYLOADS

    @property
    def is_varied(self) -> bool:
        keys, shapes, has_crowds = self.variety
        return has_crowds or shapes > MAX_SHAPES or keys > _MAX_KEYS

    @property
    def has_many_spans(self) -> bool:
        """Whether it pays to read its spans apart, without their labels."""
        return self.is_large and is_otlp(self.view)

    @property
    def has_span_ids(self) -> bool:
        return any(SPAN.search(snake_case(name)) for name in (*self.labels, *self.undeclared))

    @property
    def holds_alerts(self) -> bool:
        return FIRING in self.view.own

    @property
    def types_changes(self) -> bool:
        """Whether its connector says which events are changes, so that no other is one."""
        return CHANGE in self.view.own

    @property
    def names_metrics(self) -> bool:
        """Whether a label says what its events' numbers measure."""
        return any(map(vocabulary.is_metric_name, set(self.labels) - {self.key_label}))

    @property
    def names_series(self) -> bool:
        """Whether its connector gives each reading a `metric`, a `series` and one `value`."""
        return SERIES in self.view.own

    @cached_property
    def is_metrics(self) -> bool:
        """Whether it holds nothing but readings, whose lines are not worth comparing."""
        plain = bool(self.numbers) and all(map(vocabulary.is_plain_number, self.numbers))
        counts_failures = len(self.numbers) > 1 and any(
            vocabulary.meaning_of(name) is vocabulary.Meaning.FAILURES for name in self.numbers
        )
        is_totals = counts_failures and not any(map(vocabulary.is_outcome, self.labels))
        has_readings = self.names_series or (plain and self.names_metrics) or is_totals
        return has_readings and not any(map(vocabulary.is_severity, self.labels))

    @property
    def key_label(self) -> str | None:
        return self.view.key_label


@dataclass(frozen=True)
class Scope:
    sources: dict[str, ScannedSource]  # those that have events
    grid: Grid
    since: Micros  # where the window starts
    window: Selection = field(compare=False)  # as it was asked for

    @property
    def at(self) -> Micros:
        return self.grid.end

    @cached_property
    def oldest(self) -> Micros:
        return min((source.oldest for source in self.sources.values()), default=self.at)

    @property
    def has_history(self) -> bool:
        return self.grid.bucket(self.oldest) >= MIN_BEFORE

    @property
    def views(self) -> tuple[SourceView, ...]:
        return tuple(source.view for source in self.sources.values())

    @cached_property
    def routine(self) -> Routine:
        """The metric points of a small source stay lines of their own."""
        large = (one for one in self.sources.values() if one.is_large or one.rolled_up)
        return routine_of(self.views, [one.view for one in large if one.spans < one.events])

    @cached_property
    def window_buckets(self) -> int:
        return self.grid.bucket(self.since + 1) + 1

    def selection(self, name: str) -> Selection:
        source = self.sources[name]
        return replace(self.window, sources=(source.view,), start=source.start)

    def selections(self) -> tuple[Selection, ...]:
        views = defaultdict(list)
        for source in self.sources.values():
            views[source.start].append(source.view)
        return tuple(
            replace(self.window, sources=tuple(group), start=start)
            for start, group in sorted(views.items())
        )


def scope_of(store: EventStore, window: Selection, deadline: Deadline) -> Scope:
    end = window.end or 0
    # Buckets end on a whole second, so that briefings of nearly the same moment can share them.
    at, length = -(-end // SECOND) * SECOND, end - (window.start or 0)
    since = at - length
    furthest = since - LONG_HISTORY * length
    volumes: dict[str, list[Volume]] = defaultdict(list)
    whole, grid = replace(window, start=furthest), Grid(at, length)
    for volume in store.activity.volumes(
        replace(window, start=since - length), grid, deadline.left()
    ):
        volumes[volume.source].append(volume)
    calm = tuple(
        view
        for view in window.sources
        if sum(one.events for one in volumes.get(view.name, ())) <= BUSY
    )
    older = replace(whole, sources=calm, end=since - length)
    for volume in store.activity.volumes(older, grid, deadline.left()) if calm else ():
        volumes[volume.source].append(volume)
    positions = [own[0].last_position for own in volumes.values()]
    newest = store.reads.at(whole, positions, payloads=True, seconds=deadline.left())
    views = {view.name: view for view in window.sources}
    sources = {}
    for sample in newest:
        own, start = volumes[sample.source], furthest
        if sum(volume.events for volume in own) > BUSY:
            own, start = [volume for volume in own if volume.bucket <= 1], since - length
        if own:
            sources[sample.source] = scanned_source(views[sample.source], start, own, sample)
    # Sources younger than the window get finer buckets, so that their start can be the baseline.
    history = at - min((source.oldest for source in sources.values()), default=since)
    width = max(SECOND, -(-min(length, history) // BUCKETS))
    if rolled_up := [source for source in sources.values() if source.rolled_up]:
        # Each bucket gets as many whole slots as the others.
        slot = slot_for(width)
        width = slot * round(width / slot)
        sources |= {one.name: replace(one, start=before_slot(one.start, slot)) for one in rolled_up}
    return Scope(sources, Grid(at, width), since, window)


def with_variety(store: EventStore, scope: Scope, deadline: Deadline) -> Scope:
    """Counts keys and shapes, unless there are too few events for those to be too many."""
    if all(source.events <= _MAX_KEYS for source in scope.sources.values()):
        return scope
    counts = store.activity.variety(scope.selections(), scope.routine, deadline.left())
    sources = {
        name: replace(source, variety=counts.get(name, _UNCOUNTED))
        for name, source in scope.sources.items()
    }
    return replace(scope, sources=sources)


def routine_of(views: tuple[SourceView, ...], merged: Iterable[SourceView]) -> Routine:
    """`merged` are those whose metric points, if they have any, count as one kind of line."""
    return Routine(
        tuple(view.name for view in merged if SERIES in view.own),
        outcome_labels(views),
        vocabulary.WENT_WELL,
        vocabulary.ANY_TROUBLE,
        vocabulary.TONES,
    )


def outcome_labels(views: tuple[SourceView, ...]) -> tuple[tuple[str, bool], ...]:
    """The labels that say how an event went, each with whether it is a number."""
    return tuple(
        sorted(
            {
                (name, kind == "number")
                for view in views
                for name, kind in view.types.items()
                if vocabulary.is_outcome(name) and (kind == "string" or "status" in name.lower())
            }
        )
    )


def scanned_source(
    view: SourceView, start: Micros, volumes: list[Volume], sample: StoredEvent
) -> ScannedSource:
    labels = {name for name, kind in view.types.items() if kind == "string"} | set(sample.labels)
    numbers = {label.name for label in view.labels if label.type == "number"} | set(sample.numbers)
    known = {label.field for label in view.labels} | labels | numbers
    fields = leaves(payload_of(sample))
    return ScannedSource(
        view,
        start,
        oldest=min(volume.oldest for volume in volumes),
        events=sum(volume.events for volume in volumes),
        in_window=sum(volume.events for volume in volumes if volume.bucket == 0),
        checksum=sum(volume.checksum for volume in volumes),
        rolled_up=sum(volume.rolled_up for volume in volumes),
        spans=sum(volume.spans for volume in volumes),
        labels=tuple(sorted(labels)),
        numbers=tuple(sorted(numbers)),
        coded=frozenset(name for name, value in sample.labels.items() if value.isdigit()),
        undeclared={name: value for name, value in fields if name not in known},
        newest=sample,
        pair=call_fields(view, [sample]).pair,
    )
