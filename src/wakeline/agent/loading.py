"""The parts of the agent that take seconds to import, loaded on first use and off the loop."""

import asyncio
import importlib
import threading
from typing import TYPE_CHECKING

from wakeline.agent.providers import Choice
from wakeline.net.client import Http

if TYPE_CHECKING:
    from wakeline.agent.models import ModelClient

# Two threads that import the same tangle of modules can each see the other's half-built ones.
_importing = threading.Lock()


async def model_client(choice: Choice, http: Http, seconds: float) -> "ModelClient":
    """Also loads `agent.conversation`."""

    def build() -> "ModelClient":
        with _importing:
            importlib.import_module("wakeline.agent.conversation")
            from wakeline.agent.models import ModelClient

            choice.lacks_price()  # reads the price list
            return ModelClient(choice, http, seconds)

    return await asyncio.to_thread(build)


async def load_mcp_client() -> None:
    def load() -> None:
        with _importing:
            importlib.import_module("wakeline.agent.outside")

    await asyncio.to_thread(load)
