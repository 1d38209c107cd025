"""Signing in and out."""

from urllib.parse import quote

from starlette.responses import RedirectResponse

from wakeline.console.routing import Answer, Pages
from wakeline.console.visit import OWN_PATH, HtmlPage, Redirect, Visit, url
from wakeline.model.errors import Forbidden, Unauthorized
from wakeline.operations import people, sessions
from wakeline.signin.identity import Attempt

pages = Pages(public=True)

_CALLBACK = "/login/oidc/callback"
_LONGEST_NEXT = 2000  # sealed, it must fit in a cookie


@pages.form("/login")
async def login(visit: Visit) -> Answer:
    deps, after = visit.call.deps, _next_page(visit)
    if not deps.keyring.enforced:
        return Redirect(after)
    key, code = visit.field("key").strip() or visit.query("token"), visit.query("code")
    if not (key or code):
        return HtmlPage("login.html", next=after, error="")
    try:
        ticket = await (
            sessions.sign_in(deps, key) if key else sessions.sign_in_by_link(deps, code)
        )
    except (Unauthorized, Forbidden) as error:
        if not visit.is_post:  # away from the address that holds the credential
            return Redirect("/login", f"That link did not sign you in: {error}.", failed=True)
        return HtmlPage("login.html", 401, next=after, error=str(error))
    return Redirect(after, ticket=ticket)


@pages.get("/login/oidc")
async def go_to_provider(visit: Visit) -> Answer:
    deps, after = visit.call.deps, _next_page(visit)
    after = after if len(after) <= _LONGEST_NEXT else "/"
    attempt = Attempt(visit.origin + _CALLBACK, after, deps.clock.now())
    try:
        response = RedirectResponse(await people.begin_sign_in(deps, attempt), 303)
    except Forbidden as error:
        return _refused(error, after)
    visit.session.keep_attempt(response, attempt)
    return response


@pages.get(_CALLBACK)
async def return_from_provider(visit: Visit) -> Answer:
    attempt = visit.session.attempt
    after = attempt.next_page if attempt else "/"
    try:
        ticket = await people.sign_in(visit.call.deps, attempt, dict(visit.request.query_params))
    except Forbidden as error:
        return _refused(error, after)
    response = RedirectResponse(after, 303)
    visit.session.keep(response, ticket)
    visit.session.keep_attempt(response, None)
    return response


@pages.get("/login/switch")
async def switch_project(visit: Visit) -> Answer:
    """It gives no right, so it needs neither a session nor a form."""
    response = RedirectResponse(url("incidents"), 303)
    visit.session.keep_project(response, quote(visit.query("project")[:64]))
    return response


@pages.post("/logout")
async def logout(visit: Visit) -> Answer:
    if visit.session.ticket:
        visit.session.check_csrf(visit.field("csrf"))
        await sessions.sign_out(visit.call.deps, visit.session.ticket)
    return Redirect("/login", "You are signed out.", ticket="")


def _next_page(visit: Visit) -> str:
    after = visit.field("next") or visit.query("next")
    return after if OWN_PATH.fullmatch(after) else "/"


def _refused(error: Forbidden, after: str) -> Redirect:
    return Redirect(url("login", next=after), f"Not signed in: {error}.", failed=True)
