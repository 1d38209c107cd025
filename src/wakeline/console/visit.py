"""What a page's function is given, and what it answers with."""

import re
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote, urlencode

from starlette.datastructures import FormData
from starlette.requests import Request

from wakeline.console.session import Session
from wakeline.model.access import Caller
from wakeline.model.errors import Unavailable
from wakeline.model.roles import Person
from wakeline.model.times import iso, parse_moment
from wakeline.operations.context import Call, Json

T = TypeVar("T")
PAGE_SIZE = 50

# Browsers read `//host` and `/\host` as another site.
OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@dataclass(frozen=True)
class Visit:
    request: Request
    session: Session
    call: Call
    posted: FormData
    person: Person | None = None

    @property
    def is_post(self) -> bool:
        return self.request.method == "POST"

    @property
    def caller(self) -> Caller:
        return self.call.caller

    @property
    def origin(self) -> str:
        return f"{self.session.scheme}://{self.request.url.netloc}"

    def query(self, name: str, default: str = "") -> str:
        return self.request.query_params.get(name, "").strip() or default

    def field(self, name: str) -> str:
        return str(self.posted.get(name, ""))

    def moment(self, name: str) -> str:
        """A time in the address, such as `3h` or `07:20`, as operations take it."""
        text = self.query(name)
        return text and iso(parse_moment(text, self.call.deps.writer.now(), name))

    def here(self, **changes: object) -> str:
        """This page's address with some parameters changed; None or "" removes one."""
        kept = [pair for pair in self.request.query_params.multi_items() if pair[0] not in changes]
        return _with_query(quote(self.request.scope["path"]), [*kept, *changes.items()])


class HtmlPage:
    def __init__(self, template: str, status: int = 200, /, **context: Any) -> None:
        self.template = template
        self.status = status
        self.context = context
        self.pieces: AsyncIterator[HtmlPage] | None = None

    def continued_by(self, pieces: "AsyncIterator[HtmlPage] | None") -> Self:
        """Each is sent as it comes, at the place where the template puts `pieces_go_here`."""
        self.pieces = pieces
        return self


@dataclass(frozen=True)
class Redirect:
    location: str
    notice: str = ""
    failed: bool = False  # whether the notice is bad news
    secret: str = ""  # shown once, with the notice
    ticket: str | None = None  # replaces the browser's


@dataclass(frozen=True)
class Paged(Generic[T]):
    """One page of a list that is held in memory, such as the sources."""

    rows: list[T]
    total: int
    previous: str | None
    following: str | None


def paged(visit: Visit, items: list[T]) -> Paged[T]:
    asked = visit.query("page")
    last = max(1, -(-len(items) // PAGE_SIZE))
    page = min(last, max(1, int(asked[:9]))) if asked.isdecimal() else 1
    return Paged(
        items[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        len(items),
        visit.here(page=page - 1) if page > 1 else None,
        visit.here(page=page + 1) if page < last else None,
    )


def older(visit: Visit, found: list[Json], mark: str = "id") -> str | None:
    """The next page's address, for a stored list of which PAGE_SIZE + 1 were asked."""
    return visit.here(before=found[-2][mark]) if len(found) > PAGE_SIZE else None


async def or_failure(chart: Awaitable[T]) -> T | str:
    """What went wrong in place of a chart, as the rest of its page is most needed just then."""
    try:
        return await chart
    except Unavailable as error:
        return str(error)


def noted(notice: str, reply: Json) -> str:
    """The notice, followed by any warnings in an operation's reply."""
    return notice + "".join(f" Note: {warning}." for warning in reply.get("warnings", ()))


def url(*segments: str, **query: object) -> str:
    path = "/" + "/".join(quote(segment, safe="") for segment in segments)
    return _with_query(path, list(query.items()))


def explore_url(selector: dict[str, str], **query: object) -> str:
    labels = [f"{name}={value}" for name, value in selector.items() if name != "key_value"]
    return url("explore", entity=selector.get("key_value"), label=labels, **query)


def _with_query(path: str, pairs: list[tuple[str, Any]]) -> str:
    query = urlencode([pair for pair in pairs if pair[1] not in (None, "")], doseq=True)
    return f"{path}?{query}" if query else path
