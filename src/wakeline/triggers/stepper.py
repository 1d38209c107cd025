"""A watch's blocking work: feeding its tracker from the store, and storing what that decides."""

import random
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Source, Trigger
from wakeline.model.clock import STEP
from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.errors import QueryTooCostly, Unavailable
from wakeline.model.events import Position
from wakeline.store.control.firings import Message
from wakeline.store.control.triggers import IdleTrigger, Progress, TriggerStep
from wakeline.store.events.margins import Claim
from wakeline.store.events.measures import weighing
from wakeline.store.events.rules import Slice
from wakeline.store.events.windows import Headroom
from wakeline.triggers import messages
from wakeline.triggers.changes import Changes
from wakeline.triggers.condition import ConditionEvaluator
from wakeline.triggers.dormancy import dormancy_of, prolong
from wakeline.triggers.fast_path import FastPath
from wakeline.triggers.job import TriggerDependencies
from wakeline.triggers.pauses import absences_despite_pauses
from wakeline.triggers.prefilter_state import PrefilterState
from wakeline.triggers.tracker import Tracker

T = TypeVar("T")

_EVENTS_A_TICK = 200_000
_STEPS_A_SKIP = 500
# Evaluating the same events again after a crash gives the same result, so a quiet step can wait.
_SAVE_EVERY = 5 * SECOND
# Spread out, as a thousand quiet triggers would otherwise keep the control store busy.
_SAVE_QUIET_AFTER = (30 * SECOND, MINUTE)
_LONGEST_GRACE = 5 * MINUTE


Change = Callable[[Tracker, Position, Micros], T]


