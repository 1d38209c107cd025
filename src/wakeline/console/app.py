"""The console as one ASGI application."""

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.routing import Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeline.console import assets
from wakeline.console.pages import (
    agents,
    backtests,
    explore,
    exports,
    failed_deliveries,
    firings,
    incidents,
    keys,
    login,
    models,
    overview,
    projects,
    records,
    reports,
    runs,
    services,
    settings,
    silences,
    slack,
    source_forms,
    sources,
    subscribers,
    trigger_forms,
    triggers,
    usual_triggers,
)
from wakeline.console.routing import Answer, respond
from wakeline.console.visit import Visit
from wakeline.model.errors import NotFound
from wakeline.operations.context import Dependencies

_MODULES = (
    login,
    overview,
    sources,
    source_forms,
    usual_triggers,
    explore,
    exports,
    triggers,
    trigger_forms,
    backtests,
    failed_deliveries,
    firings,
    incidents,
    records,
    reports,
    services,
    silences,
    subscribers,
    projects,
    agents,
    runs,
    settings,
    keys,
    models,
    slack,
)
ROUTES = [route for module in _MODULES for route in module.pages.routes]
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    # With `no-referrer`, a browser would send a form with `Origin: null`.
    "referrer-policy": "same-origin",
}


def build_console(deps: Dependencies, otherwise: ASGIApp) -> ASGIApp:
    """`otherwise` answers a client that is no browser and asks for no page."""

    async def unknown(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        is_browser = "text/html" in request.headers.get("accept", "")
        await (await respond(request, _no_such_page) if is_browser else otherwise)(
            scope, receive, send
        )

    router = Router([*assets.ROUTES, *ROUTES], redirect_slashes=False, default=unknown)

    async def console(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if _is_link_with_credential(scope):
            scope = {**scope, "path": "/login"}
        await router({**scope, "deps": deps}, receive, send_guarded)

    return console


def _is_link_with_credential(scope: Scope) -> bool:
    return scope["path"] == "/" and "token" in Request(scope).query_params


async def _no_such_page(_: Visit) -> Answer:
    raise NotFound("there is no page at this address")
