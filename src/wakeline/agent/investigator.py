"""From a run that is due to its checked finding: the briefing, the tools and the model."""

import asyncio
import hashlib
from collections.abc import Callable, Collection, Sequence
from functools import partial

from wakeline.agent import loading, wording
from wakeline.agent.conclusion import checked, ids_in
from wakeline.agent.journal import Journal, Stopped
from wakeline.agent.providers import Providers
from wakeline.agent.tools import AgentTool, Toolbox
from wakeline.catalog.agent_specs import VerdictSpec
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Agent, McpServer
from wakeline.delivery.dispatch import read_dispatch
from wakeline.model.durations import SECOND, parse_duration
from wakeline.model.errors import RemoteError
from wakeline.model.events import Position
from wakeline.model.runs import ABOUT_INCIDENT, Finding, Run
from wakeline.model.selection import Selection
from wakeline.model.settings import AgentSettings
from wakeline.net.client import Http
from wakeline.store.control.store import ControlStore
from wakeline.store.events.reads import EventReads


class Investigator:
    def __init__(
        self,
        settings: AgentSettings,
        catalog: Callable[[], Catalog],
        providers: Providers,
        control: ControlStore,
        reads: EventReads,
        http: Http,
        toolbox: Toolbox,
    ) -> None:
        self._settings = settings
        self._catalog = catalog
        self._providers = providers
        self._control = control
        self._reads = reads
        self._http = http
        self._toolbox = toolbox

    async def investigate(self, agent: Agent, journal: Journal) -> Finding:
        """Raises Stopped at a limit, and RemoteError if the provider fails."""
        run, spec = journal.run, agent.spec
        choice = self._providers.choose(spec.provider, spec.model)
        run.provider, run.model = choice.provider.name, choice.model
        journal.secrets += choice.provider.secrets()
        # A provider that hangs is then an outage, which is retried, before the run's time is up.
        seconds = parse_duration(spec.timeout) / SECOND / 2
        client = await loading.model_client(choice, self._http, seconds)
        from wakeline.agent.conversation import Assignment, Conversation

        own = await asyncio.to_thread(self._toolbox, run.project or None)
        verdicts = _verdicts(agent, run.project)
        instructions = self._instructions(agent, run, verdicts)
        run.prompt_hash = hashlib.sha256(instructions.encode()).hexdigest()[:12]
        assignment = Assignment(
            spec,
            instructions,
            await self._opening(run, {tool.name: tool for tool in own}),
            [*own, *await self._outside_tools(agent, journal)],
            [one.verdict for one in verdicts],
            self._settings.daily_tokens,
        )
        conversation = Conversation(client, assignment, journal)
        rounds = run.rounds
        try:
            conclusion = await conversation.conclude()
        except RemoteError as error:
            self._providers.note(choice.provider, explained(error))
            raise
        except Stopped:
            if run.rounds > rounds:
                self._providers.note(choice.provider, None)
            raise
        self._providers.note(choice.provider, None)
        lookup = partial(self._readable, run.project or None)
        return await checked(conclusion, ids_in(conversation.shown()), lookup, journal.secrets)

    def _instructions(self, agent: Agent, run: Run, verdicts: Sequence[VerdictSpec]) -> str:
        catalog = self._catalog()
        goal = catalog.project(run.project).goal if run.project else None
        task = f"{agent.spec.prompt}\n{wording.ASK_PROMPT}" if run.question else agent.spec.prompt
        skills = catalog.skills_of(run.project or None)
        return wording.instructions(task, agent.spec.rounds, goal, verdicts, skills)

    async def _opening(self, run: Run, tools: dict[str, AgentTool]) -> str:
        if run.question:
            known = [wording.as_data("What is stored", await tools["catalog_list"].call({}))]
            if run.key:
                briefing = await tools["read"].call({"selector": {"key_value": run.key}})
                known.append(wording.as_data("The briefing of the entity in question", briefing))
            elif incident := run.labels.get(ABOUT_INCIDENT):
                known += await self._about_incident(incident, tools)
            return "\n\n".join([*known, f"The question: {run.question}"])
        firing = await asyncio.to_thread(self._control.firings.get, run.dispatch_id or "")
        if firing is None:
            raise Stopped("firing_gone", "its firing has been deleted")
        parts = [wording.as_data("A trigger fired. Its briefing", read_dispatch(firing).payload)]
        parent = await asyncio.to_thread(self._control.runs.get, run.parent_run_id or "")
        if parent and parent.finding:
            title = f"The agent {parent.agent} handed this to you with the finding"
            parts.append(wording.as_data(title, parent.finding.text))
        return "\n\n".join([*parts, "Investigate, then call `conclude`."])

    async def _about_incident(self, incident: str, tools: dict[str, AgentTool]) -> list[str]:
        shown = await tools["get_incident"].call({"incident_id": incident})
        last = await asyncio.to_thread(self._control.firings.newest, 1, incident=incident)
        briefings = (read_dispatch(firing).payload for firing in last)
        return [
            wording.as_data("The incident in question", shown),
            *(wording.as_data("Its last briefing", text) for text in briefings if text),
        ]

    async def _outside_tools(self, agent: Agent, journal: Journal) -> list[AgentTool]:
        """If an MCP server is down, the run goes on without its tools."""
        if not agent.spec.mcp_servers:
            return []
        await loading.load_mcp_client()
        from wakeline.agent.outside import offer_of

        tools = []
        known = self._catalog().all(McpServer)
        for server in (known[name].spec for name in agent.spec.mcp_servers if name in known):
            journal.secrets += server.secrets()
            try:
                offer = await offer_of(server, self._http)
            except RemoteError as error:
                journal.note("note", f"going on without the MCP server {server.name}: {error}")
                continue
            tools += offer.tools
            if offer.withheld:
                journal.note(
                    "note",
                    f"these tools of {server.name} are not offered unless its allow_tools names "
                    f"them: {', '.join(offer.withheld)}",
                )
        return tools

    async def _readable(
        self, project: str | None, positions: Sequence[Position]
    ) -> Collection[Position]:
        catalog = self._catalog()
        selection = Selection(catalog.views(catalog.sources_of(project), project))
        events = await asyncio.to_thread(self._reads.at, selection, positions)
        return {event.position for event in events}


def explained(error: RemoteError) -> str:
    return f"its key is refused: {error}" if error.status in (401, 403) else str(error)


def _verdicts(agent: Agent, project: str) -> list[VerdictSpec]:
    """The declared verdicts. Without any: those of the agent's handoffs, plus `other`."""
    words = dict.fromkeys(handoff.verdict for handoff in agent.handoffs(project))
    if agent.spec.verdicts or not words:
        return agent.spec.verdicts
    implied = [VerdictSpec(verdict=word) for word in words if word != "other"]
    return [*implied, VerdictSpec(verdict="other", when="none of the above fits")]
