"""One survey serves every firing and read of the same moment and sources."""

import threading
from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

from wakeline.briefing.deadline import Deadline
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.reading.scope import BUSY, scope_of, with_variety
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.survey import Survey, survey_of
from wakeline.model.durations import SECOND
from wakeline.model.selection import Selection
from wakeline.services.tracing import Tracer
from wakeline.store.events.store import EventStore

_KEPT = 4
_SAME_MOMENT = 3 * SECOND
_NEGLIGIBLE = 0.01  # of a busy source's events


@dataclass(frozen=True)
class _Asked:
    window: Selection
    watched: str | None
    survey: Future[Survey] = field(default_factory=Future)

    def is_like(self, other: "_Asked") -> bool:
        (start, end), (its_start, its_end) = _span(self.window), _span(other.window)
        is_same = (self.window.sources, self.watched) == (other.window.sources, other.watched)
        return is_same and end - start == its_end - its_start and abs(end - its_end) <= _SAME_MOMENT


class Surveyor:
    """Safe to call from several threads. Who asks for a survey that is under way waits for it."""

    def __init__(self, store: EventStore, aside: Executor) -> None:
        self._store = store
        self._tracer = Tracer(store)
        self._aside = aside
        self._lock = threading.Lock()
        self._recent: deque[_Asked] = deque(maxlen=_KEPT)

    def survey(self, request: BriefingRequest, deadline: Deadline) -> Survey:
        asked = _asked(request)
        with self._lock:
            earlier = next((one for one in reversed(self._recent) if one.is_like(asked)), None)
            if not earlier:
                self._recent.append(asked)
        shared = earlier.survey.result() if earlier and not earlier.survey.exception() else None
        if (
            earlier
            and shared
            and self._differs_little(earlier.window, asked.window, shared, deadline)
        ):
            return shared
        try:
            asked.survey.set_result(self._survey(asked, request, shared, deadline))
        except Exception as error:
            asked.survey.set_exception(error)
        if earlier:
            with self._lock:
                self._recent.append(asked)
        return asked.survey.result()

    def _survey(
        self, asked: _Asked, request: BriefingRequest, earlier: Survey | None, deadline: Deadline
    ) -> Survey:
        store, services = self._store, request.services
        scope = scope_of(store, asked.window, deadline)
        if not scope.sources:
            return Survey(scope, services)
        # Equal scopes hold the same events in the same buckets.
        is_same = earlier and earlier.scope == scope and services.names <= earlier.services.names
        if earlier and is_same and not earlier.skipped:
            return replace(earlier, scope=replace(earlier.scope, window=scope.window))
        scope = with_variety(store, scope, deadline)
        return survey_of(
            Readings(store, self._tracer, scope, services, asked.watched, deadline, self._aside)
        )

    def _differs_little(
        self, surveyed: Selection, asked: Selection, survey: Survey, deadline: Deadline
    ) -> bool:
        """A busy source never stands still, so its last moment's events are let go.

        Any event of another source counts, as it may be the deploy or the alert itself.
        """
        busy = {name: one.events for name, one in survey.scope.sources.items() if one.events > BUSY}
        if not busy:
            return False
        (early, late), (first, last) = (
            sorted((surveyed.end or 0, asked.end or 0)),
            sorted((surveyed.upto or 0, asked.upto or 0)),
        )
        between = (
            replace(asked, start=None, end=late, after=first, upto=last),
            replace(asked, start=early, end=late, upto=last),
        )
        return all(
            volume.events <= _NEGLIGIBLE * busy.get(volume.source, 0)
            for selection in between
            for volume in self._store.activity.volumes(
                selection, survey.scope.grid, deadline.left()
            )
        )


def _asked(request: BriefingRequest) -> _Asked:
    sources = tuple(sorted(request.evidence, key=lambda source: source.name))
    # The number that a trigger judges is read from the payload, if no label holds it.
    watched = request.cause.trigger.condition.field if request.cause else None
    is_label = any(watched in source.types for source in sources)
    window = Selection(sources, request.at - request.window, request.at, upto=request.upto)
    return _Asked(window, None if is_label else watched)


def _span(window: Selection) -> tuple[int, int]:
    return window.start or 0, window.end or 0
