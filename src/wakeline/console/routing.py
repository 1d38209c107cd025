"""What every page shares: who is visiting, how a form is read, and how an answer is written."""

import asyncio
import logging
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from dataclasses import replace
from typing import TypeVar
from urllib.parse import parse_qsl

from pydantic import ValidationError
from starlette.datastructures import FormData
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from wakeline.console.rendering import PIECES_GO_HERE, render
from wakeline.console.session import Session
from wakeline.console.visit import OWN_PATH, HtmlPage, Redirect, Visit, url
from wakeline.console.visitors import visitor_of
from wakeline.model.access import Caller
from wakeline.model.errors import Forbidden, Invalid, TooLarge, Unauthorized, WakelineError
from wakeline.model.settings import MIB
from wakeline.model.spec import InvalidSpec
from wakeline.operations.context import Call

Answer = HtmlPage | Redirect | Response
T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Answer]])

log = logging.getLogger(__name__)

_NOBODY = Caller("nobody", "not signed in", frozenset())
_FORM_BYTES = 8 * MIB
_PUBLIC_FORM_BYTES = 16 * 1024
_MOST_FIELDS = 5000
_UNBUFFERED = {"x-accel-buffering": "no"}  # or nginx holds the pieces back
_STATUSES = {
    "error": 500,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "unavailable": 503,
    "query_too_costly": 503,
}


class Pages:
    """A module's routes. Each function takes the visit, and its path's parameters by name."""

    def __init__(self, *, public: bool = False) -> None:
        self.routes: list[Route] = []
        self._public = public

    def get(self, path: str) -> Callable[[Handler], Handler]:
        return self._route(path, ["GET"])

    def post(self, path: str) -> Callable[[Handler], Handler]:
        return self._route(path, ["POST"])

    def form(self, path: str) -> Callable[[Handler], Handler]:
        """A page that is posted back to itself."""
        return self._route(path, ["GET", "POST"])

    def _route(self, path: str, methods: list[str]) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            async def endpoint(request: Request) -> Response:
                return await respond(request, handler, public=self._public)

            self.routes.append(Route(path, endpoint, methods=methods))
            return handler

        return register


async def respond(
    request: Request, handler: Callable[..., Awaitable[Answer]], *, public: bool = False
) -> Response:
    deps = request.scope["deps"]
    session = Session(request, deps.catalog_manager.vault.proof)
    visit = Visit(request, session, Call(deps, _NOBODY), FormData())
    try:
        if not public:
            caller, person = await visitor_of(request, session)
            visit = replace(visit, call=Call(deps, caller), person=person)
        if visit.is_post:
            session.check_site()
            posted = await _read_form(request, _PUBLIC_FORM_BYTES if public else _FORM_BYTES)
            visit = replace(visit, posted=posted)
            if deps.keyring.enforced and not public:
                session.check_csrf(visit.field("csrf"))
        return await _written(visit, await handler(visit, **request.path_params))
    except Unauthorized:
        back = None if visit.is_post or request.scope["path"] == "/" else visit.here()
        answer: Answer = Redirect(url("login", next=back))
    except WakelineError as error:
        answer = _back(visit, error) or _error_page(error)
    except ValidationError as error:
        answer = _back(visit, InvalidSpec.of(error)) or _error_page(InvalidSpec.of(error))
    except ClientDisconnect:
        return Response(status_code=400)
    except Exception:
        log.exception("the console failed on %r", request.scope["path"])
        answer = _error_page(WakelineError("internal error; see the server's log"))
    return await _written(visit, answer)


def _back(visit: Visit, error: WakelineError) -> Redirect | None:
    """A button that is refused leads back to its page, which says why."""
    back = visit.field("back")
    if not OWN_PATH.fullmatch(back) or isinstance(error, Forbidden) or type(error) is WakelineError:
        return None
    return Redirect(back, f"Nothing was done: {error.message}", failed=True)


def _error_page(error: WakelineError) -> HtmlPage:
    status = _STATUSES.get(error.code, 400)
    return HtmlPage("error.html", status, error=str(error), status=status)


async def _read_form(request: Request, limit: int) -> FormData:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise TooLarge(f"the form is over the limit of {limit:,} bytes")
    try:
        pairs = await asyncio.to_thread(
            parse_qsl, body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS
        )
    except ValueError:
        raise Invalid(f"the form is not UTF-8, or has over {_MOST_FIELDS:,} fields") from None
    return FormData([(name, value.replace("\r\n", "\n")) for name, value in pairs])


async def _written(visit: Visit, answer: Answer) -> Response:
    session = visit.session
    if isinstance(answer, Redirect):
        response: Response = RedirectResponse(answer.location, 303)
        if answer.notice:
            session.tell(response, answer.notice, failed=answer.failed, secret=answer.secret)
        if answer.ticket is not None:
            session.keep(response, answer.ticket)
    elif isinstance(answer, HtmlPage):
        # In a thread, as the loop that would otherwise wait also takes in events.
        html = await asyncio.to_thread(render, visit, answer)
        if answer.pieces and PIECES_GO_HERE in html:
            response = StreamingResponse(
                _in_pieces(visit, html, answer.pieces), headers=_UNBUFFERED, media_type="text/html"
            )
        else:
            response = HTMLResponse(html, answer.status)
        if session.notice and not session.is_refresh:
            session.tell(response, "")
        if visit.person and visit.caller.project != session.project and not session.is_refresh:
            session.keep_project(response, visit.caller.project)
    else:
        response = answer
        if isinstance(response, StreamingResponse):  # a download, which then breaks off
            response.body_iterator = _while_allowed(visit, response.body_iterator)
    response.headers["cache-control"] = "no-store"
    return response


async def _while_allowed(visit: Visit, pieces: AsyncIterable[T]) -> AsyncIterator[T]:
    async for piece in pieces:
        if (await visitor_of(visit.request, visit.session))[0] != visit.caller:
            raise Forbidden("your role has changed; open the page again")
        yield piece


async def _in_pieces(
    visit: Visit, html: str, pieces: AsyncIterator[HtmlPage]
) -> AsyncIterator[str]:
    head, _, tail = html.partition(PIECES_GO_HERE)
    yield head
    try:
        async for piece in _while_allowed(visit, pieces):
            yield await asyncio.to_thread(render, visit, piece)
    except WakelineError as error:
        yield render(visit, HtmlPage("parts/failure.html", error=str(error)))
    yield tail
