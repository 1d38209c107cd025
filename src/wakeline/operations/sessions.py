"""Signing in to the console.

A session is a random ticket. The store holds its digest, and the credential encrypted with it, so
neither a cookie nor the data directory alone gives up a key, and a revoked key ends its sessions.
"""

import asyncio
import hashlib
import secrets

from wakeline.catalog.vault import Vault
from wakeline.model.access import Caller
from wakeline.model.durations import DAY, MINUTE, Micros
from wakeline.model.errors import Forbidden, Unauthorized
from wakeline.operations.context import Dependencies

SESSION_LIFE = 14 * DAY
LINK_LIFE = 10 * MINUTE


async def sign_in(deps: Dependencies, credential: str) -> str:
    """A session's ticket."""
    caller = deps.keyring.identify(credential)
    if not caller.has("read"):
        raise Forbidden(f"the console needs the read scope, which the key {caller.name!r} lacks")
    return await start(deps, credential)


async def start(deps: Dependencies, content: str, prefix: str = "") -> str:
    return await _issue(deps, "session", content, SESSION_LIFE, prefix)


async def link_code(deps: Dependencies, credential: str) -> str:
    """A code that signs in once, and soon, so that it is harmless in a terminal's history."""
    return await _issue(deps, "link", credential, LINK_LIFE)


async def sign_in_by_link(deps: Dependencies, code: str) -> str:
    credential = await _credential(deps, "link", code)
    is_first = await asyncio.to_thread(deps.control.sessions.remove, _digest("link", code))
    if credential is None or not is_first:
        raise Unauthorized("this link was used already, or has expired")
    return await sign_in(deps, credential)


async def holder_of(deps: Dependencies, ticket: str) -> Caller:
    enforced = deps.keyring.enforced
    return deps.keyring.identify(await _credential(deps, "session", ticket) if enforced else None)


async def sign_out(deps: Dependencies, ticket: str) -> None:
    await asyncio.to_thread(deps.control.sessions.remove, digest_of(ticket))


def digest_of(ticket: str) -> str:
    return _digest("session", ticket)


async def _issue(
    deps: Dependencies, purpose: str, content: str, life: Micros, prefix: str = ""
) -> str:
    ticket, now = prefix + secrets.token_urlsafe(32), deps.clock.now()
    sealed = Vault(ticket).seal(content)
    await asyncio.to_thread(
        deps.control.sessions.add, _digest(purpose, ticket), sealed, now, now + life
    )
    return ticket


async def _credential(deps: Dependencies, purpose: str, ticket: str) -> str | None:
    sealed = await asyncio.to_thread(
        deps.control.sessions.get, _digest(purpose, ticket), deps.clock.now()
    )
    return Vault(ticket).open(sealed) if sealed else None


def _digest(purpose: str, ticket: str) -> str:
    return hashlib.sha256(f"{purpose}:{ticket}".encode()).hexdigest()
