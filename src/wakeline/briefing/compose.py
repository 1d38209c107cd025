"""Composing briefings. This never fails: a wake goes out with whatever could be gathered."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from wakeline.briefing.analysis import analyse, survey_for
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.page import Contents, lay_out
from wakeline.briefing.request import Briefing, BriefingRequest
from wakeline.briefing.survey import Surveyor
from wakeline.briefing.timeline import timelines
from wakeline.model.errors import QueryTooCostly, Unavailable
from wakeline.store.events.store import EventStore

SECONDS = 8.0
_SURVEYS_AT_ONCE = 16  # more than there are callers, so that none waits for another
_WIDENED = "the events that fired came late, so the window was widened to hold them."
_TOO_COSTLY = "the search for what changed ran out of time or memory; this is the plain timeline."
_FAILED = "the search for what changed failed; this is the plain timeline."
_UNREADABLE = "the events could not be read; ask for them with POST /read."

log = logging.getLogger(__name__)


class Briefer:
    """Safe to call from several threads. Timeline, survey and the rest each get `seconds`."""

    def __init__(self, store: EventStore, seconds: float = SECONDS) -> None:
        self._store = store
        # Queries run side by side, as each alone leaves a core idle for much of its time. A survey
        # waits for its shifts, so in one pool they could deadlock.
        self._surveys = ThreadPoolExecutor(_SURVEYS_AT_ONCE, "surveys")
        self._shifts = ThreadPoolExecutor(_SURVEYS_AT_ONCE, "shifts")
        self._surveyor = Surveyor(store, self._shifts)
        self._seconds = seconds
        self._closed = threading.Event()

    def compose(self, requests: Sequence[BriefingRequest]) -> list[Briefing]:
        """One briefing for each request. Firings that differ only in their entity share their
        queries, and each still gets the briefing that it would get alone."""
        widened = [_holding_its_cause(request) for request in requests]
        briefings = {}
        for indexes in _batches(widened):
            batch = [widened[index] for index in indexes]
            for index, contents in zip(indexes, self._gather(batch), strict=True):
                if widened[index].window != requests[index].window:
                    contents.notices.append(_WIDENED)
                briefings[index] = _laid_out(widened[index], contents)
        return [briefings[index] for index in range(len(requests))]

    def close(self) -> None:
        """Briefings that are under way start no further query."""
        self._closed.set()
        self._surveys.shutdown()
        self._shifts.shutdown()

    def _gather(self, batch: list[BriefingRequest]) -> list[Contents]:
        try:
            survey = self._surveys.submit(survey_for, self._surveyor, batch[0], self._deadline())
            found = timelines(self._store, batch, self._deadline())
        except Exception as error:
            _complain("cannot read the timeline for a briefing", error)
            return [Contents(notices=[_UNREADABLE]) for _ in batch]
        try:
            analyses = analyse(self._store, survey.result(), batch, found, self._deadline())
            return [Contents(*pair) for pair in zip(found, analyses, strict=True)]
        except QueryTooCostly as error:
            log.warning("a briefing goes without what changed: %s", error)
            notice = _TOO_COSTLY
        except Exception as error:
            _complain("a briefing goes without what changed", error)
            notice = _FAILED
        return [Contents(timeline, notices=[notice]) for timeline in found]

    def _deadline(self) -> Deadline:
        return Deadline(self._seconds, self._closed)


def _complain(what: str, error: Exception) -> None:
    """An outage of the store needs no traceback."""
    log.error("%s: %s", what, error, exc_info=not isinstance(error, Unavailable))


def _holding_its_cause(request: BriefingRequest) -> BriefingRequest:
    """Doubling, rather than an exact fit, lets entities that are about as late share a survey."""
    window = request.window
    while request.cause and 0 < window <= request.at - request.cause.window_end:
        window *= 2
    return replace(request, window=window)


def _batches(requests: list[BriefingRequest]) -> list[list[int]]:
    batches: list[tuple[object, list[int]]] = []
    for index, request in enumerate(requests):
        shared: object = index
        if cause := request.cause:
            shared = replace(request, selector={}, cause=None), cause.trigger, [*request.selector]
        indexes = next((own for key, own in batches if key == shared), None)
        if indexes is None:
            batches.append((shared, [index]))
        else:
            indexes.append(index)
    return [indexes for _, indexes in batches]


def _laid_out(request: BriefingRequest, contents: Contents) -> Briefing:
    for attempt in (contents, Contents(contents.timeline, notices=[_FAILED])):
        try:
            return lay_out(request, attempt)
        except Exception:
            log.exception("cannot lay out a briefing")
    return lay_out(request, Contents(notices=[_UNREADABLE]))
