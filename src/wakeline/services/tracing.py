"""Where a project's calls go wrong now, from a bounded sample of its bad traces."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest

from wakeline.connectors.conventions import SPAN_ID
from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.events import LONG_SPAN_MS, Position
from wakeline.model.selection import Selection, SourceView
from wakeline.model.services import Learned, ServiceMap
from wakeline.services.faults import Fault, SpanSample, Traffic, faults_in
from wakeline.services.learning import learn
from wakeline.services.trace import Trace, slow_beyond
from wakeline.store.events.store import EventStore
from wakeline.store.events.traces import Outcomes, Span, SpanOperation, Usual

RECENT = 2 * MINUTE
CALM = 30 * MINUTE  # before that
_CALM_SPANS = 100_000  # of a busier half hour, a part of each minute is read
_KEPT_FROM_SPANS, _KEPT_FOR = 20_000, 5 * MINUTE  # a calm that was costly to read
_SAME_MOMENT = SECOND
_MOST_SAMPLES, _MOST_SEEDS = 600, 200

Seconds = Callable[[], float]  # the time left for the next query; raises when there is none


@dataclass(frozen=True)
class _Calm:
    until: Micros
    usual: dict[SpanOperation, Usual]
    learned: Learned


@dataclass(frozen=True)
class Findings:
    services: ServiceMap  # with what the calm has shown
    faults: Sequence[Fault] = ()  # the largest first
    senders: frozenset[str] = frozenset()  # the services that have sent spans of late


@dataclass
class _Recent:
    end: Micros
    seeds: frozenset[Position]
    outcomes: Sequence[Outcomes]
    samples: Sequence[SpanSample]
    last_found: tuple[object, Findings] | None = None  # with the question that it answered


@dataclass
class _Busy:
    calm: _Calm
    recent: _Recent | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def span_sources(sources: Iterable[SourceView]) -> tuple[SourceView, ...]:
    return tuple(source for source in sources if SPAN_ID in source.types)


class Tracer:
    """Safe to call from several threads. What is costly to read, its callers share."""

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._busy: dict[frozenset[SourceView], _Busy] = {}

    def senders(self, spans: Selection, seconds: Seconds) -> Collection[str]:
        """The keys that sent spans in the minutes before `spans.end`. It costs little."""
        recent = replace(spans, start=(spans.end or 0) - 3 * RECENT)
        return self._store.traces.senders(recent, seconds()) if spans.sources else ()

    def usual_senders(self, spans: Selection) -> Collection[str]:
        """Those of a busy system's calm, which takes no query."""
        busy = self._busy.get(frozenset(spans.sources))
        return {operation.key for operation in busy.calm.usual} if busy else ()

    def prepare(self, spans: Selection, seconds: Seconds) -> None:
        """Reads the calm of busy sources ahead of time, so that no wake has to."""
        self._calm(spans, seconds, _KEPT_FOR * 3 // 4)

    def trace(
        self,
        spans: Selection,
        services: ServiceMap,
        seconds: Seconds,
        seeds: Sequence[Position] = (),
        now: Micros | None = None,
    ) -> Findings:
        """The faults of the two minutes before `spans.end`.

        `seeds` are spans to follow even if they look well, such as those that raised an alert.
        """
        if not spans.sources:
            return Findings(services)
        calm = self._calm(spans, seconds, _KEPT_FOR)
        services = services.with_learned(calm.learned)
        recent = self._shared(spans, calm, seeds[:_MOST_SEEDS], seconds)
        now = now or spans.end or 0
        question, last = (services, frozenset(seeds), now - (spans.end or 0)), recent.last_found
        if not (last and last[0] == question):
            traffic = Traffic(services, calm.usual, recent.outcomes, RECENT, now)
            senders = frozenset(services.name_of(one.operation.key) for one in recent.outcomes)
            last = question, Findings(services, faults_in(recent.samples, seeds, traffic), senders)
            recent.last_found = last
        return last[1]

    def _shared(
        self, spans: Selection, calm: _Calm, seeds: Sequence[Position], seconds: Seconds
    ) -> _Recent:
        """An alert's grouping and its briefing ask at the same moment."""
        busy = self._busy.get(frozenset(spans.sources))
        if not (busy and busy.calm is calm and busy.lock.acquire(timeout=seconds() / 2)):
            return self._recent(spans, calm, seeds, seconds)
        try:
            last = busy.recent
            is_now = last and abs(last.end - (spans.end or 0)) <= _SAME_MOMENT
            if not (last and is_now and last.seeds.issuperset(seeds)):
                busy.recent = last = self._recent(spans, calm, seeds, seconds)
            return last
        finally:
            busy.lock.release()

    def _recent(
        self, spans: Selection, calm: _Calm, seeds: Sequence[Position], seconds: Seconds
    ) -> _Recent:
        traces, end = self._store.traces, spans.end or 0
        limits = {operation: slow_beyond(usual) for operation, usual in calm.usual.items()}
        outcomes = traces.outcomes(replace(spans, start=end - RECENT), limits, seconds())
        weights = dict.fromkeys(seeds, 0.0) | _sampled(outcomes)
        # A seed may be older than the others. No parent is timed longer before its child than that.
        start = end - RECENT - (RECENT if seeds else LONG_SPAN_MS * 1000)
        by_trace: defaultdict[str, list[Span]] = defaultdict(list)
        for span in traces.around(replace(spans, start=start), list(weights), seconds()):
            by_trace[span.trace or str(span.position)].append(span)
        samples = []
        for own in by_trace.values():
            trace = Trace(own, calm.usual)
            samples += [
                SpanSample(s, weights[s.position], trace) for s in own if s.position in weights
            ]
        return _Recent(end, frozenset(seeds), outcomes, samples)

    def _calm(self, spans: Selection, seconds: Seconds, kept_for: Micros) -> _Calm:
        until, sources = (spans.end or 0) - RECENT, frozenset(spans.sources)
        if (busy := self._busy.get(sources)) and abs(until - busy.calm.until) < kept_for:
            return busy.calm
        spans = replace(spans, start=until - CALM, end=until)
        count = sum(self._store.traces.senders(spans, seconds()).values())
        if not count:
            return _Calm(until, {}, Learned())
        usual = self._store.traces.usual(spans, min(1, _CALM_SPANS / count), seconds())
        calm = _Calm(until, usual, learn(self._store, spans, seconds()))
        if count >= _KEPT_FROM_SPANS:
            kept = {k: one for k, one in self._busy.items() if until - one.calm.until < _KEPT_FOR}
            self._busy = kept | {sources: _Busy(calm)}
        return calm


def _sampled(outcomes: Sequence[Outcomes]) -> dict[Position, float]:
    """Bad spans, each with how many it stands for. Every way of going wrong gets its turn."""
    ways: defaultdict[tuple[SpanOperation, str], list[Position]] = defaultdict(list)
    counts: defaultdict[tuple[SpanOperation, str], int] = defaultdict(int)
    stretch_of: dict[Position, Outcomes] = {}
    for outcome in sorted(outcomes, key=lambda one: -one.last):
        if outcome.kind is not None:
            ways[outcome.operation, outcome.kind] += outcome.examples
            counts[outcome.operation, outcome.kind] += outcome.spans
            stretch_of |= dict.fromkeys(outcome.examples, outcome)
    # Each stretch's first example before any second one, so that old and complete traces are in.
    ranked = [
        sorted(ways[way], key=lambda position: stretch_of[position].examples.index(position))
        for way in sorted(ways, key=lambda way: -counts[way])
    ]
    in_turn = (position for turn in zip_longest(*ranked) for position in turn if position)
    chosen = set(islice(in_turn, _MOST_SAMPLES))
    return {
        position: stretch.spans / len(chosen.intersection(stretch.examples))
        for position in sorted(chosen)
        for stretch in [stretch_of[position]]
    }
