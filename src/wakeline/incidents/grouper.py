"""One consumer of alert changes for each project, on one node at a time."""

import asyncio
from collections.abc import Callable
from typing import Any

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Project
from wakeline.incidents import edits
from wakeline.incidents.analysis import Analyst
from wakeline.incidents.board import Board
from wakeline.incidents.open_incident import OpenIncident
from wakeline.incidents.project import GroupingDependencies, Instruct, ProjectIncidents
from wakeline.ingest.writer import Writer
from wakeline.model.clock import Clock
from wakeline.model.errors import Conflict, Unavailable
from wakeline.model.incidents import Incident
from wakeline.runtime.peers import EVERYTHING, Peers
from wakeline.runtime.threads import SharedThreads
from wakeline.runtime.workers import Workers
from wakeline.services.atlas import Atlas
from wakeline.store.control.firings import DispatchSeries
from wakeline.store.control.store import ControlStore

ALERTS_CHANGED, GROUPED = "alerts changed", "alerts grouped"  # topics, with a project as news
_EDIT, _CATCH_UP = "edit incident", "catch up on alerts"


class Grouper:
    def __init__(
        self,
        clock: Clock,
        writer: Writer,
        control: ControlStore,
        analyst: Analyst,
        services: Atlas,
        peers: Peers,
        instruct: Instruct,
        on_woken: Callable[[DispatchSeries], None],
    ) -> None:
        self.workers = Workers("incidents of project", clock, peers)
        self._peers = peers
        self._on_woken = on_woken
        self._catalog = Catalog()
        self._projects: dict[str, ProjectIncidents] = {}
        self._shared = GroupingDependencies(
            clock=clock,
            writer=writer,
            control=control,
            analyst=analyst,
            services=services,
            threads=SharedThreads("incidents", 2),
            catalog=lambda: self._catalog,
            instruct=instruct,
            on_decided=self._decided,
        )
        peers.listeners[ALERTS_CHANGED] = self._hear
        peers.answers |= {_EDIT: self._edit, _CATCH_UP: self._catch_up}

    async def follow(self, catalog: Catalog) -> None:
        """A deleted project's consumer stays until it has closed the project's incidents."""
        self._catalog = catalog
        projects = {one.id for one in catalog.all(Project).values()}
        if not self._projects or self._projects.keys() - projects:
            projects |= await asyncio.to_thread(self._shared.control.alert_changes.projects_at_work)
        self._projects = {
            one: self._projects.get(one) or ProjectIncidents(one, self._shared) for one in projects
        }
        await self.workers.keep({name: (one, one.run) for name, one in self._projects.items()})
        self._hear(EVERYTHING)  # a trigger may have been removed, or a reminder asked for

    async def stop(self) -> None:
        await self.workers.stop()
        self._shared.threads.close()

    async def acknowledge(self, incident: Incident, by: str) -> None:
        await self._ask(incident, "acknowledge", by)

    async def take(self, incident: Incident, by: str) -> None:
        await self._ask(incident, "take", by)

    async def resolve(self, incident: Incident, by: str) -> None:
        await self._ask(incident, "resolve", by)

    async def merge(self, incident: Incident, into: Incident, by: str) -> None:
        await self._ask(incident, "merge", by, [into.id])

    async def split(self, incident: Incident, members: list[str], by: str) -> str:
        """Returns the new incident's id."""
        return await self._ask(incident, "split", by, members)

    async def catch_up(self, project: str) -> None:
        """Returns once all that its triggers have told is in the project's incidents."""
        if project in self._projects:
            await self.workers.ask(project, _CATCH_UP, project=project)

    async def _ask(
        self, incident: Incident, action: str, by: str, others: list[str] | None = None
    ) -> str:
        if incident.resolved_at is not None:
            raise Conflict(f"{incident.id} is already resolved")
        asked = {"project": incident.project, "incident": incident.id, "action": action, "by": by}
        answer: str = await self.workers.ask(incident.project, _EDIT, **asked, others=others or [])
        return answer

    async def _edit(
        self, project: str, incident: str, action: str, by: str, others: list[str]
    ) -> Any:
        instruct = self._shared.instruct

        async def own_episodes(board: Board) -> dict[str, str]:
            return edits.own_episodes(board, _open(board, incident))

        async def change(board: Board) -> str:
            if action == "resolve" and incident not in board.open:
                return incident  # it has ended with its episodes
            one, now = _open(board, incident), self._shared.writer.now()
            # Episodes first: one that stayed open with no incident would raise no alert again.
            if action == "acknowledge":
                await instruct(edits.own_episodes(board, one, acknowledged=True), "acknowledge", by)
                edits.acknowledge(board, one, now, by)
            elif action == "take":
                edits.take(board, one, now, by)
            elif action == "resolve":
                await instruct(edits.own_episodes(board, one), "resolve", by)
                edits.resolve(board, one, now, by)
            elif action == "merge":
                edits.merge(board, one, _open(board, others[0]), now, f"{by} merged them")
            else:
                return edits.split(board, one, others, now, by).id
            return incident

        if project not in self._projects:
            raise Unavailable("the project's incidents are not being followed yet; try again")
        edit = self._projects[project].edit
        if action == "resolve":
            # What they fire until they have ended belongs to this incident, and to no new one.
            await instruct(await edit(own_episodes), "resolve", by)
        return await edit(change)

    async def _catch_up(self, project: str) -> None:
        if project in self._projects:
            await self._projects[project].edit(lambda _: asyncio.sleep(0))

    def _hear(self, project: str) -> None:
        for name, one in self._projects.items():
            if project in (EVERYTHING, name):
                one.nudge.set()

    def _decided(self, project: str, to_compose: set[DispatchSeries] | None) -> None:
        self.workers.recovered(project)
        if to_compose is not None:
            self._peers.tell(GROUPED, project)
            for series in to_compose:
                self._on_woken(series)


def _open(board: Board, incident: str) -> OpenIncident:
    if incident not in board.open:
        raise Conflict(f"{incident} is already resolved")
    return board.open[incident]
