"""A person's name and groups, in the forms in which providers send them."""

from typing import Any

from wakeline.model.access import LONGEST_NAME
from wakeline.model.errors import RemoteError
from wakeline.model.values import one_line

Claims = dict[str, Any]


def name_in(claims: Claims) -> str:
    """An address tells two people of one name apart, unless anyone could have entered it."""
    email = claims.get("email") if _is_verified(claims, unless_told=True) else None
    names = (email, claims.get("preferred_username"), claims.get("name"), claims["sub"])
    return one_line(str(next(filter(None, names))), LONGEST_NAME)


def groups_in(claims: Claims, name: str) -> list[str] | None:
    """None if there is no such claim. `name` may be a path, such as `realm_access.roles`."""
    if name in (claims.get("_claim_names") or ()):
        raise RemoteError(
            f"it left out the claim {name!r}, as Entra ID does beyond 200 groups; have it send "
            "only the groups that are assigned to the application, or use app roles"
        )
    if name == "email" and not _is_verified(claims, unless_told=False):
        return None
    found = _at(claims, name)
    if found is None:
        return None
    return [str(one) for one in found] if isinstance(found, list | dict) else [str(found)]


def _at(claims: object, path: str) -> object:
    """A claim's own name may have dots, as in `https://example.com/groups`."""
    if not isinstance(claims, dict):
        return None
    first, dot, rest = path.partition(".")
    return claims.get(path) if path in claims or not dot else _at(claims.get(first), rest)


def _is_verified(claims: Claims, *, unless_told: bool) -> bool:
    return str(claims.get("email_verified", unless_told)).lower() == "true"
