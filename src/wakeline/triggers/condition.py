"""What the store says of a trigger's condition. The live run and the backtest share it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property

from wakeline.catalog.catalog import Entries
from wakeline.incidents.analysis import Analyst, GroupingAnalysis
from wakeline.model.durations import Micros
from wakeline.model.episodes import Entity, Group, Observation
from wakeline.model.events import Position
from wakeline.model.incidents import AlertChange
from wakeline.model.selection import Selection
from wakeline.model.services import ServiceMap
from wakeline.model.subscribers import PAGERDUTY
from wakeline.model.triggers import TriggerSpec
from wakeline.services.tracing import span_sources
from wakeline.store.events.probes import Probe, Reading
from wakeline.store.events.rules import Slice
from wakeline.store.events.store import EventStore
from wakeline.store.events.windows import Evaluation
from wakeline.triggers.announcer import Announcement, Storming
from wakeline.triggers.changes import Wake
from wakeline.triggers.latecomers import related
from wakeline.triggers.policy import Policy
from wakeline.triggers.rules import rule_of, two_polls
from wakeline.triggers.sender_alerts import with_messages
from wakeline.triggers.silences import Labels, SilenceMatcher
from wakeline.triggers.storms import Storm
from wakeline.triggers.tracker import Tracker


class ConditionEvaluator:
    def __init__(
        self,
        spec: TriggerSpec,
        catalog: Entries,
        store: EventStore,
        services: Callable[[str], ServiceMap] = lambda _: ServiceMap(),
        *,
        on_time: bool = False,
    ) -> None:
        """`services` gives a project's map."""
        self.spec = spec
        self.rule = replace(rule_of(spec, catalog), on_time=on_time)
        subscribers = catalog.incident_subscribers(spec.project)
        has_pager = any(one.escalates or one.channel == PAGERDUTY for one in subscribers)
        self.policy = Policy.of(spec, two_polls(spec, catalog), has_pager=has_pager)
        self.matcher = SilenceMatcher(
            catalog.silences_of(spec.name), self._describe, self._describe_events
        )
        self.upto: Position = 0  # of the slice evaluated last
        self._store = store
        self._normals = store.windows.normals(self.rule)
        self._severity = spec.severity or "critical"
        self._catalog = catalog
        self._services = services
        self._analyst = Analyst(store)
        self._replayed: tuple[Micros, Micros] | None = None  # a backtest's step, in event time
        self._steady: dict[tuple[str, ...], dict[Group, Labels]] = {}  # in it, by their names

    def evaluate(
        self, events: Slice, trackers: Sequence[Tracker], thresholds: Sequence[float] = ()
    ) -> Evaluation:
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
        verdict = self._store.windows.evaluate(
            self.rule, events, holding, thresholds, self._normals
        )
        if not (messages := self._store.signals.messages(self.rule, events)):
            return verdict
        windows = {one.name: one.replay_window for one in self.rule.senders}
        since = min(one.time for one in messages) - max(windows.values()) - 1
        heard = self._store.signals.heard(self.rule, events, {one.id for one in messages}, since)
        return verdict._replace(
            observations=[
                with_messages(one, messages, heard, windows, self._severity)
                for one in verdict.observations
            ]
        )

    def evaluate_absence(
        self,
        tracker: Tracker,
        since: Micros,
        until: Micros,
        upto: Position,
        began: Micros,
        only: Collection[str] | None = None,
    ) -> list[Observation]:
        """`began` is when the trigger began to expect events. `only` narrows its sources."""
        self.upto, rule = upto, self.rule
        if only is not None:
            sources = tuple(one for one in rule.selection.sources if one.name in only)
            rule = replace(rule, selection=replace(rule.selection, sources=sources))
        signals, gap = self._store.signals, rule.window
        observations = signals.absences(rule, since, until, upto, tracker.holding())
        # Entities are known from their events, but a source is known before its first.
        if rule.group_by == ("source",) and since < began + gap <= until:
            for source in rule.selection.sources:
                group = (source.name,)
                if (signals.last_arrival(rule, group, began + gap) or 0) <= began - gap:
                    observations.append(Observation(began + gap, group, True, True, began, began))
                    back = signals.last_arrival(rule, group, until) or 0
                    if back > began + gap:
                        observations.append(Observation(back, group, newest=back))
        return sorted(observations, key=lambda one: one.at)

    def new_tracker(self, started_at: Micros = 0) -> Tracker:
        return Tracker(self.policy, self.matcher, self.kinship, started_at)

    def kinship(
        self, latecomers: Sequence[Entity], storms: Sequence[Storm], at: Micros
    ) -> dict[str, Storming]:
        project, catalog = self.spec.project, self._catalog
        sources = catalog.views(catalog.sources_of(project), project)

        def analyse(
            changes: Sequence[AlertChange], end: Micros, upto: Position | None
        ) -> GroupingAnalysis:
            events = Selection(sources, end=end, upto=upto or self.upto)
            return self._analyst.analyse(events, self._services(project), changes)

        return related(latecomers, storms, at, lambda told: self.read([], told)[1], analyse)

    def read(
        self, wakes: Sequence[Wake], alerts: Sequence[Announcement] = ()
    ) -> tuple[list[list[float | None]], list[AlertChange]]:
        """For each wake, its entities' values; and the alerts, with what their windows held."""
        raised = [(change, entity) for change, entity in alerts if entity]
        entities = [*(one for wake in wakes for one in wake.entities), *(one for _, one in raised)]
        probes = [] if self.policy.is_absence else [*dict.fromkeys(map(self._probe, entities))]
        found = self._store.probes.read(self.rule, self.upto, probes)
        readings = dict(zip(probes, found, strict=True))
        nothing = Reading(None, 0, {}, [])
        for change, entity in raised:
            reading = readings.get(self._probe(entity), nothing)
            own = entity.alerts.get(change.sender_id)  # its window holds the other alerts too
            change.covers_all_envs = self._covers_all_envs
            change.selector, change.window_end = entity.selector, entity.end
            change.observed, change.events = (
                reading.value,
                [own.position] if own and own.position else reading.telling,
            )
            change.condition, change.severity = (
                str(self.spec.condition),
                own.severity if own else self._severity,
            )
        values = [
            [readings.get(self._probe(one), nothing).value for one in wake.entities]
            for wake in wakes
        ]
        return values, [change for change, _ in alerts]

    @cached_property
    def _covers_all_envs(self) -> bool:
        spec, catalog = self.spec, self._catalog
        fields = (*self.rule.group_by, *(one.field for one in spec.filters))
        traced = span_sources(catalog.views(catalog.sources_of(spec.project)))
        return all(one.name in spec.sources for one in traced) and not any(
            "env" in one for one in fields
        )

    def _describe_events(
        self, positions: Collection[Position], names: Sequence[str]
    ) -> dict[Position, Labels]:
        return self._store.signals.labels_at(self.rule, positions, names)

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
