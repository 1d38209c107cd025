"""API keys, and who a credential belongs to."""

import asyncio
import hashlib
import hmac
import secrets
from collections.abc import Iterable

import msgspec

from wakeline.model.access import ANYONE, ROOT, Caller, Scope
from wakeline.model.clock import Clock
from wakeline.model.errors import NotFound, Unauthorized
from wakeline.store.control.keys import Key, KeyRows


class Keyring:
    def __init__(self, rows: KeyRows, root_token: str | None, clock: Clock) -> None:
        self._rows = rows
        self._root_digest = root_token and _digest(root_token)
        self._clock = clock
        self._by_digest = {key.digest: key for key in rows.load()}
        self._used: set[str] = set()
        self._saving = asyncio.Lock()

    @property
    def enforced(self) -> bool:
        return bool(self._root_digest)

    def issued(self) -> list[Key]:
        return list(self._by_digest.values())

    def identify(self, credential: str | None) -> Caller:
        if not self._root_digest:
            return ANYONE
        if not credential:
            raise Unauthorized("auth is on; send a key as `Authorization: Bearer <key>`")
        digest = _digest(credential)
        if hmac.compare_digest(digest, self._root_digest):
            return ROOT
        key = self._by_digest.get(digest)
        if key is None or key.revoked_at:
            raise Unauthorized("the key is unknown or revoked")
        key.last_used_at = self._clock.now()
        self._used.add(digest)
        return Caller(caller_id(key), key.name, frozenset(key.scopes), key.project)

    async def issue(
        self, name: str, scopes: Iterable[Scope], project: str | None
    ) -> tuple[Key, str]:
        """The key, and its secret, which cannot be had again."""
        key_id = secrets.token_hex(4)
        secret = f"{prefix(key_id)}_{secrets.token_urlsafe(32)}"
        key = Key(key_id, name, _digest(secret), sorted(set(scopes)), project, self._clock.now())
        await self._save(key)
        return key, secret

    async def revoke(self, key_id: str) -> Key:
        key = next((key for key in self.issued() if key.id == key_id and not key.revoked_at), None)
        if key is None:
            raise NotFound(f"there is no active key with the id {key_id[:40]!r}")
        await self._save(msgspec.structs.replace(key, revoked_at=self._clock.now()))
        return key

    async def flush(self) -> None:
        """Store when keys were last used; doing that on each request would slow ingest."""
        async with self._saving:
            used, self._used = self._used, set()
            if used:
                await asyncio.to_thread(self._rows.save, [self._by_digest[one] for one in used])

    async def _save(self, key: Key) -> None:
        async with self._saving:
            await asyncio.to_thread(self._rows.save, [key])
            self._by_digest[key.digest] = key


def caller_id(key: Key) -> str:
    return f"key:{key.id}"


def prefix(key_id: str) -> str:
    return f"nvf_{key_id}"


def _digest(secret: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
