"""The parts of the agent that take seconds to import, loaded on first use and off the loop."""

import importlib
from typing import TYPE_CHECKING

from wakeline.agent.providers import Choice
from wakeline.net.client import Http
from wakeline.runtime.threads import Threads

if TYPE_CHECKING:
    from wakeline.agent.models import ModelClient

# Two threads that import the same tangle of modules can each see the other's half-built ones.
_importer = Threads("importer", 1)


async def model_client(choice: Choice, http: Http, seconds: float) -> "ModelClient":
    """Also loads `agent.conversation`."""

    def build() -> "ModelClient":
        importlib.import_module("wakeline.agent.conversation")
        from wakeline.agent.models import ModelClient

        choice.lacks_price()  # reads the price list
        return ModelClient(choice, http, seconds)

    return await _importer.run(build)


async def load(module: str) -> None:
    await _importer.run(importlib.import_module, module)


async def load_mcp_client() -> None:
    await load("wakeline.agent.outside")
