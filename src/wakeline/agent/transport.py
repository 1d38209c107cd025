"""The providers' and the MCP SDK's requests, sent through Wakeline's guarded client."""

from collections.abc import Callable, Sequence

import httpx2

from wakeline.model.errors import RemoteError
from wakeline.model.settings import MIB
from wakeline.net.client import Http, IsComplete

_REPLY_BYTES = 8 * MIB
_FRAMING = ("content-encoding", "content-length", "transfer-encoding")


class GuardedTransport(httpx2.AsyncBaseTransport):
    """The SDKs wrap and reword errors, so the latest is kept here in Wakeline's own words."""

    def __init__(
        self,
        http: Http,
        seconds: float,
        secrets: Sequence[str],
        stream_end: Callable[[], IsComplete] | None = None,
    ) -> None:
        self.error: RemoteError | None = None
        self._http = http
        self._seconds = seconds
        self._secrets = secrets
        self._stream_end = stream_end

    def client(self, headers: dict[str, str] | None = None) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=self, headers=headers, trust_env=False, timeout=None)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":
            # Only MCP's endless stream of a server's own messages is asked for this way.
            return httpx2.Response(405)
        is_call = request.method == "POST"  # and not the end of a session, which may fail unheeded
        if is_call:
            self.error = None
        try:
            reply = await self._http.request(
                request.method,
                str(request.url),
                headers=dict(request.headers),
                body=await request.aread(),
                seconds=self._seconds,
                max_bytes=_REPLY_BYTES,
                follow_redirects=False,
                until=self._stream_end() if self._stream_end else None,
            )
        except RemoteError as error:
            if is_call:
                self.error = error
            raise httpx2.ConnectError(str(error)) from None
        if is_call:
            self.error = reply.error(self._secrets)
        headers = [pair for pair in reply.headers.raw if pair[0].decode().lower() not in _FRAMING]
        return httpx2.Response(reply.status, headers=headers, content=reply.body)
