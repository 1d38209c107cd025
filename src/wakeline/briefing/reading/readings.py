"""All that detectors know of the events: aggregates by series, and bounded samples."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache, cached_property

from wakeline.briefing.reading.numbers import MAX_SERIES, numbers_of, read_singly
from wakeline.briefing.reading.patterns import Pattern, mine
from wakeline.briefing.reading.scope import MAX_SHAPES, MIN_BEFORE, Scope
from wakeline.briefing.wording import safe
from wakeline.connectors.conventions import DURATION_MS, SERVICE
from wakeline.model.deadline import Deadline
from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.events import Position, StoredEvent
from wakeline.model.filters import Filter
from wakeline.model.selection import Selection
from wakeline.model.services import ServiceMap
from wakeline.services.fields import is_otlp
from wakeline.services.learning import learn
from wakeline.services.tracing import Findings, Tracer, span_sources
from wakeline.store.events.activity import Shape, Shaping
from wakeline.store.events.fragments import Marking
from wakeline.store.events.reads import Order
from wakeline.store.events.relations import Edge, Sample, Samples
from wakeline.store.events.series import Crossing, Quotient, Series, Subtotal
from wakeline.store.events.states import HeldValue
from wakeline.store.events.store import EventStore
from wakeline.store.events.traces import Span

_REGULAR = 20  # events; a key with fewer may be a row's id
_NEIGHBOURS = 400
_AIM = 0.65  # of a sample; more than the half that will do, as rates vary


class Readings:
    """Each reading is made once, when a detector first asks. The slowest two begin at once."""

    def __init__(
        self,
        store: EventStore,
        tracer: Tracer,
        scope: Scope,
        services: ServiceMap,
        watched: str | None,
        deadline: Deadline,
        aside: Executor,
    ) -> None:
        self.scope, self.services, self.deadline = scope, services, deadline
        self.name_of = cache(services.name_of)
        self.unexamined: dict[str, int] = {}  # what a limit left out
        self._store = store
        self.numbers = numbers_of(scope, watched)
        self._series = aside.submit(self._read_series)
        spans = replace(scope.window, sources=span_sources(scope.window.sources))
        self._traces = aside.submit(tracer.trace, spans, services, deadline.left)
        self._spans = spans

    @cached_property
    def patterns(self) -> list[Pattern]:
        """How often each entity wrote each kind of line. Every event is counted."""
        return mine(self.shapes, self.scope, self.name_of)

    @cached_property
    def shapes(self) -> list[Shape]:
        scope = self.scope
        shaping = Shaping(
            scope.grid,
            scope.since,
            MAX_SHAPES,
            scope.routine,
            pooled={name for name, source in scope.sources.items() if source.is_varied},
        )
        shapes, total = self._store.activity.shapes(scope.selections(), shaping, self._left())
        self._note("line shapes", total - len(shapes))
        return shapes

    @cached_property
    def service_names(self) -> frozenset[str]:
        """The entities that are services or the like, and not rows or customers."""
        sources = self.scope.sources
        events: Counter[str] = Counter()
        for one in self.patterns:
            is_named = sources[one.source].key_label == SERVICE
            events[one.entity] += _REGULAR if is_named else one.events
        return self.services.names | {name for name, count in events.items() if count >= _REGULAR}

    @property
    def series(self) -> list[Series]:
        """The numbers that vary, by bucket."""
        return self._series.result()

    @property
    def traces(self) -> Findings:
        """Where failing and slow calls end."""
        return self._traces.result()

    @cached_property
    def edges(self) -> list[Edge]:
        """The calls that a caller or callee field tells of, by bucket."""
        return [
            edge._replace(caller=self.name_of(edge.caller), callee=self.name_of(edge.callee))
            for name, source in self.scope.sources.items()
            if (pair := source.pair)
            for edge in self._store.relations.edges(
                self.scope.selection(name), *pair, self.scope.grid, self._left()
            )
        ]

    def service_map(self) -> ServiceMap:
        """With the calls in spans that the tracer has not read: a webhook's, or the very first."""
        known = self.services if self._traces.exception() else self.traces.services
        views = tuple(
            source.view
            for source in self.scope.sources.values()
            if source.has_span_ids and not (is_otlp(source.view) and known.calls)
        )
        if not views:
            return known
        selection = replace(self.scope.window, sources=views)
        return known.with_learned(learn(self._store, selection, self._left()))

    def crossings(self, asked: Sequence[Crossing]) -> list[Position | None]:
        return self._store.series.crossings(self.numbers, asked, self._left())

    def is_rolled_up(self, selection: Selection, fields: Sequence[str]) -> bool:
        return bool(self._store.rollups.covers([selection], fields=fields))

    def states(self, fields: Sequence[tuple[Selection, Sequence[str]]]) -> list[HeldValue]:
        return self._store.states.of(fields, self.scope.since, MIN_BEFORE + 1, self._left())

    def subtotals(
        self, source: str, quotient: Quotient, fields: Sequence[str], filters: Sequence[Filter] = ()
    ) -> list[Subtotal]:
        selection = replace(self.scope.selection(source), filters=tuple(filters))
        grid = self.scope.grid
        return self._store.series.subtotals(selection, quotient, fields, grid, self._left())

    def events(
        self, positions: Sequence[Position], *, payloads: bool = False
    ) -> dict[Position, StoredEvent]:
        selection, wanted = Selection(self.scope.views), sorted(set(positions))
        found = self._store.reads.at(selection, wanted, payloads=payloads, seconds=self._left())
        return {event.position: event for event in found}

    def neighbours(self, event: StoredEvent) -> list[StoredEvent]:
        """What the same entity wrote in the same second, in the order of writing."""
        selection = replace(
            self.scope.selection(event.source),
            start=event.event_time - SECOND // 10,
            end=event.event_time + SECOND,
            filters=(Filter(field="key_value", op="eq", value=event.key),),
        )
        events = self._store.reads.events(selection, "oldest_arrival", _NEIGHBOURS)
        return sorted(events, key=lambda one: (one.event_time, one.position))

    def samples(self, among: Sequence[Filter], marking: Marking, size: int) -> Samples:
        """The newest marked events, and the newest others in the marking's window."""
        selection = self._among(among, marking)
        since = max(selection.start or 0, (selection.end or 0) - marking.window)
        return self._newest(replace(selection, start=since), marking, size)

    def sample_before(self, among: Sequence[Filter], marking: Marking, size: int) -> Sample:
        """The last events before the marking's window."""
        selection = self._among(among, marking)
        end = (selection.end or 0) - marking.window
        start = max(selection.start or 0, self.scope.at - 2 * marking.window - 5 * MINUTE)
        return self._newest(replace(selection, start=start, end=end), None, size).others

    def traces_with(
        self, span: Span, start: Micros, end: Micros, count: int, *, oldest: bool = False
    ) -> list[Span]:
        """The last or first few spans of an operation like this one, with the calls below them."""
        wanted = {"key_value": span.operation.key, "operation": span.operation.name}
        filters = tuple(Filter(field=name, op="eq", value=value) for name, value in wanted.items())
        selection = replace(self._spans, start=start, end=end)
        order: Order = "oldest_arrival" if oldest else "newest_time"
        found = self._store.reads.events(replace(selection, filters=filters), order, count)
        if not found:
            return []
        # What a span calls begins while it lasts. A long one is timed by its end.
        longest = max(round(one.numbers.get(DURATION_MS, 0) * 1000) for one in found) + SECOND
        times = [one.event_time for one in found]
        whole = replace(
            selection,
            start=max(start, min(times) - longest),
            end=min(self.scope.at, max(times) + longest),
        )
        return self._store.traces.around(whole, [one.position for one in found], self._left())

    def _among(self, filters: Sequence[Filter], marking: Marking) -> Selection:
        [source] = marking.sources
        return replace(self.scope.selection(source), filters=tuple(filters))

    def _newest(self, selection: Selection, marking: Marking | None, size: int) -> Samples:
        """A large source is read back only until each sample that it has is half full."""
        [source], relations, end = selection.sources, self._store.relations, selection.end or 0
        length = MINUTE
        while self.scope.sources[source.name].is_large and end - length > (selection.start or 0):
            stretch = replace(selection, start=end - length)
            marked, others = relations.samples(stretch, marking, size, self._left())
            fewest = len((marked if marking else others).positions)
            fewest = min(fewest, len(others.positions) or fewest)
            if 2 * fewest >= size:
                return Samples(marked._replace(has_more=True), others)
            length = round(length * _AIM * size / max(1, fewest))
        return relations.samples(selection, marking, size, self._left())

    def _read_series(self) -> list[Series]:
        scope = self.scope
        if not scope.has_history or all(one.events <= MIN_BEFORE for one in scope.sources.values()):
            return []
        series, total = self._store.series.of(
            self.numbers,
            scope.grid,
            scope.since,
            min_buckets=MIN_BEFORE + 1,
            limit=MAX_SERIES,
            seconds=self._left(),
        )
        self._note("series", total - len(series))
        for name, one_in in self.numbers.one_in.items():
            events = read_singly(scope.sources[name])
            self._note(f"events' numbers in {safe(name)}", events - events // one_in)
        return series

    def _note(self, what: str, count: int) -> None:
        if count:
            self.unexamined[what] = count

    def _left(self) -> float:
        return self.deadline.left()
