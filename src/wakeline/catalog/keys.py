"""API keys, and who a credential belongs to."""

import asyncio
import hashlib
import hmac
import secrets
from collections.abc import Callable, Iterable

import msgspec

from wakeline.catalog.catalog import Entries
from wakeline.model.access import ANYONE, ROOT, Caller, Scope
from wakeline.model.clock import Clock
from wakeline.model.durations import Micros
from wakeline.model.errors import NotFound, Unauthorized
from wakeline.model.settings import Settings
from wakeline.runtime.peers import Peers
from wakeline.runtime.workers import to_the_end
from wakeline.store.control.audit import AuditEntry
from wakeline.store.control.keys import USES, Key, KeyRows


class Keyring:
    def __init__(
        self,
        rows: KeyRows,
        settings: Settings,
        clock: Clock,
        peers: Peers,
        catalog: Callable[[], Entries],
    ) -> None:
        self._rows = rows
        self._root_digest = settings.root_token and _digest(settings.root_token)
        self._has_people = settings.oidc is not None
        self._clock = clock
        self._catalog = catalog
        self._hold(rows.load())
        self._used: set[str] = set()
        self._saving = asyncio.Lock()
        self._peers = peers
        peers.refreshers.append(self._refresh)

    @property
    def enforced(self) -> bool:
        return bool(self._root_digest)

    def issued(self) -> list[Key]:
        return list(self._by_id.values())

    def identify(self, credential: str | None) -> Caller:
        if not self._root_digest:
            return ANYONE
        if not credential:
            raise Unauthorized("auth is on; send a key as `Authorization: Bearer <key>`")
        digest = _digest(credential)
        if hmac.compare_digest(digest, self._root_digest):
            return ROOT
        key, now = self._by_digest.get(digest), self._clock.now()
        if key is None or key.revoked_at:
            raise Unauthorized("the key is unknown or revoked")
        if digest != key.digest:
            if now >= (key.old_until or 0):
                raise Unauthorized("the key was rotated; use its new secret")
            key.old_last_used_at = now
        key.last_used_at = now
        self._used.add(key.id)
        return Caller(
            caller_id(key),
            key.name,
            frozenset(key.scopes),
            key.project,
            is_key_among_people=self._has_people,
        )

    async def issue(
        self, caller: Caller, name: str, scopes: Iterable[Scope], project: str | None
    ) -> tuple[Key, str]:
        """The key, and its secret, which cannot be had again."""
        key_id = secrets.token_hex(4)
        secret = _new_secret(key_id)
        key = Key(key_id, name, _digest(secret), sorted(set(scopes)), project, self._clock.now())
        return await self._change(caller, "created", lambda: key), secret

    async def rotate(self, caller: Caller, key_id: str, overlap: Micros) -> tuple[Key, str]:
        """The same key with a new secret. Its present one works for `overlap` more."""
        secret = _new_secret(key_id)

        def rotated() -> Key:
            before = self._active(caller, key_id)
            return msgspec.structs.replace(
                before,
                digest=_digest(secret),
                old_digest=before.digest,
                old_until=self._clock.now() + overlap,
                old_last_used_at=None,
            )

        return await self._change(caller, "rotated", rotated), secret

    async def revoke(self, caller: Caller, key_id: str) -> Key:
        def revoked() -> Key:
            return msgspec.structs.replace(
                self._active(caller, key_id), revoked_at=self._clock.now()
            )

        return await self._change(caller, "revoked", revoked)

    async def flush(self) -> None:
        """Store when keys were last used; doing that on each request would slow ingest."""
        async with self._saving:
            used, self._used = self._used, set()
            if used:
                await asyncio.to_thread(self._rows.save_use, [self._by_id[one] for one in used])

    def _active(self, caller: Caller, key_id: str) -> Key:
        key = self._by_id.get(key_id)
        if key is None or key.revoked_at or caller.project not in (None, key.project):
            raise NotFound(f"there is no active key with the id {key_id[:40]!r}")
        return key

    async def _change(self, caller: Caller, action: str, changed: Callable[[], Key]) -> Key:
        async def save() -> Key:
            async with self._saving:
                while True:  # again, if another node has changed the same key just then
                    await self._reload()
                    key = changed()
                    change = key_change(caller, self._clock.now(), action, key, self._catalog())
                    before = self._by_id.get(key.id)
                    if await asyncio.to_thread(self._rows.save, key, before, change):
                        self._hold([*self.issued(), key])
                        return key

        key = await to_the_end(save())
        await self._peers.spread()
        return key

    async def _refresh(self) -> None:
        async with self._saving:
            await self._reload()

    async def _reload(self) -> None:
        keys = await asyncio.to_thread(self._rows.load)
        for key in keys:
            if (known := self._by_digest.get(key.digest)) is not None:
                for name in USES:  # which may not be stored yet
                    latest = max(getattr(key, name) or 0, getattr(known, name) or 0)
                    setattr(key, name, latest or None)
        self._hold(keys)

    def _hold(self, keys: Iterable[Key]) -> None:
        self._by_id = {key.id: key for key in keys}
        self._by_digest = {
            digest: key
            for key in self.issued()
            for digest in (key.digest, key.old_digest)
            if digest
        }


def key_change(caller: Caller, now: Micros, action: str, key: Key, catalog: Entries) -> AuditEntry:
    project = catalog.project_name(key.project)
    detail = f"{key.name}: {', '.join(key.scopes)}" + (f" in {project}" if project else "")
    return AuditEntry.by(caller, now, action, "key", key.id, detail)


def caller_id(key: Key) -> str:
    return f"key:{key.id}"


def prefix(key_id: str) -> str:
    return f"nvf_{key_id}"


def _new_secret(key_id: str) -> str:
    return f"{prefix(key_id)}_{secrets.token_urlsafe(32)}"


def _digest(secret: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
