"""Alerts that a sender says are firing, whether or not a trigger watches them."""

from collections import defaultdict
from collections.abc import Iterator

from wakeline.briefing import vocabulary
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.patterns import Pattern
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.vocabulary import Meaning
from wakeline.briefing.wording import safe
from wakeline.connectors.conventions import IS_FIRING, IS_RESOLVED

_SCORE = 0.3  # it says that something is wrong there, and not why
_ROLES = {Meaning.LATENCY: Role.SLOW, Meaning.SATURATION: Role.STRAINED, Meaning.TRAFFIC: Role.BUSY}


def detect(readings: Readings) -> Iterator[Evidence]:
    scope = readings.scope
    by_alert: dict[tuple[str, str, str], list[Pattern]] = defaultdict(list)
    for one in readings.patterns:
        if scope.sources[one.source].holds_alerts:
            by_alert[one.source, one.entity, one.event_type].append(one)
    for (source, entity, name), own in by_alert.items():
        ends = [one.last_time for one in own if IS_RESOLVED in one.outcome.split()]
        firing = [one for one in own if IS_FIRING in one.outcome.split()]
        times = [time for one in firing for time in (*one.times.values(), one.last_time)]
        # One that has fired since before the window is part of life.
        if (onset := min((t for t in times if t > max(ends, default=0)), default=0)) > scope.since:
            yield Evidence(
                Kind.ALERT,
                _ROLES.get(vocabulary.meaning_of(name), Role.FAILING),
                entity,
                source,
                "alert",
                _SCORE,
                onset,
                title=safe(name),
                topic=f"alert {name}",
                positions=max(firing, key=lambda one: one.last_time).newest[:1],
            )
