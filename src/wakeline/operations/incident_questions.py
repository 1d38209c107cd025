"""Asking the built-in agent about one incident."""

import asyncio

from wakeline.agent.admission import ASKED
from wakeline.catalog.catalog import Catalog
from wakeline.catalog.entries import Agent
from wakeline.model.durations import DAY
from wakeline.model.errors import Conflict, Invalid
from wakeline.model.incidents import Incident
from wakeline.model.redaction import redact
from wakeline.model.runs import ABOUT_INCIDENT, Run
from wakeline.operations.context import Call
from wakeline.operations.incidents import load_incident


async def ask_about_incident(call: Call, incident_id: str, question: str, run_id: str) -> Run:
    """Queues a run, unless there is one with this id. Its answer goes to no entity's timeline."""
    call.caller.require("respond", narrowed=True)
    incident, _ = await load_incident(call, incident_id)
    agent = _agent_of(incident, call.catalog)
    if obstacle := await asyncio.to_thread(call.deps.providers.obstacle, agent.spec):
        raise Invalid(f"no agent is set up to answer: {obstacle[1]}")
    if agent is not ASKED and not await asyncio.to_thread(call.deps.control.runs.get, run_id):
        await _leave_runs_for_wakes(call, agent)
    run = Run(
        run_id=run_id,
        project=incident.project,
        agent=agent.name,
        woken_by="ask",
        key="",
        labels={ABOUT_INCIDENT: incident.id},
        question=redact(question),
        queued_at=call.deps.clock.now(),
    )
    if await call.deps.runner.enqueue(run):
        await call.audit("asked", "incident", incident.id, run_id)
    return run


async def _leave_runs_for_wakes(call: Call, agent: Agent) -> None:
    deps, own = call.deps, agent.spec.daily_cap
    cap = deps.settings.agents.daily_cap if own is None else own
    since = deps.clock.now() - DAY
    asked = await asyncio.to_thread(
        deps.control.run_queue.spending, since, agent=agent.name, woken_by="ask"
    )
    if 2 * asked.runs >= cap:
        raise Conflict(
            f"questions have had half of the {cap} runs that {agent.name} may make in 24 hours, "
            "and the rest is kept for wakes; raise its daily_cap"
        )


def _agent_of(incident: Incident, catalog: Catalog) -> Agent:
    """The one that the incident wakes, with its prompt, tools and budgets; else a plain one."""
    for agent in catalog.all(Agent).values():
        by_incident = agent.is_woken_by_incidents and agent.spec.project == incident.project
        if by_incident or agent.wakes.get(incident.trigger):
            return agent
    return ASKED
