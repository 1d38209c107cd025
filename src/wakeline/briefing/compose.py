"""Composing briefings. This never fails: a wake goes out with whatever could be gathered."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from wakeline.briefing.analysis import analyse
from wakeline.briefing.fingerprint import fingerprints
from wakeline.briefing.reading.timeline import Timeline, service_timelines
from wakeline.briefing.rendering.alerts import fired_alerts
from wakeline.briefing.rendering.page import Contents, lay_out
from wakeline.briefing.request import Briefing, BriefingRequest
from wakeline.briefing.scan import AnomalyScan
from wakeline.briefing.sharing import Scanner, SharedTimelines
from wakeline.model.deadline import Deadline
from wakeline.model.errors import QueryTooCostly, Unavailable
from wakeline.model.fingerprints import Fingerprint
from wakeline.model.records import Record
from wakeline.runtime.threads import ContextPool
from wakeline.services.tracing import Tracer
from wakeline.store.events.store import EventStore

SECONDS = 8.0
_SCANS_AT_ONCE = 16  # more than there are callers, so that none waits for another
_RENEWALS_AT_ONCE = 4
_WIDENED = "the events that fired came late, so the window was widened to hold them."
_TOO_COSTLY = "the search for what changed ran out of time or memory; this is the plain timeline."
_FAILED = "the search for what changed failed; this is the plain timeline."
_UNREADABLE = "the events could not be read; ask for them with POST /read."

log = logging.getLogger(__name__)

# Finds the earlier incidents with such fingerprints. Both go by the index of the request.
Recall = Callable[[dict[int, Fingerprint]], dict[int, list[Record]]]


class Briefer:
    """Safe to call from several threads. Timeline, scan and the rest each get `seconds`."""

    def __init__(
        self, store: EventStore, seconds: float = SECONDS, tracer: Tracer | None = None
    ) -> None:
        self._store = store
        # Queries run side by side, as each alone leaves a core idle for much of its time. A scan
        # waits for its readings, and may wait for a renewal, so in one pool they could deadlock.
        self._scans = ContextPool(_SCANS_AT_ONCE, "scans")
        self._renewals = ContextPool(_RENEWALS_AT_ONCE, "renewals")
        self._readings = ContextPool(2 * _SCANS_AT_ONCE, "readings")
        self._scanner = Scanner(store, tracer or Tracer(store), self._renewals, self._readings)
        self._timelines = SharedTimelines(store)
        self._seconds = seconds
        self._closed = threading.Event()

    def compose(
        self, requests: Sequence[BriefingRequest], recall: Recall | None = None
    ) -> list[Briefing]:
        """One briefing for each request. Firings that differ only in their entity share their
        queries, and each still gets the briefing that it would get alone."""
        widened = [_holding_its_cause(request) for request in requests]
        briefings = {}
        for indexes in _batches(widened):
            batch = [widened[index] for index in indexes]
            gathered = self._gather(batch)
            if recall and all(one.analysis for one in gathered):
                self._remember(dict(zip(indexes, gathered, strict=True)), batch, recall)
            for index, contents in zip(indexes, gathered, strict=True):
                if widened[index].window != requests[index].window:
                    contents.notices.append(_WIDENED)
                briefings[index] = _laid_out(widened[index], contents)
        return [briefings[index] for index in range(len(requests))]

    def close(self) -> None:
        """Briefings that are under way start no further query."""
        self._closed.set()
        self._scans.shutdown()
        self._renewals.shutdown()
        self._readings.shutdown()

    def _gather(self, batch: list[BriefingRequest]) -> list[Contents]:
        try:
            scan = self._scans.submit(self._scanner.scan, batch[0], self._deadline())
            if batch[0].incident:
                gathered = [Contents(Timeline()) for _ in batch]
                self._analyse(scan, batch, gathered)
                self._follow_causes(batch, gathered)
            else:
                gathered = [*map(Contents, self._timelines.of(batch, scan, self._deadline()))]
                self._analyse(scan, batch, gathered)
            fired = [contents.timeline or Timeline() for contents in gathered]
            alerts = fired_alerts(self._store, batch, fired, self._deadline())
        except Exception as error:
            _complain("cannot read the timeline for a briefing", error)
            return [Contents(notices=[_UNREADABLE]) for _ in batch]
        return [replace(one, alerts=own) for one, own in zip(gathered, alerts, strict=True)]

    def _analyse(
        self, scan: Future[AnomalyScan], batch: list[BriefingRequest], gathered: list[Contents]
    ) -> None:
        found = [contents.timeline or Timeline() for contents in gathered]
        try:
            analyses = analyse(self._store, scan.result(), batch, found, self._deadline())
            for contents, analysis in zip(gathered, analyses, strict=True):
                contents.analysis = analysis
                contents.notices += [
                    f"the check for {name} {reason}, so a cause of that kind may be missing."
                    for name, reason in analysis.scan.skipped.items()
                ]
            return
        except QueryTooCostly as error:
            log.warning("a briefing goes without what changed: %s", error)
            notice = _TOO_COSTLY
        except Exception as error:
            _complain("a briefing goes without what changed", error)
            notice = _FAILED
        for contents in gathered:
            contents.notices.append(notice)

    def _remember(
        self, gathered: dict[int, Contents], batch: list[BriefingRequest], recall: Recall
    ) -> None:
        causes = [one.analysis.ranking.cause if one.analysis else None for one in gathered.values()]
        fired = [one.timeline or Timeline() for one in gathered.values()]
        try:
            found = fingerprints(self._store, batch, causes, fired, self._deadline())
            known = {index: one for index, one in zip(gathered, found, strict=True) if one}
            for index, fingerprint in known.items():
                gathered[index].fingerprint = fingerprint
            for index, precedents in recall(known).items() if known else ():
                gathered[index].precedents = precedents
        except Exception as error:
            _complain("a briefing goes without earlier incidents", error)

    def _follow_causes(self, batch: list[BriefingRequest], gathered: list[Contents]) -> None:
        """An incident's timeline is that of its likeliest cause, not of a victim."""
        names = []
        for request, contents in zip(batch, gathered, strict=True):
            cause = contents.analysis.ranking.cause if contents.analysis else None
            origin = request.incident.origin.service if request.incident else request.entity
            names.append(cause.entity if cause else origin or request.entity)
        found = service_timelines(self._store, batch, names, self._deadline())
        for contents, timeline in zip(gathered, found, strict=True):
            contents.timeline = timeline

    def _deadline(self) -> Deadline:
        return Deadline(self._seconds, self._closed)


def _complain(what: str, error: Exception) -> None:
    """An outage of the store needs no traceback."""
    log.error("%s: %s", what, error, exc_info=not isinstance(error, Unavailable))


def _holding_its_cause(request: BriefingRequest) -> BriefingRequest:
    """Doubling, rather than an exact fit, lets entities that are about as late share a scan."""
    window = request.window
    while request.cause and 0 < window <= request.at - request.cause.window_end:
        window *= 2
    return replace(request, window=window)


def _batches(requests: list[BriefingRequest]) -> list[list[int]]:
    batches: list[tuple[object, list[int]]] = []
    for index, request in enumerate(requests):
        shared: object = index
        moment = replace(request, selector={}, cause=None, incident=None)
        if request.incident:
            shared = moment, request.cause and request.cause.trigger.condition.field
        elif cause := request.cause:
            shared = moment, cause.trigger, [*request.selector]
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
