"""Keeps the rollups of busy sources up with their events, away from ingest and from wakes."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from wakeline.briefing import vocabulary
from wakeline.briefing.reading.numbers import in_payload
from wakeline.briefing.reading.scope import (
    BUCKETS,
    BUSY,
    outcome_labels,
    routine_of,
    scanned_source,
)
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Project, Source
from wakeline.model.deadline import Deadline
from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.errors import QueryTooCostly
from wakeline.model.events import Position
from wakeline.model.selection import Selection, SourceView
from wakeline.model.settings import Settings
from wakeline.runtime.threads import Threads
from wakeline.services.fields import is_otlp
from wakeline.services.tracing import Tracer, span_sources
from wakeline.store.events.activity import Volume
from wakeline.store.events.cells import Recipe
from wakeline.store.events.database import QUERY_SECONDS
from wakeline.store.events.fragments import Grid
from wakeline.store.events.rollups import Rollup, slot_for
from wakeline.store.events.store import EventStore

_WINDOW = 15 * MINUTE  # a briefing's, unless its trigger says otherwise
_FIRST_REACH, _KEPT_FOR = 32 * MINUTE, 65 * MINUTE  # a briefing reads two windows
LEAST_STEP, _MOST_STEP = 10_000, 100_000  # events
_SLOTS_A_STEP = 2  # each step cuts through a slot, and so adds a cell to every series
_LEAST_GAIN = 2  # events for each cell
_TRIED_AGAIN_AFTER = 10 * MINUTE
_EXAMPLES = 10  # payloads in which to look for numbers
_REST = 4  # times as long as a step took, so that a flood keeps most of the machine
_REST_AFTER_CALM = 30


class Roller:
    def __init__(
        self, store: EventStore, tracer: Tracer, memory_limit: int = Settings.memory_limit
    ) -> None:
        self._most_bytes = memory_limit // 2  # of all rollups, before compression
        self._store = store
        self._tracer = tracer
        self._thread = Threads("rollups", 1, give_way=True)
        self._counted: Position | None = None
        self._waiting: Counter[str] = Counter()  # events that have come since the last step
        self._not_before: dict[str, Micros] = {}
        self._oldest: dict[str, Micros] = {}
        self._pruned_at: Micros = 0
        self._calm_due: Micros = 0

    async def follow(self, catalog: Catalog, head: Position, now: Micros) -> None:
        sources = (name for name, one in catalog.all(Source).items() if not one.is_findings)
        steps = self.steps(catalog.views(sources), head, now)
        # These queries give way to a wake, which needs none of them, so that is no failure.
        with suppress(QueryTooCostly):
            began = time.monotonic()
            while await self._thread.run(next, steps, False):
                await asyncio.sleep(_REST * (time.monotonic() - began))
                began = time.monotonic()
            if not 0 < self._calm_due - now <= MINUTE:
                await self._thread.run(self._read_calm, catalog, head, now)

    def steps(self, views: Sequence[SourceView], head: Position, now: Micros) -> Iterator[bool]:
        """Does all that is due, and yields after each step, which takes a moment."""
        self._count(views, head, now)
        self._forget(views, now)
        for view in views:
            # A longer pause is from before the clock was set back.
            is_paused = 0 < self._not_before.get(view.name, 0) - now <= _TRIED_AGAIN_AFTER
            if self._waiting[view.name] >= LEAST_STEP and not is_paused:
                try:
                    yield from self._roll_up(view, head, now)
                except QueryTooCostly:
                    self._give_up(view.name, now + MINUTE)
                except Exception:
                    self._give_up(view.name, now)
                    raise

    def close(self) -> None:
        self._thread.close()

    def _read_calm(self, catalog: Catalog, head: Position, now: Micros) -> None:
        """The tracer keeps only a calm of many spans, and reads any other again each time."""
        began, rolled_up = time.monotonic(), self._store.rollups.current()
        try:
            for project in catalog.all(Project).values() if rolled_up else ():
                views = span_sources(catalog.views(catalog.sources_of(project.id)))
                if any(view.name in rolled_up for view in views):
                    spans = Selection(views, end=now, upto=head)
                    self._tracer.prepare(spans, Deadline(QUERY_SECONDS).left)
        finally:
            took = round((time.monotonic() - began) * SECOND)
            self._calm_due = now + min(MINUTE, _REST_AFTER_CALM * took)

    def _count(self, views: Sequence[SourceView], head: Position, now: Micros) -> None:
        if head != self._counted:
            new = Selection(tuple(views), now - _FIRST_REACH, after=self._counted, upto=head)
            self._waiting.update(self._store.reads.count_by_source(new))
            self._counted = head

    def _forget(self, views: Sequence[SourceView], now: Micros) -> None:
        """What is old or deleted, or was read with other labels or by a clock that was ahead."""
        rollups = self._store.rollups
        for name, rollup in rollups.current().items():
            if rollup.view not in views or any(one.newest > now for one in rollup.stretches):
                self._give_up(name, now)
                continue
            rollup = rollup.after(now - _KEPT_FOR)
            while rollup.stretches and not self._is_stored(rollup):
                rollup = rollup.after(rollup.stretches[0].newest)
            if rollup.stretches:
                rollups.publish(rollup)
            else:
                rollups.drop(name)
        while sum(map(_size, (current := rollups.current()).values())) > self._most_bytes:
            largest = max(current.values(), key=_size)
            rollups.publish(largest.after(largest.stretches[0].newest))
        if abs(now - self._pruned_at) >= MINUTE:
            rollups.prune()
            self._pruned_at = now

    def _is_stored(self, rollup: Rollup) -> bool:
        """Retention and a purge delete the oldest events first."""
        first = rollup.stretches[0].first
        return bool(self._store.log.first_position([rollup.view.name], first - 1, first))

    def _roll_up(self, view: SourceView, head: Position, now: Micros) -> Iterator[bool]:
        rollups = self._store.rollups
        rollup = rollups.current().get(view.name) or self._begin(view, head, now)
        self._waiting[view.name] = 0
        if not rollup:
            return
        # The buckets of a young source are narrow.
        slot = slot_for(min(_WINDOW, now - self._oldest[view.name]) // BUCKETS)
        self._not_before[view.name] = now + _SLOTS_A_STEP * slot
        new = Selection((view,), rollup.since, after=rollup.upto, upto=head)
        for upto in self._store.activity.cuts(new, _MOST_STEP):
            rollup = rollups.extended(rollup, upto, slot)
            recent = rollup.stretches[-3:]
            if _LEAST_GAIN * sum(one.cells for one in recent) > sum(one.events for one in recent):
                self._give_up(view.name, now + _TRIED_AGAIN_AFTER)
                return
            rollups.publish(rollup)
            yield True

    def _begin(self, view: SourceView, head: Position, now: Micros) -> Rollup | None:
        """None for a source whose events are few enough to read."""
        recent = Selection((view,), now - _FIRST_REACH, now, upto=head)
        volumes = self._store.activity.volumes(recent, Grid(now, _FIRST_REACH), QUERY_SECONDS)
        if sum(volume.events for volume in volumes) <= BUSY // 2:
            return None
        self._oldest[view.name] = min(volume.oldest for volume in volumes)
        return self._store.rollups.begun(view, self._recipe(recent, volumes), now - _FIRST_REACH)

    def _recipe(self, recent: Selection, volumes: list[Volume]) -> Recipe:
        [view] = recent.sources
        outcomes = outcome_labels((view,))
        labels = {name for name, is_number in outcomes if not is_number} | {
            name
            for name, kind in view.types.items()
            if kind == "string"
            if vocabulary.is_setting(name) or vocabulary.is_state(name) or name == view.key_label
        }
        coded = tuple(name for name, is_number in outcomes if is_number)
        recipe = Recipe(tuple(sorted(labels)), coded, routine_of((view,), [view]), "spans")
        if is_otlp(view):
            return recipe
        if any(map(vocabulary.is_metric_name, view.types.keys() - {view.key_label})):
            return replace(recipe, measured="none")  # a series has a point or so in each slot
        examples = self._store.reads.events(recent, "newest_arrival", _EXAMPLES, payloads=True)
        fields = {
            name for one in examples for name in in_payload(scanned_source(view, 0, volumes, one))
        }
        return replace(recipe, measured="all", from_payload=tuple(sorted(fields)))

    def _give_up(self, source: str, until: Micros) -> None:
        self._store.rollups.drop(source)
        self._waiting[source] = LEAST_STEP
        self._not_before[source] = until


def _size(rollup: Rollup) -> int:
    return sum(one.size for one in rollup.stretches)
