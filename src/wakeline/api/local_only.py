"""Without auth, no web page that the user happens to visit may reach the server."""

from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from wakeline.api.asgi import send_json
from wakeline.api.errors import render
from wakeline.model.errors import Forbidden
from wakeline.net.guard import is_loopback


class LocalOnly:
    """Refuses a foreign Host, which is DNS rebinding, and a foreign Origin."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        if refusal := _refusal(headers.get(b"host", b""), headers.get(b"origin")):
            await send_json(send, *render(Forbidden(refusal)))
        else:
            await self._app(scope, receive, send)


def is_local_host(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname or "")
    except ValueError:
        return False


def refuse_foreign_origin(scope: Scope) -> None:
    """For MCP, whose specification asks for this with auth too."""
    headers = dict(scope["headers"])
    if _is_foreign_origin(headers.get(b"host", b""), headers.get(b"origin")):
        raise Forbidden("requests from another Origin are refused")


def _is_foreign_origin(host: bytes, origin: bytes | None) -> bool:
    return origin is not None and origin.lower().partition(b"://")[2] != host.lower()


@lru_cache(maxsize=64)
def _refusal(host: bytes, origin: bytes | None) -> str | None:
    if not is_local_host(host):
        return "without auth, only localhost may be the Host; start the server with --auth"
    if _is_foreign_origin(host, origin):
        return "without auth, requests from another Origin are refused"
    return None
