"""Adding, changing and removing agents, and the MCP servers that they use."""

from collections.abc import Sequence
from typing import Any

from wakeline.catalog.agent_specs import AgentSpec, Handoff, McpServerSpec, WiringSpec
from wakeline.catalog.draft import Draft
from wakeline.catalog.entries import Agent, McpServer, Trigger
from wakeline.catalog.projects import project_id
from wakeline.catalog.secrets import sealed_config
from wakeline.model.errors import Conflict, Invalid
from wakeline.model.spec import InvalidSpec
from wakeline.net.urls import parse_url


def put_agent(draft: Draft, spec: AgentSpec) -> Agent:
    """Its secrets, project and `enabled` stay if left out. `wiring.check_agents` comes after."""
    stored = draft.base.all(Agent).get(spec.name)
    standing = draft.all(Agent).get(spec.name)  # None after `replace` has cleared the agents
    placed = standing or draft.all(Trigger).get(spec.trigger or "")
    home = spec.project or (placed.spec.project if placed else None)
    enabled = standing.spec.enabled if standing and spec.enabled is None else spec.enabled
    settled = {"project": project_id(draft, home, "project"), "enabled": bool(enabled)}
    config = sealed_config(spec.model_copy(update=settled), stored.spec if stored else None)
    wiring = (
        [row for row in standing.wiring if (row.wake or "") != spec.trigger] if standing else []
    )
    if spec.per == "incident":
        wiring = [row for row in wiring if not row.wake]
    agent = draft.put(Agent(name=spec.name, config=config, wiring=wiring))
    check_target(draft, agent.spec.webhook_url, "webhook_url")
    check_target(draft, config.get("slack_webhook"), "slack_webhook")
    if spec.slack_channel:
        draft.warn_if_slack_is_not_set_up(f"the slack_channel of the agent {spec.name!r}")
    if spec.github:
        draft.warnings.append(f"agent {spec.name!r}: github is kept but not used")
    is_used = enabled or spec.budget_usd is not None
    if is_used and (obstacle := draft.circumstances.obstacle(agent.spec)):
        draft.warnings.append(f"agent {spec.name!r} cannot run yet: {obstacle[1]}")
    return agent


def amend_agent(
    draft: Draft, agent: Agent, wiring: Sequence[WiringSpec] | None = None, **changes: Any
) -> Agent:
    config = sealed_config(AgentSpec.model_validate(agent.config | changes), None)
    return draft.amend(agent, config=config, wiring=agent.wiring if wiring is None else [*wiring])


def enable_agent(draft: Draft, agent: Agent, *, enabled: bool) -> Agent:
    wiring = [
        row.model_copy(update={"enabled": enabled and bool(row.wake)}) for row in agent.wiring
    ]
    return amend_agent(draft, agent, wiring, enabled=enabled)


def wire(draft: Draft, row: WiringSpec) -> None:
    """A row for the agent's own project becomes part of the agent, if there is room for it."""
    agent = draft.get(Agent, row.agent)
    spec = agent.spec
    project = project_id(draft, row.project or spec.project, "project")
    if row.wake and spec.trigger in (None, row.wake):
        amend_agent(draft, agent, trigger=row.wake, enabled=row.enabled)
    elif row.verdict and row.to and project == spec.project:
        handoff = Handoff(verdict=row.verdict, agent=row.to, cooldown=row.cooldown)
        by_way = {(one.verdict, one.agent): one for one in (*spec.handoffs, handoff)}
        amend_agent(draft, agent, handoffs=list(by_way.values()))
    else:
        rows = [*agent.wiring, row.model_copy(update={"project": project})]
        distinct = {one.wake or (one.project, one.verdict, one.to): one for one in rows}
        amend_agent(draft, agent, list(distinct.values()))


def drop_agent(draft: Draft, name: str) -> list[str]:
    """Returns the agents that handed off to it."""
    draft.drop(draft.get(Agent, name))
    changed = []
    for agent in list(draft.all(Agent).values()):
        handoffs = [one for one in agent.spec.handoffs if one.agent != name]
        wiring = [row for row in agent.wiring if row.to != name]
        if (handoffs, wiring) != (agent.spec.handoffs, agent.wiring):
            changed.append(amend_agent(draft, agent, wiring, handoffs=handoffs).name)
    return changed


def unwire(draft: Draft, *, trigger: str | None = None, project: str | None = None) -> None:
    """Forget a trigger, or a project, that is being deleted."""
    for agent in list(draft.all(Agent).values()):
        wiring = [
            row for row in agent.wiring if (row.wake or "") != trigger and row.project != project
        ]
        if trigger and agent.spec.trigger == trigger:
            amend_agent(draft, agent, wiring, trigger=None, enabled=False)
        elif wiring != agent.wiring:
            amend_agent(draft, agent, wiring)


def put_mcp_server(draft: Draft, spec: McpServerSpec) -> McpServer:
    stored = draft.base.all(McpServer).get(spec.name)
    home = project_id(draft, spec.project or (stored.spec.project if stored else None), "project")
    config = sealed_config(
        spec.model_copy(update={"project": home}), stored.spec if stored else None
    )
    server = draft.put(McpServer(name=spec.name, config=config))
    check_target(draft, server.spec.url, "url")
    return server


def drop_mcp_server(draft: Draft, name: str) -> None:
    server = draft.get(McpServer, name)
    if users := [one.name for one in draft.all(Agent).values() if name in one.spec.mcp_servers]:
        raise Conflict(f"{name!r} is used by the agents {', '.join(users)}; change them first")
    draft.drop(server)


def check_target(draft: Draft, url: str | None, field: str) -> None:
    try:
        if url:
            parse_url(url)
            draft.circumstances.check_subscriber(url)
    except Invalid as error:
        raise InvalidSpec.at(field, message=error.message) from None
