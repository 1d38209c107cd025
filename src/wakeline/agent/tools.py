"""What a tool is to the agent, wherever it comes from."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class AgentTool:
    name: str
    description: str
    schema: dict[str, Any]
    # Gives redacted text within a budget. Raises WakelineError, in words for the model.
    call: Callable[[dict[str, Any]], Awaitable[str]]
    is_outside: bool = False  # of an MCP server: not to be repeated, and no source of event ids


# Wakeline's read-only tools, confined to the project with this id. None stands for all projects.
Toolbox = Callable[[str | None], Sequence[AgentTool]]
