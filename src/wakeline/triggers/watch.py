"""A trigger that follows events: it feeds its tracker, and stores what that decides."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import TypeVar

from msgspec.structs import replace

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Trigger
from wakeline.model.durations import MINUTE, SECOND, Micros
from wakeline.model.errors import QueryTooCostly, Unavailable
from wakeline.model.events import Position
from wakeline.model.workers import to_the_end
from wakeline.store.control.firings import Message
from wakeline.store.control.triggers import Step
from wakeline.store.events.pressure import Pressure
from wakeline.store.events.rules import Slice
from wakeline.store.events.windows import MOST_HEAVY, Slack
from wakeline.triggers import messages
from wakeline.triggers.judge import Judge
from wakeline.triggers.machinery import Duty, Machinery
from wakeline.triggers.pace import Pace
from wakeline.triggers.screen import Question
from wakeline.triggers.tracker import Changes, Tracker

T = TypeVar("T")

_EVENTS_A_TICK = 200_000
_STEPS_A_SKIP = 500
# Judging the same events again after a crash gives the same result, so a quiet step can wait.
_SAVE_EVERY = 5 * SECOND
_LONGEST_GRACE = 5 * MINUTE


class Watch(Duty):
    def __init__(self, trigger: Trigger, shared: Machinery) -> None:
        super().__init__(trigger, shared)
        self._turn = asyncio.Lock()
        self._tracker: Tracker | None = None  # None while it has to be read from the store
        self._catalog = shared.catalog()
        self._judge = Judge(trigger.spec, self._catalog, shared.events, shared.services)
        self._step = _EVENTS_A_TICK
        self._steps_a_skip = _STEPS_A_SKIP
        self._save_at: Micros | None = None
        self._grace_until: Micros = 0
        self._slack: Slack | None = None  # while it has some, it leaves new events to the screen
        self._added: Counter[float] = Counter()  # weights, since the slack was measured
        self._kin = (trigger.spec.project, *trigger.spec.sources), self._judge.rule.group_by

    @property
    def is_behind(self) -> bool:
        if self.trigger.spec.paused:
            return False
        if self._tracker is None or self._turn.locked() or self._has_new_events:
            return True
        due = self._next_decision()
        return due is not None and due <= self._shared.writer.now()

    async def run(self) -> None:
        shared, pace = self._shared, Pace()
        async with self._turn:
            self._tracker = self._save_at = None  # another node may have judged since the last run
            await self._begin_era()
        try:
            while not self.trigger.spec.paused:
                began = time.monotonic()
                await self.act(self._tick)
                shared.on_judged(self.trigger.name)
                await asyncio.sleep(pace.rest_after(began, time.monotonic()))
                if self._has_new_events:
                    self.notice()
                times = filter(None, (self._next_decision(), self._save_at))
                await shared.writer.wait(self.nudge, min(times, default=None))
        except asyncio.CancelledError:
            has_moved = self._save_at or self.progress.position < shared.writer.head
            if has_moved and self.trigger.name in shared.catalog().all(Trigger):
                await self.act(self._hand_over)
            raise
        finally:
            self._slack = None

    def notice(self) -> None:
        if self._slack:
            # Those that are likeliest to fire next do not wait for the look of all the others.
            self._shared.screen.queue((self._kin, bool(self._slack.heavy)), self)
        else:
            self.nudge.set()

    def question(self) -> Question | None:
        if self._slack and self._catalog is self._shared.catalog():
            return Question(self._judge.rule, self.progress.position, self._slack.heavy)
        self.nudge.set()  # the events for which it was queued are now for it to look at
        return None

    def answer(self, question: Question, upto: Position, pressure: Pressure | None) -> None:
        if self._turn.locked() or question != self.question():
            self.nudge.set()  # it is at work, or has been since, and will ask again
            return
        self._slack = self._slack_left(pressure)
        if self._slack:
            self.progress = replace(self.progress, position=upto)
        if not self._slack or self._save_at is None:
            self._save_at = self._save_at or self._shared.clock.now() + _SAVE_EVERY
            self.nudge.set()

    async def act(self, change: Callable[[Tracker, Position, Micros], T]) -> T:
        """Let `change` work on the tracker, in a thread, and store the outcome.

        It is also given the newest position and the time up to which all events are in.
        """
        return await to_the_end(self._act(change))

    async def clear_cooldowns(self, keys: Collection[str]) -> None:
        def clear(tracker: Tracker, *_: int) -> None:
            self._shared.control.triggers.clear_cooldowns(self.trigger.name, list(keys))
            for key in keys:
                tracker.cooling.pop(key, None)

        await self.act(clear)

    async def _act(self, change: Callable[[Tracker, Position, Micros], T]) -> T:
        shared = self._shared
        async with self._turn:
            catalog, head, horizon = shared.catalog(), shared.writer.head, shared.writer.horizon()

            def work() -> tuple[T, Step | None]:
                tracker, self._tracker = self._tracker or self._load(), None
                self._follow(catalog, tracker)
                before = self.progress
                result = change(tracker, head, horizon)
                step = self._store(tracker, catalog, self.progress != before)
                self._tracker = tracker  # only now, as a failure leaves it ahead of the store
                return result, step

            result, step = await self._in_thread(work)
        if step:
            shared.on_stored(step)
        return result

    def _slack_left(self, pressure: Pressure | None) -> Slack | None:
        slack = self._slack
        if not slack or not pressure:
            return None
        if not pressure.counts:
            return slack
        if pressure.touched & slack.heavy:
            return None
        is_timely = pressure.oldest >= slack.since and pressure.delay <= self._judge.rule.lateness
        self._added.update(pressure.weights)
        heaviest = max((self._added[lot] for lot in pressure.weights), default=0)
        return slack if is_timely and heaviest < slack.room else None

    def _load(self) -> Tracker:
        control, name, policy = self._shared.control, self.trigger.name, self._judge.policy
        now = self._shared.clock.now()
        saved = control.triggers.progress(name)
        self.progress = replace(
            saved,
            position=max(saved.position, self.trigger.after),
            clock=max(saved.clock, self.trigger.began_at),
        )
        self._save_at = self._slack = None
        if policy.is_absence and now - self.progress.clock > self._beat + 2 * _SAVE_EVERY:
            # Nothing could report while the server was down; give entities time to be back.
            self._grace_until = now + min(self._judge.rule.window, _LONGEST_GRACE)
        tracker = self._judge.new_tracker(now)
        tracker.restore(*control.episodes.in_progress(name), control.triggers.cooling(name))
        return tracker

    def _follow(self, catalog: Catalog, tracker: Tracker) -> None:
        """The trigger's sources and silences can change while it stays the same."""
        if catalog is not self._catalog and self._is_current:
            self._catalog, self._slack = catalog, None
            self._judge = Judge(
                self.trigger.spec, catalog, self._shared.events, self._shared.services
            )
            tracker.policy, tracker.hush = self._judge.policy, self._judge.hush
            tracker.kinship = self._judge.kinship

    def _tick(self, tracker: Tracker, head: Position, horizon: Micros) -> None:
        self._judge.upto = head
        if not self._is_current:
            return
        if self._judge.policy.is_absence:
            self._look_for_absence(tracker, head, horizon)
        elif not self._has_new_events or head <= self.progress.position:
            tracker.advance(horizon)
        elif not self._slack or (tracker.agenda.next_time or horizon + 1) <= horizon:
            self._look(tracker, head, horizon)

    def _hand_over(self, _: Tracker, head: Position, __: Micros) -> None:
        """An edited trigger must not judge again what this version has, nor a new source's past."""
        if not self._has_new_events:
            self.progress = replace(self.progress, position=max(head, self.progress.position))
        self._save_at = self._shared.clock.now()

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
        slack, self._slack = self._slack, None
        try:
            after = self._skip_other_sources(head)
            upto = min(head, after + self._step)
            [sightings], late, measured = self._judge.look(Slice(after, upto), [tracker])
        except QueryTooCostly:
            self._step = max(1, min(self._step, head - self.progress.position) // 4)
            self._steps_a_skip = _STEPS_A_SKIP
            raise
        tracker.see(sightings)
        self._step = min(2 * self._step, _EVENTS_A_TICK)
        late += self.progress.late_events
        self.progress = replace(self.progress, position=upto, late_events=late)
        if upto == head:
            tracker.advance(horizon)
            if measured is None or measured.room > 0:
                self._slack = self._with_holding(measured or slack or Slack(), tracker)
        if measured:
            self._added.clear()

    def _with_holding(self, slack: Slack, tracker: Tracker) -> Slack | None:
        """Any event of such an entity may end its condition. So may a sender's, of any entity."""
        holding = tracker.holding()
        if len(holding) > MOST_HEAVY or (holding and self._judge.rule.senders):
            return None
        return slack._replace(heavy=slack.heavy.union(holding))

    def _look_for_absence(self, tracker: Tracker, head: Position, horizon: Micros) -> None:
        since, until = self.progress.clock, horizon - 1
        if until < max(since + 1, self._grace_until):
            return
        sightings = self._judge.judge_absence(tracker, since, until, head, self.trigger.began_at)
        if since < self._grace_until:
            latest = {one.group: one for one in sightings}.values()
            sightings = [replace(one, at=until) for one in latest]
        tracker.see(sightings)
        tracker.advance(until)
        self.progress = replace(self.progress, position=head, clock=until)

    def _store(self, tracker: Tracker, catalog: Catalog, has_moved: bool) -> Step | None:
        changes, now = tracker.changes, self._shared.clock.now()
        if self._save_at is None and (has_moved or changes.entities or changes.episodes):
            self._save_at = now + _SAVE_EVERY
        if not changes.is_news and (self._save_at is None or now < self._save_at):
            return None
        if self.trigger.name not in self._shared.catalog().all(Trigger):
            raise Unavailable("the trigger has been removed")
        turned_away = self.progress.turned_away + tracker.turned_away
        self.progress = replace(self.progress, turned_away=turned_away)
        values, alerts = self._judge.read(changes.wakes, changes.alerts)
        step = Step(
            self.progress,
            self._messages(changes, values, catalog),
            changes.cooling,
            changes.episodes.values(),
            changes.entities.values(),
            changes.no_longer_waiting,
            [(self.trigger.spec.project, one) for one in alerts],
        )
        self._shared.control.triggers.commit(step)
        tracker.changes, tracker.turned_away, self._save_at = Changes(), 0, None
        return step

    def _messages(
        self, changes: Changes, observed: list[list[float | None]], catalog: Catalog
    ) -> list[Message]:
        spec, upto = self.trigger.spec, self._judge.upto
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
        totals = self._shared.writer.totals
        return not self._judge.policy.is_absence and any(
            source in totals and totals[source].last_position > self.progress.position
            for source in self.trigger.spec.sources
        )

    @property
    def _beat(self) -> Micros:
        """How often to look for an absence."""
        return min(max(self._judge.rule.window // 20, SECOND), 15 * SECOND)

    def _next_decision(self) -> Micros | None:
        if self._judge.policy.is_absence:
            return max(self.progress.clock + self._beat, self._grace_until) + 1
        return self._tracker.agenda.next_time if self._tracker else None
