"""A trigger that follows events: when it takes a step, and what it asks of the prefilter."""

import asyncio
import math
import time
from collections.abc import Collection
from typing import TypeVar

from wakeline.catalog.entries import Trigger
from wakeline.runtime.workers import to_the_end
from wakeline.store.control.triggers import Progress
from wakeline.store.events.margins import Claim, Held
from wakeline.triggers.job import TriggerDependencies, TriggerJob
from wakeline.triggers.pace import Pace
from wakeline.triggers.prefilter import Backlog, Mark, Question, Weighing
from wakeline.triggers.stepper import Change, Stepper
from wakeline.triggers.tracker import Tracker

T = TypeVar("T")

# Entities that are always past the threshold are what a normal is for, and each look reads theirs.
_PATIENCE_WITH_A_NORMAL = 8


class Watch(TriggerJob):
    def __init__(self, trigger: Trigger, shared: TriggerDependencies) -> None:
        super().__init__(trigger, shared)
        self._turn = asyncio.Lock()
        self._stepper = Stepper(trigger, shared)
        self._backlog_stored = asyncio.Event()
        self._steps_that_raised = 0
        group_by = self._stepper.condition.rule.group_by
        self._kin = (trigger.spec.project, *trigger.spec.sources), group_by

    @property
    def progress(self) -> Progress:
        return self._stepper.progress

    @property
    def is_behind(self) -> bool:
        if self.trigger.spec.paused:
            return False
        stepper = self._stepper
        if stepper.tracker is None or self._turn.locked() or stepper.has_unfiltered_events:
            return True
        due = stepper.next_decision()
        return due is not None and due <= self._shared.writer.now()

    async def run(self) -> None:
        shared, stepper = self._shared, self._stepper
        pace = Pace(_PATIENCE_WITH_A_NORMAL if stepper.condition.rule.times_normal else 1)
        async with self._turn:
            stepper.reset()
            idle = await shared.restorer.if_idle(self.trigger.name)
            if idle and idle.progress.era >= self.trigger.era:
                stepper.restore(idle)
            else:
                await self._begin_generation()
        try:
            while not self.trigger.spec.paused:
                began, raised = time.monotonic(), self._steps_that_raised
                if not stepper.is_idle:
                    await self.act(stepper.tick, after_backlog=False)
                shared.on_evaluated(self.trigger.name)
                # In an outage one alert follows another, and the next must not wait for a rest.
                if raised == self._steps_that_raised:
                    await asyncio.sleep(pace.rest_after(began, time.monotonic()))
                decision = stepper.next_decision()
                is_due = decision is not None and decision <= shared.writer.horizon()
                if stepper.has_unfiltered_events or (is_due and stepper.has_backlog):
                    self.notice()
                    decision = None if is_due else decision  # the prefilter's answer will nudge it
                times = filter(None, (decision, stepper.save_at))
                await shared.writer.wait(self.nudge, min(times, default=None))
        except asyncio.CancelledError:
            has_moved = stepper.save_at or self.progress.position < shared.writer.head
            if has_moved and self.trigger.name in shared.catalog().all(Trigger):
                await self.act(stepper.hand_over, after_backlog=not shared.is_current(self.trigger))
            raise
        finally:
            stepper.prefilter_state = None

    def notice(self) -> None:
        if state := self._stepper.prefilter_state:
            # Those that are likeliest to fire next do not wait for the look of all the others.
            self._shared.prefilter.queue(
                (self._kin, bool(state.headroom.heavy), state.asks_for_past), self
            )
        else:
            self.nudge.set()

    def notice_silences(self) -> None:
        """One has been added or ended, which the incidents of its alerts must hear of at once."""
        tracker = self._stepper.tracker
        if tracker is None or tracker.entities:  # it has none while it takes a step
            self.nudge.set()

    def question(self) -> Question | None:
        state = self._stepper.prefilter_state
        if state and not state.confirmed and self._stepper.catalog is self._shared.catalog():
            return Question(
                self._stepper.condition.rule,
                state.prefiltered,
                state.headroom.heavy,
                state.dormancy.entities,
                state.asks_for_past,
            )
        self.nudge.set()  # the events for which it was queued are now for it to look at
        return None

    def answer(self, question: Question, upto: Mark, found: Weighing | None) -> Backlog | None:
        stepper = self._stepper
        state, had_backlog = stepper.prefilter_state, stepper.has_backlog
        if self._turn.locked() or not state or question != self.question():
            self.nudge.set()  # it is at work, or has been since, and will ask again
            return None
        if found and state.needs_past(found[1]):
            self.notice()
            return None
        if not (found and state.absorbs(*found, stepper.condition.rule.lateness)):
            stepper.prefilter_state = None
            self.nudge.set()
            return None
        state.prefiltered, state.horizon = upto.position, max(upto.horizon, state.horizon)
        if state.due is not None:
            if not had_backlog:
                self.nudge.set()  # so that it waits for that time
            claim = Claim(question.rule, self.progress.position, upto.position, question.dormant)
            return Backlog(claim, state.due - state.dormancy.wait // 2, state.due)
        if (
            stepper.pass_over(upto.position)
            or (stepper.next_decision() or math.inf) <= state.horizon
        ):
            self.nudge.set()
        return None

    def confirm(self, claim: Claim, held: list[Held] | None) -> None:
        state = self._stepper.prefilter_state
        is_same = state and (claim.after, claim.upto) == (self.progress.position, state.prefiltered)
        if state and is_same and not self._turn.locked():
            state.confirmed = None if held is None else (held,)
            self._stepper.prefilter_state = None if held is None else state
            self._stepper.save_at = self._shared.clock.now()  # a reader may be waiting for it
        self.nudge.set()

    async def catch_up(self) -> None:
        """Returns once the events that it has put off so far are evaluated and stored."""
        if (state := self._stepper.prefilter_state) and state.due is not None:
            state.due = min(state.due, state.horizon)
            self._backlog_stored.clear()
            self.notice()
            await self._backlog_stored.wait()

    async def act(self, change: Change[T], *, after_backlog: bool = True) -> T:
        """Let `change` work on the tracker, in a thread, and store the outcome.

        It is also given the newest position and the time up to which all events are in.
        """
        return await to_the_end(self._act(change, after_backlog))

    async def clear_cooldowns(self, keys: Collection[str]) -> None:
        def clear(tracker: Tracker, *_: int) -> None:
            self._shared.control.triggers.clear_cooldowns(self.trigger.name, list(keys))
            for key in keys:
                tracker.cooling.pop(key, None)

        await self.act(clear)

    async def _act(self, change: Change[T], after_backlog: bool) -> T:
        shared = self._shared
        async with self._turn:
            result, step = await self._in_thread(self._stepper.prepare(change, after_backlog))
        if step:
            self._steps_that_raised += any(one.what == "raised" for _, one in step.alerts)
            shared.on_stored(step)
        if not self._stepper.has_backlog:
            self._backlog_stored.set()
        return result
