"""MCP on a port of its own, for a server that runs elsewhere. It has no key but its callers'."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.types import Receive, Scope, Send

from wakeline.api.asgi import credential_in, headers_of, send_json
from wakeline.api.errors import render
from wakeline.api.local_only import is_local_host, refuse_foreign_origin
from wakeline.mcp import bridge
from wakeline.model.access import ANYONE
from wakeline.model.errors import (
    Forbidden,
    Invalid,
    NotFound,
    Unauthorized,
    Unavailable,
    WakelineError,
)
from wakeline.net.guard import is_loopback


class Relay:
    """Lets in whom the server would. `call(key, method, path, body)` calls that, and blocks."""

    def __init__(self, call: Callable[..., Any], *, sse: bool) -> None:
        self._call = call
        self._app = (bridge.sse_app if sse else bridge.streamable_http_app)(self._post_for)
        self.paths = ("/sse", bridge.MESSAGES_PATH) if sse else ("/mcp",)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._admit(scope)
        except WakelineError as error:
            await send_json(send, *render(error))
        else:
            await self._app(scope, receive, send)

    def _post_for(self, scope: Scope) -> bridge.Post:
        return partial(self._call, credential_in(headers_of(scope)), "POST", "/mcp")

    async def _admit(self, scope: Scope) -> None:
        refuse_foreign_origin(scope)
        if scope["path"].rstrip("/") not in self.paths:
            raise NotFound(f"connect to {self.paths[0]}")
        key, host = credential_in(headers_of(scope)), dict(scope["headers"]).get(b"host", b"")
        is_local = is_loopback(scope["client"][0]) and is_local_host(host)
        try:
            caller = await asyncio.to_thread(self._call, key, "GET", "/api/whoami")
        except (Unauthorized, Invalid):
            raise Unauthorized("send a valid key as `Authorization: Bearer <key>`") from None
        except Unavailable:
            if is_local:
                return  # the tool's error says so, where the model can read it
            raise Unavailable("Wakeline is down or restarting; try again") from None
        # The server sees each relayed call come from this machine, so it cannot refuse these.
        if caller["id"] == ANYONE.id and not is_local:
            raise Forbidden("without auth, only localhost may call; start the server with --auth")
