"""One project's incidents at work: it takes the changes of alerts, decides, and stores that."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Literal, TypeVar

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Trigger
from wakeline.incidents.agent_work import agent_work
from wakeline.incidents.analysis import Analyst, GroupingAnalysis
from wakeline.incidents.board import Board, Outcome
from wakeline.incidents.grouping import group
from wakeline.incidents.wakes import Waker
from wakeline.ingest.writer import Writer
from wakeline.model.clock import Clock
from wakeline.model.durations import SECOND, Micros
from wakeline.model.incidents import AlertChange
from wakeline.model.selection import Selection
from wakeline.runtime.threads import SharedThreads
from wakeline.runtime.workers import to_the_end
from wakeline.services.atlas import Atlas
from wakeline.services.tracing import span_sources
from wakeline.store.control.firings import DispatchSeries
from wakeline.store.control.incidents import Decision
from wakeline.store.control.store import ControlStore

log = logging.getLogger(__name__)

T = TypeVar("T")
Action = Literal["acknowledge", "unacknowledge", "resolve"]
# Has the triggers do something to these episodes, each given with its trigger, in a user's name.
Instruct = Callable[[Mapping[str, str], Action, str], Awaitable[None]]

REVIEW_EVERY = 15 * SECOND
REVIEW_HELD_EVERY = SECOND
_CHANGES_AT_ONCE = 2000
_REOPENING_SECONDS = 2
_WAIT_FOR_CATALOG = 10 * SECOND


@dataclass(frozen=True)
class GroupingDependencies:
    clock: Clock
    writer: Writer
    control: ControlStore
    analyst: Analyst
    services: Atlas
    threads: SharedThreads
    catalog: Callable[[], Catalog]
    instruct: Instruct
    # Is given the project, and the wakes to compose; None if nothing was stored.
    on_decided: Callable[[str, set[DispatchSeries] | None], None]


class ProjectIncidents:
    def __init__(self, project: str, shared: GroupingDependencies) -> None:
        self.project = project
        self.nudge = asyncio.Event()
        self._shared = shared
        self._turn = asyncio.Lock()
        self._board: Board | None = None  # None while it has to be read from the store
        self._reviewed_at: Micros = 0
        self._next_look: Micros | None = None
        self._deferred_until: Micros | None = None
        self._is_in_doubt = False  # a commit that failed may have been stored all the same
        self._reopening: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        async with self._turn:
            self._board = None  # another node may have grouped since the last run
            self._reviewed_at = min(self._reviewed_at, self._shared.writer.now())
        while True:
            async with self._turn:
                await self._catch_up()
            await self._shared.clock.wait(self.nudge, self._next_look)

    async def edit(self, change: Callable[[Board], Awaitable[T]]) -> T:
        """Let `change` work on the board as it is after all that triggers have told."""

        async def edit_and_store() -> T:
            async with self._turn:
                board = await self._catch_up()
                self._board = None
                result = await change(board)
                await self._store(board, [])
            return result

        try:
            return await to_the_end(edit_and_store())
        finally:
            self.nudge.set()

    async def _catch_up(self) -> Board:
        while True:
            board, changes = await self._shared.threads.run(self.project, self._decide)
            await to_the_end(self._store(board, changes))
            if len(changes) < _CHANGES_AT_ONCE:
                return board

    def _decide(self) -> tuple[Board, list[int]]:
        control, now = self._shared.control, self._shared.writer.now()
        board, self._board = self._board, None  # a failure leaves it ahead of the store
        board = board or Board(self.project, *control.incidents.in_progress(self.project))
        waiting = self._ready(control.alert_changes.waiting(self.project, _CHANGES_AT_ONCE), now)
        changes = list(waiting.values())
        is_due = (self._next_review(board) or now + 1) <= now
        if changes or is_due:
            analysis = self._analyse(board, changes, now, is_due=is_due)
            taken = control.incidents.taken({one.episode for one in changes if one.is_about_events})
            if analysis.faults:  # one of them may open an incident for any alert that holds
                taken |= {a.episode for one in board.open.values() for a in one.alerts.values()}
            try:
                group(board, changes, analysis, taken)
            except Exception:  # a fault in weighing the evidence must not cost the wake
                log.exception("alerts are grouped without evidence")
                board = Board(self.project, *control.incidents.in_progress(self.project))
                group(board, changes, analysis.without_evidence(), taken)
        return board, list(waiting)

    def _ready(self, waiting: dict[int, AlertChange], now: Micros) -> dict[int, AlertChange]:
        """A new trigger can fire before the catalog gets here, and would be taken for deleted."""
        known = self._shared.catalog().all(Trigger)
        recent = (one for one in waiting.values() if now < one.at + _WAIT_FOR_CATALOG)
        unknown = {one.trigger for one in recent} - known.keys()
        coming = self._shared.control.alert_changes.declared(unknown) if unknown else set()
        self._deferred_until = now + _WAIT_FOR_CATALOG if coming else None
        return dict(takewhile(lambda item: item[1].trigger not in coming, waiting.items()))

    def _analyse(
        self, board: Board, changes: list[AlertChange], now: Micros, *, is_due: bool
    ) -> GroupingAnalysis:
        shared, catalog = self._shared, self._shared.catalog()
        sources = catalog.views(catalog.sources_of(self.project), self.project)
        in_trouble = board.in_trouble() if is_due else ()
        self._reviewed_at = now if is_due or not board.open else self._reviewed_at
        events = Selection(sources, end=now, upto=shared.writer.head)
        return shared.analyst.analyse(
            events, shared.services.map_of(self.project), changes, in_trouble
        )

    def _next_review(self, board: Board) -> Micros | None:
        catalog = self._shared.catalog()
        if any(one.incident.held_until is not None for one in board.open.values()):
            return self._reviewed_at + REVIEW_HELD_EVERY
        has_spans = span_sources(catalog.views(catalog.sources_of(self.project)))
        is_holding = has_spans and any(one.is_holding for one in board.open.values())
        return self._reviewed_at + REVIEW_EVERY if is_holding else None

    async def _store(self, board: Board, consumed: list[int]) -> None:
        shared, catalog = self._shared, self._shared.catalog()
        await self._reopen(board.outcome)

        def store() -> set[DispatchSeries] | None:
            work = partial(agent_work, shared.control.incident_runs, catalog, self.project)
            waker = Waker(board, catalog, catalog.incident_subscribers(self.project), work)
            messages = waker.messages(shared.writer.now(), shared.writer.head)
            outcome = board.take_outcome()
            times = self._next_review(board), waker.next_due(), self._deferred_until
            self._next_look = min(filter(None, times), default=None)
            if not (consumed or outcome.incidents or self._is_in_doubt):
                return None
            owed = shared.control.firings.series_to_compose() if self._is_in_doubt else []
            incidents = [one.incident for one in outcome.incidents.values()]
            alerts, removed = outcome.alerts.values(), outcome.removed
            self._is_in_doubt = True
            shared.control.incidents.commit(
                Decision(
                    consumed, incidents, alerts, removed, outcome.firings, outcome.ended, messages
                )
            )
            self._is_in_doubt = False
            return {*owed, *(DispatchSeries(firing.trigger, "incident") for firing, _ in messages)}

        to_compose = await asyncio.to_thread(store)
        self._board = board
        shared.on_decided(self.project, to_compose)

    async def _reopen(self, outcome: Outcome) -> None:
        """Before the decision is stored, so that no crash leaves such an episode acknowledged."""
        if outcome.reopened:
            task = asyncio.ensure_future(
                self._shared.instruct(outcome.reopened, "unacknowledge", "")
            )
            self._reopening.add(task)
            task.add_done_callback(self._reopening.discard)
            # A trigger that is slow to answer must not hold up the incident's wake.
            await asyncio.wait([task], timeout=_REOPENING_SECONDS)
