"""Working off the queue of runs. Each agent has its own limit, so none holds up another."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable

from wakeline.agent.admission import Admission
from wakeline.agent.findings import Publisher
from wakeline.agent.investigator import Investigator, explained
from wakeline.agent.journal import Journal, Stopped
from wakeline.agent.news import news_of
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Agent
from wakeline.incidents.grouper import ALERTS_CHANGED
from wakeline.model.clock import Clock
from wakeline.model.durations import HOUR, MINUTE, SECOND, Micros, parse_duration
from wakeline.model.errors import RemoteError, RemoteTimeout, Unavailable, WakelineError
from wakeline.model.retries import back_off
from wakeline.model.runs import Finding, Run, Status, run_id_of
from wakeline.runtime.peers import Peers
from wakeline.runtime.workers import Workers, cancel_and_wait
from wakeline.store.control.store import ControlStore

log = logging.getLogger(__name__)

TRIES = 12  # at a failing provider: about 25 minutes
_TRIES_FOR_A_QUESTION = 3  # someone is waiting
_FIRST_WAIT = 2 * SECOND
_LONGEST_WAIT = 5 * MINUTE
_QUEUED, _SAVED, _CANCEL = "run queued", "run saved", "cancel run"


class Runner:
    def __init__(
        self,
        control: ControlStore,
        catalog: Callable[[], Catalog],
        admission: Admission,
        publisher: Publisher,
        clock: Clock,
        peers: Peers,
        concurrency: int,
    ) -> None:
        self.workers = Workers("agent", clock, peers)
        self.failures: dict[str, str] = {}  # by agent
        self._control = control
        self._catalog = catalog
        self._admission = admission
        self._publisher = publisher
        self._clock = clock
        self._concurrency = concurrency
        self._nudge = asyncio.Event()
        self._progress = asyncio.Event()
        self._requeuing = asyncio.Lock()
        self._admitting = asyncio.Lock()
        self._working: dict[str, tuple[str, asyncio.Task[None]]] = {}  # with each run's agent
        self._peers = peers
        peers.answers[_CANCEL] = self._cancel
        peers.listeners |= {_QUEUED: lambda _: self._nudge.set(), _SAVED: self._announce}

    async def start(
        self, investigator: Investigator, on_reported: Callable[[Iterable[str]], None]
    ) -> None:
        """`on_reported` is given the subscriptions that now have work."""
        self._investigator = investigator
        self._on_reported = on_reported
        await self.workers.keep({"runs": (None, self._work_off)})

    async def enqueue(self, run: Run) -> bool:
        """False if the agent already has a run for this firing."""
        run.next_try_at = run.queued_at
        is_new = await asyncio.to_thread(self._control.runs.add, run)
        self._peers.tell(_QUEUED)
        return is_new

    async def try_again(self, run: Run) -> bool:
        """Start a failed or skipped run afresh. What it has spent still counts."""
        async with self._requeuing:
            stored = await asyncio.to_thread(self._control.runs.get, run.run_id)
            if stored is None or stored.status not in ("failed", "skipped"):
                return False
            journal, now = self._journal(run), self._clock.now()
            journal.note("note", f"started again by hand, after: {run.error}")
            run.status, run.next_try_at, run.started_at = "queued", now, run.started_at and now
            run.finished_at = run.reason = run.error = None
            run.rounds = run.failures = run.interruptions = 0
            agent = self._admission.agent_of(run)
            await journal.save(report_to=agent.report_recipient if agent else None)
        self._peers.tell(_QUEUED)
        return True

    async def cancel(self, run_id: str, by: str) -> bool:
        """False if it has already ended."""
        return bool(await self.workers.ask("runs", _CANCEL, run_id=run_id, by=by))

    async def _cancel(self, run_id: str, by: str) -> bool:
        async with self._admitting:
            if working := self._working.pop(run_id, None):
                await cancel_and_wait(working[1])
            run = await asyncio.to_thread(self._control.runs.get, run_id)
            if run is None or run.finished_at:
                return False
            await self._stop(self._journal(run), Stopped("cancelled", f"cancelled by {by}"))
        return True

    async def unserved(self, but_triggers: Collection[str] = ()) -> dict[str, str]:
        """For each agent that has lost a wake, or keeps one waiting, what became of it."""
        rows, agents = self._control.health_problems, self._catalog().all(Agent)
        if not agents:
            return {}
        runs = await asyncio.to_thread(rows.unserved_wakes, self._clock.now(), but_triggers)
        return {run.agent: f"{run.run_id} {run.setback}" for run in runs if run.agent in agents}

    async def note_unserved(self) -> None:
        self.failures = await self.unserved()

    def progress(self) -> asyncio.Event:
        """An event that is set when any run is next saved."""
        return self._progress

    async def _work_off(self) -> None:
        queue = self._control.run_queue
        try:
            while True:
                now = self._clock.now()
                async with self._admitting:
                    was_due = await self._take_next(now)
                if not was_due:
                    self.workers.recovered("runs")
                    await self._clock.wait(
                        self._nudge, await asyncio.to_thread(queue.next_due, now)
                    )
        finally:
            working, self._working = self._working, {}
            await cancel_and_wait(*(task for _, task in working.values()))

    async def _take_next(self, now: Micros) -> bool:
        """Whether a run was due."""
        working = self._working
        for run_id in [run_id for run_id, (_, task) in working.items() if task.done()]:
            working.pop(run_id)[1].result()  # raises if its outcome was not stored
        load = Counter(agent for agent, _ in working.values())
        full = [agent for agent, count in load.items() if count >= self._concurrency]
        run = await asyncio.to_thread(self._control.run_queue.due, now, list(working), full)
        if run and (agent := await self._admit(journal := self._journal(run))):
            task = asyncio.create_task(self._work(agent, journal))
            task.add_done_callback(lambda _: self._nudge.set())
            working[run.run_id] = run.agent, task
        return run is not None

    async def _admit(self, journal: Journal) -> Agent | None:
        """Admits one run at a time, so that two cannot both take the last of the daily cap."""
        run = journal.run
        if run.status == "running":
            run.interruptions += 1
            journal.note("note", "the server stopped in mid-run; going on from the last step")
        try:
            agent = await asyncio.to_thread(self._admission.admit, run)
        except Stopped as stop:
            await self._stop(journal, stop)
            return None
        run.status, run.started_at, run.error = "running", run.started_at or self._clock.now(), None
        await journal.save()
        return agent

    async def _work(self, agent: Agent, journal: Journal) -> None:
        run = journal.run
        try:
            if run.finding is None:
                run.finding = await self._in_time(agent, journal)
                await journal.save()  # from here on, a crash asks no model again
            if run.key and run.project:
                run.event_id = await self._publisher.publish(run, run.finding)
            await self._hand_off(agent, run.finding, journal)
        except asyncio.CancelledError:
            run.status = "queued"  # an orderly stop is no interruption to be counted
            with contextlib.suppress(Unavailable):
                await journal.save()
            raise
        except Stopped as stop:
            await self._stop(journal, stop)
        except RemoteError as error:
            await self._provider_failed(journal, error)
        except Unavailable as error:
            await self._wait(journal, str(error))
        except Exception as error:
            expected = isinstance(error, WakelineError)
            log.error("the run %s failed", run.run_id, exc_info=not expected)
            message = str(error) if expected else f"internal error: {type(error).__name__}"
            await self._stop(journal, Stopped("error", message))
        else:
            await self._end(journal, "ok")

    async def _in_time(self, agent: Agent, journal: Journal) -> Finding:
        ended = asyncio.Event()
        deadline = self._clock.now() + parse_duration(agent.spec.timeout)
        task = asyncio.create_task(self._investigator.investigate(agent, journal))
        task.add_done_callback(lambda _: ended.set())
        try:
            while not task.done() and self._clock.now() < deadline:
                await self._clock.wait(ended, deadline)
            if task.done():
                return task.result()
        finally:
            await cancel_and_wait(task)
        raise Stopped("timeout", f"the run took longer than its timeout of {agent.spec.timeout}")

    async def _hand_off(self, agent: Agent, finding: Finding, journal: Journal) -> None:
        run = journal.run
        for handoff in agent.handoffs(run.project):
            if handoff.verdict != finding.verdict or not run.dispatch_id:
                continue
            heir = Run(
                run_id=run_id_of(run.dispatch_id, handoff.agent),
                project=run.project,
                agent=handoff.agent,
                woken_by="handoff",
                key=run.key,
                labels=run.labels,
                trigger=run.trigger,
                dispatch_id=run.dispatch_id,
                parent_run_id=run.run_id,
                queued_at=self._clock.now(),
            )
            if await self.enqueue(heir):
                journal.note("note", f"handed off to {heir.agent}, as {heir.run_id}")
            else:
                journal.note("note", f"{heir.agent} already has a run for this firing")

    async def _provider_failed(self, journal: Journal, error: RemoteError) -> None:
        run = journal.run
        message = f"the provider {run.provider}: {explained(error)}"
        if isinstance(error, RemoteTimeout):
            message += " (a slow model needs an agent with a longer `timeout`)"
        if error.transient and run.failures + 1 < (
            _TRIES_FOR_A_QUESTION if run.question else TRIES
        ):
            await self._wait(journal, message, min(error.retry_after or 0, HOUR))
        else:
            await self._stop(journal, Stopped("provider", message))

    async def _wait(self, journal: Journal, reason: str, at_least: Micros = 0) -> None:
        run = journal.run
        run.failures += 1
        wait = max(back_off(run.failures, _FIRST_WAIT, _LONGEST_WAIT), at_least)
        run.status, run.error, run.next_try_at = "queued", reason, self._clock.now() + wait
        journal.note("note", f"{reason}; trying again in {wait / SECOND:.0f}s")
        await journal.save()

    async def _stop(self, journal: Journal, stop: Stopped) -> None:
        run = journal.run
        run.reason, run.error = stop.reason, stop.message
        was_tried = run.rounds or stop.reason in ("provider", "timeout", "interrupted", "error")
        was_tried = was_tried or (stop.reason == "cancelled" and run.started_at is not None)
        if not was_tried and not run.input_tokens:
            run.started_at = None  # so it uses up nothing of the daily cap
        await self._end(journal, "failed" if was_tried else "skipped")

    async def _end(self, journal: Journal, status: Status) -> None:
        run = journal.run
        run.status, run.finished_at, run.next_try_at = status, self._clock.now(), None
        agent = self._admission.agent_of(run)
        recipient = agent.report_recipient if agent and run.dispatch_id else None
        news = await asyncio.to_thread(news_of, run, self._catalog(), self._control)
        await journal.save(report_to=recipient, news=news)
        told = [recipient, *(one for _, recipients in news for one in recipients)]
        self._on_reported(one.subscription for one in told if one)
        if run.dispatch_id:
            self._peers.tell(ALERTS_CHANGED, run.project)  # its incident may escalate now

    def _journal(self, run: Run) -> Journal:
        return Journal(run, self._control.run_queue, self._clock, lambda: self._peers.tell(_SAVED))

    def _announce(self, _: str) -> None:
        self._progress.set()
        self._progress = asyncio.Event()
