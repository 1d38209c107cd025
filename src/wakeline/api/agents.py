"""Routes for built-in agents, their runs, their MCP servers and their models."""

from wakeline.api.routing import Caller, json_router
from wakeline.catalog.agent_specs import AgentSpec, McpServerSpec, ProviderSpec
from wakeline.operations import agents, models, runs
from wakeline.operations.context import Json

router = json_router("agents")
_ONE = "/api/agents/builtin/{name}"


@router.get("/api/agents")
async def list_every_subscriber(call: Caller) -> Json:
    return await agents.list_subscribers(call)


@router.get("/api/agents/builtin")
async def list_agents(call: Caller, project: str | None = None) -> Json:
    return await agents.list_agents(call, project)


@router.post("/api/agents/builtin", status_code=201)
async def create_agent(call: Caller, spec: AgentSpec) -> Json:
    return await agents.put_agent(call, spec)


@router.get(_ONE)
async def get_agent(call: Caller, name: str) -> Json:
    return await agents.get_agent(call, name)


@router.put(_ONE)
async def update_agent(call: Caller, name: str, spec: AgentSpec) -> Json:
    return await agents.put_agent(call, spec, name)


@router.delete(_ONE)
async def delete_agent(call: Caller, name: str) -> Json:
    return await agents.delete_agent(call, name)


@router.post(f"{_ONE}/enable")
async def enable_agent(call: Caller, name: str) -> Json:
    return await agents.enable_agent(call, name, enabled=True)


@router.post(f"{_ONE}/disable")
async def disable_agent(call: Caller, name: str) -> Json:
    return await agents.enable_agent(call, name, enabled=False)


@router.get(f"{_ONE}/runs")
async def list_an_agents_runs(
    call: Caller, name: str, limit: int = 50, before: str | None = None
) -> list[Json]:
    return await runs.list_runs(call, limit, agent=name, before=before)


@router.post("/api/ask", status_code=202)
async def ask_a_question(call: Caller, request: runs.AskRequest) -> Json:
    return await runs.ask(call, request)


@router.get("/api/runs")
async def list_runs(
    call: Caller,
    limit: int = 50,
    before: str | None = None,
    agent: str | None = None,
    project: str | None = None,
) -> list[Json]:
    return await runs.list_runs(call, limit, agent=agent, project=project, before=before)


@router.get("/api/runs/{run_id}")
async def get_a_run_with_its_steps(
    call: Caller, run_id: str, after: int = 0, wait: bool = False
) -> Json:
    return await runs.get_run(call, run_id, after=after, wait=wait)


@router.post("/api/runs/{run_id}/retry", status_code=202)
async def try_a_run_again(call: Caller, run_id: str) -> Json:
    return await runs.retry_run(call, run_id)


@router.get("/api/mcp-servers")
async def list_mcp_servers(call: Caller) -> Json:
    return await agents.list_mcp_servers(call)


@router.post("/api/mcp-servers", status_code=201)
async def create_mcp_server(call: Caller, spec: McpServerSpec) -> Json:
    return await agents.put_mcp_server(call, spec)


@router.put("/api/mcp-servers/{name}")
async def update_mcp_server(call: Caller, name: str, spec: McpServerSpec) -> Json:
    return await agents.put_mcp_server(call, spec, name)


@router.delete("/api/mcp-servers/{name}")
async def delete_mcp_server(call: Caller, name: str) -> Json:
    return await agents.delete_mcp_server(call, name)


@router.post("/api/mcp-servers/{name}/test")
async def list_the_tools_of_an_mcp_server(call: Caller, name: str) -> Json:
    return await agents.try_mcp_server(call, name)


@router.get("/api/settings/model")
async def get_model_settings(call: Caller) -> Json:
    return await models.model_settings(call)


@router.put("/api/settings/model")
async def set_a_provider(call: Caller, spec: ProviderSpec) -> Json:
    return await models.set_provider(call, spec)


@router.delete("/api/settings/model/{name}")
async def delete_a_provider(call: Caller, name: str) -> Json:
    return await models.delete_provider(call, name)


@router.post("/api/settings/model/test")
async def try_a_provider(call: Caller, provider: str | None = None) -> Json:
    return await models.try_provider(call, provider)
