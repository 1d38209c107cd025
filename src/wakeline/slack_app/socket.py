"""One connection of Slack's SDK, within the address guard. It is slow to import."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

from wakeline.model.errors import Invalid, RemoteError, Unavailable
from wakeline.model.values import one_line
from wakeline.net.guard import Guard, is_loopback
from wakeline.runtime.workers import cancel_and_wait, to_the_end

if TYPE_CHECKING:
    from wakeline.slack_app.connection import Receive

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 1  # Slack may never answer the closing handshake
_PING_SECONDS = 5.0  # a dropped connection is noticed at the next ping
_ADVICE = {"link_disabled": "; turn Socket Mode on in the app's settings"}


class Socket(SocketModeClient):
    """It ends where the SDK would reconnect, as that retries for ever and tells nobody."""

    def __init__(self, url: str, receive: "Receive") -> None:
        # A logger outside the hierarchy: the SDK's lines hold the URL's ticket, and whole payloads.
        logger = logging.Logger("slack_sdk", logging.ERROR)
        logger.addFilter(self._fail)
        super().__init__("", logger, ping_interval=_PING_SECONDS)
        self.wss_uri = url
        self.is_greeted = asyncio.Event()
        self._receive = receive
        self._reason = ""
        self._has_ended = asyncio.Event()

    async def ended(self) -> str:
        """Returns why."""
        await self._has_ended.wait()
        return self._reason

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self._end("the connection was lost")

    async def run_message_listeners(self, message: dict[str, Any], raw_message: str) -> None:
        if message.get("type") == "hello":
            self.is_greeted.set()
        elif message.get("type") == "disconnect":
            reason = one_line(str(message.get("reason")), 40)
            self._end(f"Slack ended the connection with {reason}{_ADVICE.get(reason, '')}")
        elif envelope_id := message.get("envelope_id"):
            try:
                await self._receive(message.get("payload") or {})
                await self.send_socket_mode_response(SocketModeResponse(envelope_id))
            except (Unavailable, ConnectionError) as error:
                # Slack then sends an event again, and shows a person that the press failed.
                log.warning("a request from Slack was not acknowledged: %s", error)

    async def disconnect(self) -> None:
        closing = asyncio.ensure_future(super().disconnect())  # type: ignore[no-untyped-call]
        await asyncio.wait([closing], timeout=_CLOSE_SECONDS)
        await cancel_and_wait(closing)

    def _fail(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        self._end(f"the WebSocket failed: {_explained(error)}")
        return False

    def _end(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._has_ended.set()


@asynccontextmanager
async def open_socket(url: str, guard: Guard, receive: "Receive") -> AsyncIterator[Socket]:
    """Once Slack has said hello. Raises RemoteError."""
    try:
        guard.check_literal(url)
    except Invalid as error:
        raise RemoteError(f"Slack's WebSocket: {error}") from None
    client, host = Socket(url, receive), urlsplit(url).hostname or ""
    if is_loopback(host) or proxy_bypass_environment(host):
        client.proxy = None

    async def greeted() -> None:
        await client.aiohttp_client_session.close()
        connector = aiohttp.TCPConnector(resolver=_GuardedResolver(guard))
        client.aiohttp_client_session = aiohttp.ClientSession(connector=connector)
        await client.connect()  # type: ignore[no-untyped-call]
        await client.is_greeted.wait()

    greeting, ending = asyncio.create_task(greeted()), asyncio.create_task(client.ended())
    try:
        await asyncio.wait(
            [greeting, ending], timeout=_CONNECT_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
        if not client.is_greeted.is_set():
            late = f"timed out after {_CONNECT_SECONDS}s waiting for the WebSocket of {host}"
            raise RemoteError(ending.result() if ending.done() else late)
        yield client
    finally:
        await to_the_end(_close(client, greeting, ending))


async def _close(client: Socket, *tasks: asyncio.Future[Any]) -> None:
    await cancel_and_wait(*tasks)
    await client.close()  # type: ignore[no-untyped-call]


class _GuardedResolver(AbstractResolver):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._guard.check_host(host)
        ]

    async def close(self) -> None:
        pass


def _explained(error: BaseException | None) -> str:
    """Other errors may quote the URL."""
    if isinstance(error, aiohttp.ClientResponseError):
        return f"HTTP {error.status}"
    if isinstance(error, RemoteError | aiohttp.ClientConnectorError):
        return str(error)
    return type(error).__name__ if error else "it could not be read"
