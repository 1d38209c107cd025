"""Who is calling, and what they may do."""

from dataclasses import dataclass
from typing import Literal

from wakeline.model.errors import Forbidden
from wakeline.model.values import one_line

Scope = Literal["admin", "ingest", "read", "respond", "findings"]

LONGEST_NAME = 128


@dataclass(frozen=True)
class Caller:
    id: str
    name: str
    scopes: frozenset[Scope]
    project: str | None = None  # the id of the one project that a project key reaches
    is_person: bool = False  # someone whom a provider vouches for, rather than a key
    # The scope `admin` reaches the whole server, so the admin of one project does not have it.
    is_project_admin: bool = False
    is_key_among_people: bool = False  # where people sign in, a key could be named after one

    def has(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def require(self, scope: Scope, *, narrowed: bool = False) -> None:
        """`narrowed` says that the operation confines a project key to its project."""
        if self.project and not narrowed:
            raise Forbidden(
                "this needs a role in all projects, and you are working in one"
                if self.is_person
                else "a project key reaches only its own project; use an instance key"
            )
        if not (self.has(scope) or (self.is_project_admin and scope == "admin")):
            if self.is_person:
                role = "responder" if scope == "respond" else "admin"
                raise Forbidden(f"this needs the role {role}, which you do not have here")
            raise Forbidden(f"this needs the {scope} scope, which the key {self.name!r} lacks")

    def named(self, claimed: str | None = None) -> str:
        """Who acts, for a history. Nothing vouches for a name that a key gives, so that says so."""
        own = f"key {self.name}" if self.is_key_among_people else self.name
        claimed = one_line(claimed or "", LONGEST_NAME)
        if self.is_person or claimed in ("", self.name):
            return one_line(own, LONGEST_NAME)
        via = "" if self is ANYONE else f" (via {one_line(own, LONGEST_NAME // 2)})"
        return one_line(claimed, LONGEST_NAME - len(via)) + via


_EVERYTHING: frozenset[Scope] = frozenset({"admin", "ingest", "read"})
ANYONE = Caller("open", "no auth configured", _EVERYTHING)
ROOT = Caller("env:auth", "root token", _EVERYTHING)
SERVER = Caller("server", "Wakeline", _EVERYTHING)  # for what no request asked for
