"""Firings and reads of the same moment and sources share their scan, and their timelines."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.reading.scope import scope_of, with_variety
from wakeline.briefing.reading.timeline import Timeline, firing_events, subject_of, timelines
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.scan import AnomalyScan, scan_of
from wakeline.model.deadline import Deadline
from wakeline.model.durations import SECOND, Micros
from wakeline.model.selection import Selection
from wakeline.services.tracing import Tracer
from wakeline.store.events.store import EventStore

T = TypeVar("T")

_KEPT = 4
_AFTER_WAITING = 4  # seconds for one's own queries, if another's turn out not to serve
_SAME_MOMENT = 3 * SECOND
_RENEWED_AFTER = _SAME_MOMENT // 2
_MOST_TRIES = 2


@dataclass(frozen=True, eq=False)
class _Asked:
    window: Selection
    watched: str | None
    project: str | None
    is_read: bool
    scan: Future[AnomalyScan] = field(default_factory=Future)

    def can_serve(self, other: "_Asked") -> bool:
        """A wake's scan holds its project's map of services, and a read's holds none."""
        if not (other.is_read if self.is_read else other.project in (None, self.project)):
            return False
        (start, end), (its_start, its_end) = _span(self.window), _span(other.window)
        is_same = (self.window.sources, self.watched) == (other.window.sources, other.watched)
        return is_same and end - start == its_end - its_start and abs(end - its_end) <= _SAME_MOMENT


class Scanner:
    """Safe to call from several threads. Who asks for a scan that is under way waits for it."""

    def __init__(
        self, store: EventStore, tracer: Tracer, renewals: Executor, readings: Executor
    ) -> None:
        self._store = store
        self._tracer = tracer
        self._renewals = renewals
        self._readings = readings
        self._lock = threading.Lock()
        self._recent: deque[_Asked] = deque(maxlen=_KEPT)

    def scan(self, request: BriefingRequest, deadline: Deadline) -> AnomalyScan:
        asked, shared = _asked(request), None
        tried: list[_Asked] = []
        while earlier := self._next_to_try(asked, tried):
            tried.append(earlier)
            found = _result(earlier.scan)
            deadline, shared = deadline.at_least(_AFTER_WAITING), found or shared
            if found and self._still_serves(found, earlier.window, asked.window, deadline):
                self._renew(asked, request, deadline)
                return found
        self._answer(asked, request, shared, deadline)
        return asked.scan.result()

    def _next_to_try(self, asked: _Asked, tried: list[_Asked]) -> _Asked | None:
        """The newest that is done, and then a newer one. If there is none, it is `asked`'s turn."""
        with self._lock:
            alike = [one for one in self._recent if one.can_serve(asked)]
            done = [one for one in alike if one.scan.done()]
            choice = (alike if tried else done or alike)[-1:]
            if choice and choice[0] not in tried and len(tried) < _MOST_TRIES:
                return choice[0]
            self._recent.append(asked)
            return None

    def _renew(self, asked: _Asked, request: BriefingRequest, deadline: Deadline) -> None:
        """While firings keep coming, the next scan is ready before this one is too old."""
        with self._lock:
            ends = (_span(one.window)[1] for one in self._recent if one.can_serve(asked))
            if _span(asked.window)[1] - max(ends, default=0) > _RENEWED_AFTER:
                self._renewals.submit(self._answer, asked, request, None, deadline)
                self._recent.append(asked)

    def _answer(
        self,
        asked: _Asked,
        request: BriefingRequest,
        earlier: AnomalyScan | None,
        deadline: Deadline,
    ) -> None:
        try:
            asked.scan.set_result(self._scan(asked, request, earlier, deadline))
        except Exception as error:
            asked.scan.set_exception(error)

    def _scan(
        self,
        asked: _Asked,
        request: BriefingRequest,
        earlier: AnomalyScan | None,
        deadline: Deadline,
    ) -> AnomalyScan:
        store, services = self._store, request.services
        scope = scope_of(store, asked.window, deadline)
        if not scope.sources:
            return AnomalyScan(scope, services)
        # Equal scopes hold the same events in the same buckets.
        is_same = earlier and earlier.scope == scope and services.names <= earlier.services.names
        if earlier and is_same and not earlier.skipped:
            return replace(earlier, scope=replace(earlier.scope, window=scope.window))
        scope = with_variety(store, scope, deadline)
        return scan_of(
            Readings(store, self._tracer, scope, services, asked.watched, deadline, self._readings)
        )

    def _still_serves(
        self, scan: AnomalyScan, scanned: Selection, asked: Selection, deadline: Deadline
    ) -> bool:
        """A busy source never stands still, so its last moment is let go if it is more of the same.

        Any event of another source counts, as it may be the deploy or the alert itself.
        """
        if not scan.mixes:
            return False
        (early, late), (first, last) = (
            sorted((scanned.end or 0, asked.end or 0)),
            sorted((scanned.upto or 0, asked.upto or 0)),
        )
        between = (
            replace(asked, start=None, end=late, after=first, upto=last),
            replace(asked, start=early, end=late, upto=first),
        )
        mixes = self._store.activity.mixes(between, scan.scope.routine, deadline.left())
        return all(
            source in scan.mixes and scan.mixes[source].is_like(counts)
            for source, counts in mixes.items()
        )


class _Folded(NamedTuple):
    question: object
    at: Micros
    scan: Future[AnomalyScan]
    timelines: Future[list[Timeline]]


class SharedTimelines:
    """Triggers that watch the same events fire for the same entities at once."""

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._recent: deque[_Folded] = deque(maxlen=_KEPT)

    def of(
        self, batch: Sequence[BriefingRequest], scan: Future[AnomalyScan], deadline: Deadline
    ) -> list[Timeline]:
        first = batch[0]
        if not first.cause:
            return timelines(self._store, batch, deadline)
        question = (
            {*first.sources},
            (first.window, first.budget, [*first.selector], firing_events(first.cause.trigger)),
            [*map(subject_of, batch)],
        )
        own = _Folded(question, first.at, scan, Future())
        with self._lock:
            alike = (one for one in self._recent if one.question == question)
            earlier = next((one for one in alike if abs(one.at - own.at) <= _SAME_MOMENT), None)
            if not earlier:
                self._recent.append(own)
        # Only a busy moment has one scan for several requests.
        if earlier:
            found = _result(earlier.timelines)
            if found and (shared := _result(scan)) and shared is _result(earlier.scan):
                return found
            deadline = deadline.at_least(_AFTER_WAITING)
        try:
            own.timelines.set_result(timelines(self._store, batch, deadline))
        except Exception as error:
            own.timelines.set_exception(error)
        return own.timelines.result()


def _result(future: Future[T]) -> T | None:
    """Waits for it. Whoever began it reports its failure."""
    return None if future.exception() else future.result()


def _asked(request: BriefingRequest) -> _Asked:
    sources = tuple(sorted(request.evidence, key=lambda source: source.name))
    # The number that a trigger judges is read from the payload, if no label holds it.
    watched = request.cause.trigger.condition.field if request.cause else None
    is_label = any(watched in source.types for source in sources)
    window = Selection(sources, request.at - request.window, request.at, upto=request.upto)
    return _Asked(window, None if is_label else watched, request.project, not request.cause)


def _span(window: Selection) -> tuple[int, int]:
    return window.start or 0, window.end or 0
