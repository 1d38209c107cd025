"""Recognising a sender's retry of something that is already stored."""

from collections import OrderedDict

from wakeline.model.durations import DAY, Micros
from wakeline.model.events import Event, Identity
from wakeline.store.events.log import EventLog

HORIZON = DAY
MOST_REMEMBERED = 100_000  # for each source


def unseen(events: list[Event], seen: dict[Identity, Micros], now: Micros) -> list[Event]:
    """Those of one request's events that are new, which are put at the end of `seen`."""
    request = next((event.identity for event in events if event.identifies_request), None)
    if request is not None and seen.get(request, 0) > now - HORIZON:
        return []
    unchanged_for = 0
    if any(event.repeat_after for event in events):
        unchanged_for = now - max(seen.get(event.identity or 0, now) for event in events)
    fresh = []
    for event in events:
        if event.identity is not None:
            is_reminder = 0 < event.repeat_after <= unchanged_for
            since = now - (event.repeat_after if is_reminder else HORIZON)
            if seen.get(event.identity, since) > since:
                continue
            seen.pop(event.identity, None)
            seen[event.identity] = now
        fresh.append(event)
    return fresh


class RecentIdentities:
    """A cache of the event store, for the writer's thread alone, so it cannot disagree with it."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._by_source: dict[str, OrderedDict[Identity, Micros]] = {}

    def unseen(self, events: list[Event], now: Micros) -> list[Event]:
        """Those of one request's events that are new. From here on they count as seen."""
        if all(event.identity is None for event in events):
            return events
        seen = self._of(events[0].source, now)
        fresh = unseen(events, seen, now)
        while len(seen) > MOST_REMEMBERED:
            seen.popitem(last=False)
        return fresh

    def reload(self) -> None:
        self._by_source.clear()

    def _of(self, source: str, now: Micros) -> OrderedDict[Identity, Micros]:
        if source not in self._by_source:
            stored = self._log.identities(source, since=now - HORIZON, limit=MOST_REMEMBERED)
            # After the clock was set back, an arrival that lies ahead would hold off reminders.
            self._by_source[source] = OrderedDict((one, min(at, now)) for one, at in stored)
        return self._by_source[source]