class Stepper:
    """Its watch lets one thread at a time work on it."""

    def __init__(self, trigger: Trigger, shared: TriggerDependencies) -> None:
        self.trigger = trigger
        self.progress = Progress(trigger.name, trigger.after, era=trigger.era)
        self._shared = shared
        self.tracker: Tracker | None = None  # None while it has to be read from the store
        self.catalog = shared.catalog()
        self.condition = ConditionEvaluator(
            trigger.spec, self.catalog, shared.events, shared.services
        )
        self._stored_position: Position = 0
        self._save_quiet_after = random.randint(*_SAVE_QUIET_AFTER)
        self._step = _EVENTS_A_TICK
        self._steps_a_skip = _STEPS_A_SKIP
        self.save_at: Micros | None = None
        self._grace_until: Micros = 0
        self._clock_offset = shared.clock.offset()
        self.prefilter_state: PrefilterState | None = (
            None  # with some, it leaves new events to the prefilter
        )

    def reset(self) -> None:
        """Another node may have evaluated the trigger since this one last did."""
        self.tracker = self.save_at = None
        self._grace_until = 0

    def restore(self, idle: IdleTrigger) -> None:
        """In place of the first step's own reads. It does not block."""
        self.tracker = self._resume(idle.progress, self._shared.clock.now())
        self.tracker.restore((), (), idle.cooling)
        self._expect_quiet(self.tracker, self._shared.writer.head)

    @property
    def is_idle(self) -> bool:
        """Whether a step would do nothing, as no entity holds and new events are prefiltered."""
        tracker, shared = self.tracker, self._shared
        if not (tracker and self.prefilter_state) or tracker.entities or self.has_backlog:
            return False
        is_due = self.save_at is not None and self.save_at <= shared.writer.now()
        return not is_due and self.next_decision() is None and self.catalog is shared.catalog()

    def pass_over(self, upto: Position) -> bool:
        """Move past events that change nothing. Returns whether that is to be stored sooner now."""
        self.progress = replace(self.progress, position=upto)
        is_far = upto - self._stored_position > _EVENTS_A_TICK // 4
        wait = _SAVE_EVERY if is_far else self._save_quiet_after
        before, at = self.save_at, self._shared.clock.now() + wait
        self.save_at = min(at, before or at)
        return self.save_at != before

    def prepare(
        self, change: Change[T], after_backlog: bool
    ) -> Callable[[], tuple[T, TriggerStep | None]]:
        """A step as of now, to be run in a thread."""
        shared = self._shared
        catalog, head, horizon = shared.catalog(), shared.writer.head, shared.writer.horizon()
        now = shared.clock.now()  # the wait for a thread is no downtime

        def work() -> tuple[T, TriggerStep | None]:
            tracker, self.tracker = self.tracker or self._load(head, now), None
            before = self.progress
            if after_backlog:
                self._evaluate_backlog(tracker)
            self._follow(catalog, tracker, now)
            result = change(tracker, head, horizon)
            step = self._store(tracker, catalog, self.progress != before)
            if (state := self.prefilter_state) and state.due is None:
                state.let_sleep(dormancy_of(tracker, self.condition.rule.window, state.horizon))
            self.tracker = tracker  # only now, as a failure leaves it ahead of the store
            return result, step

        return work

    def _load(self, head: Position, now: Micros) -> Tracker:
        control, name = self._shared.control, self.trigger.name
        tracker = self._resume(control.triggers.progress(name), now)
        tracker.restore(*control.episodes.in_progress(name), control.triggers.cooling(name))
        self._expect_quiet(tracker, head)
        return tracker

    def _resume(self, saved: Progress, now: Micros) -> Tracker:
        policy = self.condition.policy
        self.progress = replace(
            saved,
            position=max(saved.position, self.trigger.after),
            clock=max(saved.clock, self.trigger.began_at),
        )
        self.save_at = self.prefilter_state = None
        if policy.is_absence and now - self.progress.clock > self._beat + 2 * _SAVE_EVERY:
            # Nothing could report while the server was down; give entities time to be back.
            self._grace_until = now + min(self.condition.rule.window, _LONGEST_GRACE)
        self._stored_position = self.progress.position
        return self.condition.new_tracker(now)

    def _expect_quiet(self, tracker: Tracker, head: Position) -> None:
        rule, is_near = self.condition.rule, head - self.progress.position <= _EVENTS_A_TICK
        if is_near and not (self.condition.policy.is_absence or tracker.entities):
            headroom = Headroom(weight=weighing(rule, [rule.predicate.threshold])[1])
            self.prefilter_state = PrefilterState(
                headroom, self.progress.position, 0, knows_past=False
            )

    def _follow(self, catalog: Catalog, tracker: Tracker, now: Micros) -> None:
        """The trigger's sources and silences can change while it stays the same."""
        if catalog is self.catalog or not self._shared.is_current(self.trigger):
            return
        old, shared = self.condition, self._shared
        new = ConditionEvaluator(self.trigger.spec, catalog, shared.events, shared.services)
        if (new.rule, new.policy, new.matcher.silences) != (
            old.rule,
            old.policy,
            old.matcher.silences,
        ):
            self._evaluate_backlog(tracker)  # as things were when those events came
        if new.rule != old.rule:
            self.prefilter_state = None
        if new.matcher.silences != old.matcher.silences and tracker.entities:
            tracker.agenda.add(now, "silences", "")  # a reminder may be due before the next review
        self.catalog, self.condition, new.upto = catalog, new, old.upto
        tracker.policy, tracker.matcher, tracker.kinship = new.policy, new.matcher, new.kinship

    def tick(self, tracker: Tracker, head: Position, horizon: Micros) -> None:
        self.condition.upto, state = head, self.prefilter_state
        if not self._shared.is_current(self.trigger):
            return
        if self.condition.policy.is_absence:
            self._look_for_absence(tracker, head, horizon)
        elif state and state.due is not None:
            if state.confirmed:
                self._evaluate_backlog(tracker)
        elif not self._has_new_events or head <= self.progress.position:
            tracker.advance(horizon)
            if state:
                state.horizon = horizon
        elif state:
            tracker.advance(state.horizon)
        else:
            self._look(tracker, head, horizon)

    def _evaluate_backlog(self, tracker: Tracker) -> None:
        state, after = self.prefilter_state, self.progress.position
        if not state or state.due is None:
            return
        claim = Claim(self.condition.rule, after, state.prefiltered, state.dormancy.entities)
        self.condition.upto = max(self.condition.upto, state.prefiltered)
        [held] = state.confirmed or self._shared.events.margins.confirm([claim])
        state.due = state.confirmed = None
        self.save_at = self._shared.clock.now()
        if held is None:
            self.prefilter_state = None
            while self.progress.position < state.prefiltered:
                self._look(tracker, state.prefiltered, state.horizon)
        else:
            prolong(tracker, held)
            tracker.advance(state.horizon)
            self.progress = replace(self.progress, position=state.prefiltered)

    def hand_over(self, _: Tracker, head: Position, __: Micros) -> None:
        """An edited trigger must not repeat this version's work, nor read a new source's past."""
        if not self._has_new_events:
            self.progress = replace(self.progress, position=max(head, self.progress.position))
        self.save_at = self._shared.clock.now()

    def _skip_other_sources(self, head: Position) -> Position:
        """Or a rare alert would wait while each stretch of the logs before it is looked at."""
        after = self.progress.position
        if head - after <= self._step:
            return after
        upto = min(head, after + self._steps_a_skip * self._step)
        first = self._shared.events.log.first_position(self.trigger.spec.sources, after, upto)
        # A restore leaves a gap of billions of positions.
        self._steps_a_skip = _STEPS_A_SKIP if first or upto == head else 2 * self._steps_a_skip
        return first - 1 if first else upto

    def _look(self, tracker: Tracker, head: Position, horizon: Micros) -> None:
        try:
            after = self._skip_other_sources(head)
            upto = min(head, after + self._step)
            [observations], late, headroom = self.condition.evaluate(Slice(after, upto), [tracker])
        except QueryTooCostly:
            self._step = max(1, min(self._step, head - self.progress.position) // 4)
            self._steps_a_skip = _STEPS_A_SKIP
            raise
        FastPath(observations, tracker.policy.lasts).feed(tracker, observations)
        self._step = min(2 * self._step, _EVENTS_A_TICK)
        late += self.progress.late_events
        self.progress = replace(self.progress, position=upto, late_events=late)
        if upto == head:
            tracker.advance(horizon)
            if headroom is None or headroom.weight > 0:
                self._leave_to_prefilter(headroom or Headroom(), tracker, horizon)

    def _leave_to_prefilter(self, headroom: Headroom, tracker: Tracker, horizon: Micros) -> None:
        """Any event of an entity that holds may end its condition. So may a sender's, of any."""
        holding = tracker.holding()
        if not (holding and self.condition.rule.senders):
            headroom = headroom._replace(heavy=headroom.heavy.union(holding))
            self.prefilter_state = PrefilterState(headroom, self.progress.position, horizon)

    def _look_for_absence(self, tracker: Tracker, head: Position, horizon: Micros) -> None:
        since, until = self.progress.clock, horizon - 1
        offset, before = self._shared.clock.offset(), self._clock_offset
        self._clock_offset = offset
        if offset - before > STEP:  # nothing could report in the time that the clock skipped
            self._grace_until = horizon + min(self.condition.rule.window, _LONGEST_GRACE)
        if until < max(since + 1, self._grace_until):
            return
        began = self.trigger.began_at
        observations = absences_despite_pauses(
            lambda after, only: self.condition.evaluate_absence(
                tracker, max(after, began), until, head, began, only
            ),
            [self.catalog.get(Source, name) for name in self.trigger.spec.sources],
            (since, until),
            min(self.condition.rule.window, _LONGEST_GRACE),
            tracker.holding(),
        )
        if since < self._grace_until:
            latest = {one.group: one for one in observations}.values()
            observations = [replace(one, at=until) for one in latest]
        tracker.see(observations)
        tracker.advance(until)
        self.progress = replace(self.progress, position=head, clock=until)

    def _store(self, tracker: Tracker, catalog: Catalog, has_moved: bool) -> TriggerStep | None:
        changes, now = tracker.changes, self._shared.clock.now()
        if has_moved or changes.entities or changes.episodes:
            self.save_at = min(self.save_at or now + _SAVE_EVERY, now + _SAVE_EVERY)
        if not changes.is_news and (self.save_at is None or now < self.save_at):
            return None
        if self.trigger.name not in self._shared.catalog().all(Trigger):
            raise Unavailable("the trigger has been removed")
        turned_away = self.progress.turned_away + tracker.turned_away
        self.progress = replace(self.progress, turned_away=turned_away)
        values, alerts = self.condition.read(changes.wakes, changes.alerts)
        step = TriggerStep(
            self.progress,
            self._messages(changes, values, catalog),
            changes.cooling,
            changes.episodes.values(),
            changes.entities.values(),
            changes.no_longer_waiting,
            [(self.trigger.spec.project, one) for one in alerts],
        )
        self._shared.control.triggers.commit(step)
        self._stored_position = step.progress.position
        tracker.changes, tracker.turned_away, self.save_at = Changes(), 0, None
        return step

    def _messages(
        self, changes: Changes, observed: list[list[float | None]], catalog: Catalog
    ) -> list[Message]:
        spec, upto = self.trigger.spec, self.condition.upto
        subscribers = catalog.subscribers(self.trigger)
        everyone = [one.recipient for one in subscribers]
        outgoing: list[Message] = [
            (messages.woken(spec, wake, values, upto), everyone)
            for wake, values in zip(changes.wakes, observed, strict=True)
        ]
        outgoing += messages.resolved(spec, changes.resolved, upto, subscribers)
        return sorted(outgoing, key=lambda message: message[0].fired_at)

    @property
    def _has_new_events(self) -> bool:
        return self._has_events_after(self.progress.position)

    @property
    def has_unfiltered_events(self) -> bool:
        state = self.prefilter_state
        return self._has_events_after(state.prefiltered if state else self.progress.position)

    @property
    def has_backlog(self) -> bool:
        return self.prefilter_state is not None and self.prefilter_state.due is not None

    def _has_events_after(self, position: Position) -> bool:
        totals = self._shared.writer.totals
        return not self.condition.policy.is_absence and any(
            source in totals and totals[source].last_position > position
            for source in self.trigger.spec.sources
        )

    @property
    def _beat(self) -> Micros:
        """How often to look for an absence."""
        return min(max(self.condition.rule.window // 20, SECOND), 15 * SECOND)

    def next_decision(self) -> Micros | None:
        if self.condition.policy.is_absence:
            return max(self.progress.clock + self._beat, self._grace_until) + 1
        if self.prefilter_state and self.prefilter_state.due is not None:
            return self.prefilter_state.due
        return self.tracker.agenda.next_time if self.tracker else None
