"""Errors that are new or surging. They weigh by surprise and severity, and hardly by volume."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from wakeline.briefing import vocabulary
from wakeline.briefing.detectors.changes import is_change
from wakeline.briefing.detectors.counts import FEW, Setting, by_entity, chart, setting_of
from wakeline.briefing.detectors.episodes import Episode, episode_of
from wakeline.briefing.detectors.mentions import Mentions, named_entities
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.errors import add_errors
from wakeline.briefing.reading.patterns import Pattern
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.reading.severity import Severity
from wakeline.briefing.wording import figure, safe
from wakeline.connectors.conventions import IS_FIRING, IS_RESOLVED
from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.values import counted
from wakeline.store.events.fragments import Marking

_WEIGHTS = {
    Severity.WARNING: 0.25,
    Severity.TROUBLE: 0.6,
    Severity.ERROR: 1.0,
    Severity.EXCEPTION: 1.2,
}
_NEWCOMER = 0.5  # for an entity with no past, in which everything is new
_PEERS_HAVE_IT = 0.2
_READ_IN_FULL = 8


class _Failure(NamedTuple):
    pattern: Pattern
    episode: Episode
    history: int
    weight: float  # before its severity counts
    names: tuple[str, ...]
    has_a_past: bool

    @property
    def onset(self) -> Micros:
        return self.pattern.times[self.episode.onset]

    @property
    def score(self) -> float:
        """A warning that names another service is about a call that failed."""
        severity = max(self.pattern.severity, Severity.TROUBLE if self.names else Severity.PLAIN)
        return self.weight * _WEIGHTS[severity]


def detect(readings: Readings) -> list[Evidence]:
    setting, mentions = setting_of(readings.patterns, readings.scope), Mentions(readings)
    habits: dict[str, set[str]] = defaultdict(set)
    for one in readings.patterns:
        if one.severity and one.first_time <= readings.scope.since:
            habits[one.words].add(one.entity)
    now = max((one.last_time for one in readings.patterns), default=0)
    found = []
    for own in by_entity(readings.patterns).values():
        failures = sorted(_failures(own, habits, now, mentions, setting), key=_in_order)
        found += [_evidence(group, now, setting) for group in _together(failures)]
    found.sort(key=lambda one: (-one.score, one.onset, one.entity))
    add_errors(found[:_READ_IN_FULL], readings)
    return found + named_entities(found)


def _failures(
    own: list[Pattern],
    habits: dict[str, set[str]],
    now: Micros,
    mentions: Mentions,
    setting: Setting,
) -> Iterator[_Failure]:
    scope = setting.scope
    first_seen: dict[str, Micros] = {}
    for pattern in own:
        first_seen[pattern.source] = min(first_seen.get(pattern.source, now), pattern.first_time)
    for pattern in own:
        if not pattern.severity or {IS_FIRING, IS_RESOLVED} & set(pattern.outcome.split()):
            continue
        if pattern.is_reading and not vocabulary.is_counter(pattern.text.partition("=")[0]):
            continue  # an error counter is often exported only once it has counted
        if is_change(pattern, scope.sources[pattern.source]):
            continue
        history = setting.spans[pattern.source].length
        # A source that gets only errors is empty until there is trouble.
        is_its_first = pattern.first_time - scope.sources[pattern.source].oldest < SECOND
        if is_its_first and history <= scope.window_buckets and pattern.events > FEW:
            history = scope.grid.bucket(scope.oldest) + 1
        if not (episode := episode_of(pattern, history, setting)):
            continue
        onset = pattern.times[episode.onset]
        watched = (onset - first_seen[pattern.source]) / (scope.window_buckets * scope.grid.width)
        weight = episode.surprise * min(1.0, _NEWCOMER + watched / 2)
        if episode.events <= FEW and len(habits[pattern.words] - {pattern.entity}) > 1:
            weight *= _PEERS_HAVE_IT
        weight *= min(2.0, 1 + math.log(episode.buckets) / 4 + math.log(episode.events) / 12)
        if until := _until(pattern, episode, now, setting):
            # It fades the sooner, the shorter it was.
            half_life = (scope.at - scope.since) / 6 + 2 * (until - onset)
            weight /= 1 + ((now - until) / half_life) ** 1.5
        yield _Failure(
            pattern, episode, history, weight, mentions.of(pattern, episode.events), watched >= 1
        )


def _until(pattern: Pattern, episode: Episode, now: Micros, setting: Setting) -> Micros | None:
    grid, last = setting.scope.grid, pattern.last_time
    if episode.last > min(pattern.counts):
        last = grid.start_of(episode.last - 1)
    gap = (last - pattern.times[episode.onset]) / min(episode.events, 4 * episode.buckets)
    return last if now - last > max(3 * gap, grid.width, 20 * SECOND) else None


def _stream(failure: _Failure) -> tuple[str, bool]:
    """Failing spans stay apart from the errors that are logged, as they date a fault in traces."""
    return failure.pattern.source, failure.pattern.event_type == "span"


def _in_order(failure: _Failure) -> tuple[object, ...]:
    return _stream(failure), failure.onset, failure.pattern.first_position


def _together(failures: list[_Failure]) -> list[list[_Failure]]:
    """Lines that began in the same second tell of one failure, as those of a stack trace do."""
    groups: list[list[_Failure]] = []
    for one in failures:
        last = groups[-1][-1] if groups else None
        if last and _stream(last) == _stream(one) and one.onset - last.onset <= SECOND:
            groups[-1].append(one)
        else:
            groups.append([one])
    return groups


def _evidence(group: list[_Failure], now: Micros, setting: Setting) -> Evidence:
    scope, score = setting.scope, max(one.score for one in group)
    worst = min(
        Severity.ERROR, max(one.pattern.severity for one in group if 2 * one.score >= score)
    )
    lead = next(one for one in group if one.pattern.severity >= worst and 2 * one.score >= score)
    pattern, episode = lead.pattern, lead.episode
    is_new = episode.events == pattern.events
    is_bad = pattern.severity > Severity.WARNING or bool(lead.names)
    return Evidence(
        Kind.NEW_PATTERN if is_new else Kind.SURGE,
        Role.FAILING if is_bad else Role.ODD,
        pattern.entity,
        pattern.source,
        _summary(lead, setting),
        score,
        lead.onset,
        until=_until(pattern, episode, now, setting),
        title="errors" if pattern.severity >= Severity.ERROR else "warnings",
        is_mild=pattern.severity < Severity.ERROR or not lead.has_a_past,
        topic=f"failure {pattern.words}",
        positions=[pattern.first_position] * is_new + pattern.newest[:1],
        is_logged=pattern.event_type != "span" and is_new,
        marking=Marking((pattern.source,), scope.at - lead.onset + 1, shapes=pattern.shapes),
        details={"events": episode.events},
        chart=partial(chart, pattern.counts, episode.onset, lead.history, scope),
        blames={name: one.pattern.newest[0] for one in group for name in one.names},
    )


def _summary(failure: _Failure, setting: Setting) -> str:
    pattern, episode = failure.pattern, failure.episode
    noun = "error" if pattern.severity >= Severity.ERROR else "warning"
    codes = [word for word in pattern.outcome.split() if word.isdigit()]
    noun += f" ({safe(' '.join(codes))})" if codes else ""
    times = counted(episode.events, "time")
    if episode.events == pattern.events:
        is_first = failure.history > setting.spans[pattern.source].length
        return f"new {noun}, {times}" + (
            ", in a source with nothing earlier" if is_first else " and none before"
        )
    if not episode.usual:
        return f"{noun} is back after a pause, {times}"
    per_minute = MINUTE / setting.scope.grid.width
    rate = episode.events / (episode.onset - episode.last + 1)
    return (
        f"{noun} surged from {figure(episode.usual * per_minute)} "
        f"to {figure(rate * per_minute)} a minute"
    )
