"""What people may do, by their groups."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from wakeline.model.access import Caller, Scope

Role = Literal["viewer", "responder", "admin"]  # each may do all that those before it may
ROLES: tuple[Role, ...] = get_args(Role)
_SCOPES: dict[Role, frozenset[Scope]] = {
    "viewer": frozenset({"read"}),
    "responder": frozenset({"read", "respond"}),
    "admin": frozenset({"admin"}),
}


class Grant(NamedTuple):
    group: str
    role: Role
    project: str | None = None  # a name or an id; None stands for all


def roles_of(
    groups: Iterable[str], grants: Iterable[Grant], project_ids: Mapping[str, str]
) -> dict[str | None, Role]:
    """The highest role by project id. A project is listed only if None, for all, gives less."""
    own = set(groups)
    roles: dict[str | None, Role] = {}
    held = (one for one in grants if one.group in own)
    for grant in sorted(held, key=lambda one: (-ROLES.index(one.role), one.project is not None)):
        if grant.project is None:
            return {None: grant.role, **roles}
        if grant.project in project_ids:
            roles.setdefault(project_ids[grant.project], grant.role)
    return roles


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    roles: dict[str | None, Role]  # by project id; None stands for all

    def caller_in(self, project: str | None) -> Caller:
        """They work in one project at a time, or in all. Without a role there, in their first."""
        project = project if project in self.roles else next(iter(self.roles))
        role = self.roles[project]
        is_its_admin = project is not None and role == "admin"
        scopes = _SCOPES["responder" if is_its_admin else role]
        return Caller(
            self.id, self.name, scopes, project, is_person=True, is_project_admin=is_its_admin
        )
