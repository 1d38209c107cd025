"""What a browser carries between requests: its ticket, a CSRF token, a notice, and the like."""

import hmac
from contextlib import suppress
from urllib.parse import quote, unquote

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from wakeline.catalog.vault import Vault
from wakeline.model.durations import SECOND
from wakeline.model.errors import CannotStart, Forbidden, Invalid
from wakeline.model.values import one_line
from wakeline.operations.people import ATTEMPT_LIFE
from wakeline.operations.sessions import SESSION_LIFE
from wakeline.signin.identity import Attempt

_LONGEST_NOTICE = 320  # characters; quoted, they must fit in a cookie


class Session:
    def __init__(self, request: Request, server_key: str) -> None:
        """`server_key` is for a browser with no ticket. Every node of a cluster has the same."""
        self._server_key = server_key
        self._request = request
        # Cookies ignore the port, and two servers may share a host name.
        self._cookie = f"wakeline_{request.url.port or ''}".rstrip("_")
        self.ticket = request.cookies.get(self._cookie, "")
        # Only a wish, which is held against the person's roles at each request.
        self.project = request.cookies.get(f"{self._cookie}_project") or None
        told = unquote(request.cookies.get(f"{self._cookie}_notice", ""))
        self.notice, self.notice_is_bad = told[1:], told.startswith("-")
        self.secret = ""  # one that has just been made, and is shown with the notice
        if sealed := request.cookies.get(f"{self._cookie}_secret"):
            with suppress(Invalid):
                self.secret = self.unseal(unquote(sealed))

    @property
    def scheme(self) -> str:
        """As the browser sees it, which behind a proxy is not as the server does."""
        forwarded = self._request.headers.get("x-forwarded-proto", "").lower()
        return "https" if forwarded.startswith("https") else self._request.url.scheme

    @property
    def is_refresh(self) -> bool:
        """The script's request for an open page, which shows no notice and must use none up."""
        return "x-refresh" in self._request.headers

    @property
    def csrf_token(self) -> str:
        return self._derived("csrf")

    @property
    def attempt(self) -> Attempt | None:
        """The sign-in that this browser has begun."""
        try:
            sealed = unquote(self._request.cookies.get(f"{self._cookie}_attempt", ""))
            return msgspec.json.decode(self.unseal(sealed), type=Attempt)
        except (Invalid, msgspec.DecodeError):
            return None

    def check_site(self) -> None:
        if self._request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise Forbidden("this form was sent from another site")

    def check_csrf(self, token: str) -> None:
        if not hmac.compare_digest(token.encode(), self.csrf_token.encode()):
            raise Forbidden("this form is from another session; reload its page and send it again")

    def seal(self, secret: str) -> str:
        """A typed secret as a page may hold it, until its form is saved."""
        return Vault(self._derived("form")).seal(secret).decode()

    def unseal(self, sealed: str) -> str:
        try:
            return Vault(self._derived("form")).open(sealed.encode())
        except CannotStart:
            raise Invalid("was typed in an earlier session; enter it again") from None

    def keep(self, response: Response, ticket: str) -> None:
        """An empty ticket signs the browser out."""
        self._set(response, self._cookie, ticket, SESSION_LIFE // SECOND)

    def keep_attempt(self, response: Response, attempt: Attempt | None) -> None:
        sealed = quote(self.seal(msgspec.json.encode(attempt).decode()), safe="") if attempt else ""
        self._set(response, f"{self._cookie}_attempt", sealed, ATTEMPT_LIFE // SECOND)

    def keep_project(self, response: Response, project: str | None) -> None:
        self._set(response, f"{self._cookie}_project", project or "", SESSION_LIFE // SECOND)

    def tell(
        self, response: Response, notice: str, *, failed: bool = False, secret: str = ""
    ) -> None:
        """Have the next page show this. An empty notice takes the last one away."""
        told = notice and ("-" if failed else "+") + one_line(notice, _LONGEST_NOTICE)
        self._set(response, f"{self._cookie}_notice", quote(told, safe=""), 60)
        if secret or self.secret:
            sealed = secret and quote(self.seal(secret), safe="")
            self._set(response, f"{self._cookie}_secret", sealed, 60)

    def _derived(self, purpose: str) -> str:
        key = self.ticket or self._server_key
        return hmac.new(key.encode(), purpose.encode(), "sha256").hexdigest()

    def _set(self, response: Response, name: str, value: str, seconds: int) -> None:
        # Lax, so that a link in a chat message opens signed in. No GET changes anything.
        response.set_cookie(
            name,
            value,
            max_age=seconds if value else 0,
            secure=self.scheme == "https",
            httponly=True,
            samesite="lax",
        )
