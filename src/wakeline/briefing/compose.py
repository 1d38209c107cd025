"""Composing briefings. This never fails: a wake goes out with whatever could be gathered."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Sequence

from wakeline.briefing.deadline import Deadline
from wakeline.briefing.page import Contents, lay_out
from wakeline.briefing.request import Briefing, BriefingRequest
from wakeline.briefing.timeline import timelines
from wakeline.store.events.store import EventStore

_TIMELINE_SECONDS = 10.0

log = logging.getLogger(__name__)


class Briefer:
    """Safe to call from several threads."""

    def __init__(self, store: EventStore) -> None:
        self._store = store

    def compose(self, requests: Sequence[BriefingRequest]) -> list[Briefing]:
        """One briefing for each request. Those that differ only in their entity share queries."""
        batches: dict[Hashable, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            batches[(request.cause.trigger.name, request.at) if request.cause else index].append(
                index
            )
        briefings = {}
        for indexes in batches.values():
            batch = [requests[index] for index in indexes]
            for index, contents in zip(indexes, self._gather(batch), strict=True):
                briefings[index] = lay_out(requests[index], contents)
        return [briefings[index] for index in range(len(requests))]

    def close(self) -> None:
        """Nothing is held between calls."""

    def _gather(self, batch: list[BriefingRequest]) -> list[Contents]:
        try:
            found = timelines(self._store, batch, batch[0].sources, Deadline(_TIMELINE_SECONDS))
        except Exception:
            log.exception("cannot read the timeline for a briefing")
            return [Contents(notices=["Note: the events could not be read."]) for _ in batch]
        return [Contents(timeline) for timeline in found]
