"""What the store says of a trigger's condition. The live run and the backtest share it."""

from collections.abc import Sequence
from dataclasses import replace

from wakeline.catalog.catalog import Entries
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.incidents import Entity, Group, Sighting
from wakeline.model.triggers import TriggerSpec
from wakeline.store.events.probes import Probe
from wakeline.store.events.rules import Slice
from wakeline.store.events.store import EventStore
from wakeline.store.events.windows import Verdict
from wakeline.triggers.hush import Hush
from wakeline.triggers.policy import Policy
from wakeline.triggers.rules import rule_of, two_polls
from wakeline.triggers.tracker import Tracker, Wake

Labels = dict[str, str | None]


class Judge:
    def __init__(
        self, spec: TriggerSpec, catalog: Entries, store: EventStore, *, on_time: bool = False
    ) -> None:
        self.spec = spec
        self.rule = replace(rule_of(spec, catalog), on_time=on_time)
        self.policy = Policy.of(spec, two_polls(spec, catalog))
        self.hush = Hush(catalog.silences_of(spec.name), self._describe)
        self.upto: Position = 0  # of the slice judged last
        self._store = store
        self._replayed: tuple[Micros, Micros] | None = None  # a backtest's step, in event time
        self._steady: dict[tuple[str, ...], dict[Group, Labels]] = {}  # in it, by their names

    def look(
        self, events: Slice, trackers: Sequence[Tracker], thresholds: Sequence[float] = ()
    ) -> Verdict:
        """What the events have to say to each tracker, which has a threshold of its own."""
        self.upto = events.upto
        if events.since is not None and events.until is not None:
            self._replayed = events.since - self.policy.lasts - self.rule.reach, events.until
            self._steady = {}
        holding: dict[Group, Micros] = {}
        for tracker in trackers:
            for group, newest in tracker.holding().items():
                holding[group] = max(newest, holding.get(group, newest))
        thresholds = thresholds or [self.rule.predicate.threshold]
        verdict = self._store.windows.judge(self.rule, events, holding, thresholds)
        alerts = self._store.signals.alerts(self.rule, events)
        return verdict._replace(sightings=[_with_alerts(one, alerts) for one in verdict.sightings])

    def judge_absence(
        self, tracker: Tracker, since: Micros, until: Micros, upto: Position, began: Micros
    ) -> list[Sighting]:
        """`began` is when the trigger began to expect events."""
        self.upto = upto
        signals, gap = self._store.signals, self.rule.window
        sightings = signals.absences(self.rule, since, until, upto, tracker.holding())
        # Entities are known from their events, but a source is known before its first.
        if self.rule.group_by == ("source",) and since < began + gap <= until:
            for source in self.rule.selection.sources:
                group = (source.name,)
                if (signals.last_arrival(self.rule, group, began + gap) or 0) <= began - gap:
                    sightings.append(Sighting(began + gap, group, True, True, began, began))
                    back = signals.last_arrival(self.rule, group, until) or 0
                    if back > began + gap:
                        sightings.append(Sighting(back, group, newest=back))
        return sorted(sightings, key=lambda one: one.at)

    def observed(self, wakes: Sequence[Wake]) -> list[list[float | None]]:
        """For each wake, the value of each of its entities."""
        if self.policy.is_absence:
            return [[None] * len(wake.entities) for wake in wakes]
        probes = [self._probe(entity) for wake in wakes for entity in wake.entities]
        readings = iter(self._store.probes.read(self.rule, self.upto, probes))
        return [[next(readings).value for _ in wake.entities] for wake in wakes]

    def _describe(self, entities: Sequence[Entity], names: Sequence[str]) -> list[Labels]:
        probes = [self._probe(entity) for entity in entities]
        known = {probe: self._steady_labels(probe, tuple(names)) for probe in probes}
        rest = [probe for probe in probes if not known[probe]]
        if rest:
            readings = self._store.probes.read(self.rule, self.upto, rest, names)
            known |= {probe: one.labels for probe, one in zip(rest, readings, strict=True)}
        return [known[probe] for probe in probes]

    def _steady_labels(self, probe: Probe, names: tuple[str, ...]) -> Labels:
        """Labels that stay the same through a backtest's step need no query for each window."""
        if self._replayed is None:
            return {}
        start, end = self._replayed
        if not start + self.rule.reach <= probe.end <= end:
            return {}
        if names not in self._steady:
            probes = self._store.probes
            self._steady[names] = probes.steady_labels(self.rule, self.upto, start, end, names)
        return self._steady[names].get(probe.group, {})

    def _probe(self, entity: Entity) -> Probe:
        group = tuple(entity.selector.get(name, "") for name in self.rule.group_by)
        return Probe(group, entity.end, entity.seen_at)


def _with_alerts(sightings: list[Sighting], alerts: list[Sighting]) -> list[Sighting]:
    if not alerts:
        return sightings
    merged = {(one.at, one.group): one for one in alerts}
    for one in sightings:
        if said := merged.get((one.at, one.group)):
            one.firing, one.resolved = said.firing, said.resolved
        merged[one.at, one.group] = one
    return [merged[moment] for moment in sorted(merged)]
