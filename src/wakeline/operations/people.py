"""The sessions of people who sign in through the OpenID provider.

One is stored as a key's is, sealed with its ticket. It holds the person's groups, which are good
for `recheck`, and the refresh token with which the next request after that asks for them again.
"""

import asyncio
import hmac
import logging
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from wakeline.catalog.entries import Project
from wakeline.catalog.vault import Vault
from wakeline.model.durations import MINUTE, Micros
from wakeline.model.errors import Forbidden, NotFound, RemoteError, Unauthorized, Unavailable
from wakeline.model.roles import Person, roles_of
from wakeline.model.values import one_line
from wakeline.operations import sessions
from wakeline.operations.context import Call, Dependencies
from wakeline.runtime.workers import to_the_end
from wakeline.signin.identity import Attempt, Identity

if TYPE_CHECKING:
    from wakeline.signin.provider import OpenIdProvider

log = logging.getLogger(__name__)

ATTEMPT_LIFE = 10 * MINUTE
TICKET_PREFIX = "person."  # no key's ticket has a dot
_LONGEST_RENEWAL = MINUTE  # after that, the node that began it is taken for dead
_POLL_SECONDS = 0.05


class _Stored(msgspec.Struct, frozen=True):
    client: tuple[str, str]  # the issuer and client id, as another's groups mean nothing
    identity: Identity
    checked_at: Micros
    renewing_since: Micros | None = None


async def begin_sign_in(deps: Dependencies, attempt: Attempt) -> str:
    """Where to send the browser."""
    try:
        return await _provider(deps).authorization_url(attempt)
    except RemoteError as error:
        raise _failed(error) from None


async def sign_in(deps: Dependencies, attempt: Attempt | None, answer: dict[str, str]) -> str:
    """A session's ticket. `answer` is the query with which the provider sent the browser back."""
    provider, now = _provider(deps), deps.clock.now()
    if (
        attempt is None
        or not hmac.compare_digest(answer.get("state", "").encode(), attempt.state.encode())
        or now > attempt.began_at + ATTEMPT_LIFE
    ):
        raise Forbidden("this sign-in was not begun in this browser, or took too long; try again")
    try:
        if not answer.get("code"):
            said = ": ".join(filter(None, map(answer.get, ("error", "error_description"))))
            raise RemoteError(f"it answered {one_line(said, 200) or 'with no code'}")
        identity = await provider.identify(attempt, answer["code"])
    except RemoteError as error:
        raise _failed(error) from None
    person, catalog = _person(deps, identity), deps.catalog_manager.current
    if not person.roles:
        claim = provider.settings.groups_claim
        groups = one_line(", ".join(identity.groups), 1000) or "nothing"
        log.warning("%s has no role; the claim %r holds %s", person.name, claim, groups)
        raise Forbidden(f"{person.name} is in no group that has a role here; ask an admin")
    if not identity.refresh_token:
        log.warning(
            "the OpenID provider gave no refresh token, so %s's session is short", person.name
        )
    roles = (f"{r} in {catalog.project_name(p) or 'all projects'}" for p, r in person.roles.items())
    call = Call(deps, person.caller_in(None))
    await call.audit("admitted", "person", person.name, ", ".join(roles))
    stored = msgspec.json.encode(_Stored(_client(provider), identity, now)).decode()
    return await sessions.start(deps, stored, TICKET_PREFIX)


async def holder_of(deps: Dependencies, ticket: str) -> Person:
    identity = await _checked_identity(deps, ticket)
    if identity and (person := _person(deps, identity)).roles:
        return person
    await sessions.sign_out(deps, ticket)
    raise Unauthorized("your session has ended; sign in again")


async def _checked_identity(deps: Dependencies, ticket: str) -> Identity | None:
    rows, digest, provider = deps.control.sessions, sessions.digest_of(ticket), deps.openid
    while provider and (sealed := await asyncio.to_thread(rows.get, digest, deps.clock.now())):
        stored, now = (
            msgspec.json.decode(Vault(ticket).open(sealed), type=_Stored),
            deps.clock.now(),
        )
        if stored.client != _client(provider):
            break
        if abs(now - stored.checked_at) < provider.settings.recheck:
            return stored.identity
        if stored.renewing_since and abs(now - stored.renewing_since) < _LONGEST_RENEWAL:
            await asyncio.sleep(_POLL_SECONDS)
        elif renewed := await to_the_end(_renew(deps, ticket, sealed, stored)):
            return renewed
    return None


async def _renew(
    deps: Dependencies, ticket: str, sealed: bytes, stored: _Stored
) -> Identity | None:
    """None if another request was first: a provider may take each refresh token only once."""

    async def swap(old: bytes, new: _Stored) -> bytes | None:
        resealed = Vault(ticket).seal(msgspec.json.encode(new).decode())
        digest = sessions.digest_of(ticket)
        is_done = await asyncio.to_thread(deps.control.sessions.replace, digest, old, resealed)
        return resealed if is_done else None

    known, now = stored.identity, deps.clock.now()
    if not known.refresh_token:
        return replace(known, groups=[])
    if not (claimed := await swap(sealed, replace(stored, renewing_since=now))):
        return None
    try:
        identity = await _provider(deps).renew(known, known.refresh_token)
    except RemoteError as error:
        log.warning("the OpenID provider did not confirm %s: %s", known.name, error)
        if not error.transient:
            return replace(known, groups=[])
        await swap(claimed, replace(stored, renewing_since=None))
        raise Unavailable(
            f"the OpenID provider cannot confirm your groups: {error}. Try again, or sign in "
            "with a key at /login"
        ) from None
    return identity if await swap(claimed, _Stored(stored.client, identity, now)) else None


def _person(deps: Dependencies, identity: Identity) -> Person:
    projects = deps.catalog_manager.current.all(Project).values()
    ids = {one.name: one.id for one in projects} | {one.id: one.id for one in projects}
    roles = roles_of(identity.groups, _provider(deps).settings.grants, ids)
    return Person(f"person:{identity.sub}", identity.name, roles)


def _provider(deps: Dependencies) -> "OpenIdProvider":
    if deps.openid is None:
        raise NotFound("sign-in by OpenID Connect is not set up")
    return deps.openid


def _client(provider: "OpenIdProvider") -> tuple[str, str]:
    return provider.settings.issuer, provider.settings.client_id


def _failed(error: RemoteError) -> Forbidden:
    log.warning("a sign-in through the OpenID provider failed: %s", error)
    return Forbidden(f"asking the OpenID provider failed: {error}")
