"""The built-in agent's settings from the environment."""

import os

from wakeline.cli.environment import variable
from wakeline.model.settings import AgentSettings


def agent_settings() -> AgentSettings:
    from pydantic import NonNegativeInt, PositiveInt

    return AgentSettings(
        providers=tuple(filter(None, map(_provider, ("anthropic", "openai")))),
        provider=variable("MODEL_PROVIDER", str, "").lower() or None,
        model=variable("AGENT_MODEL", str, None),
        daily_cap=variable("AGENT_DAILY_CAP", NonNegativeInt, AgentSettings.daily_cap),
        daily_tokens=variable("AGENT_DAILY_TOKENS", NonNegativeInt, AgentSettings.daily_tokens),
        concurrency=variable("AGENT_CONCURRENCY", PositiveInt, AgentSettings.concurrency),
    )


def _provider(name: str) -> dict[str, str] | None:
    """From the variables that its own SDK reads."""
    fields = ("api_key", "auth_token", "base_url")
    values = {field: os.environ.get(f"{name}_{field}".upper(), "").strip() for field in fields}
    given = {field: value for field, value in values.items() if value}
    return given | {"name": name} if given else None
