"""Holds the catalog in force, and changes it all or nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from wakeline.catalog.catalog import Catalog
from wakeline.catalog.changes import changes_in
from wakeline.catalog.draft import Circumstances, Draft
from wakeline.catalog.entries import KINDS, Agent, Entry, Trigger
from wakeline.catalog.triggers import check_trigger
from wakeline.catalog.vault import Vault
from wakeline.catalog.wiring import check_agent
from wakeline.model.access import Caller
from wakeline.model.errors import Invalid
from wakeline.model.spec import InvalidSpec
from wakeline.model.workers import to_the_end
from wakeline.store.control.catalog import CatalogRows

T = TypeVar("T")
Follower = Callable[[Catalog], Awaitable[None]]


class CatalogKeeper:
    def __init__(
        self, rows: CatalogRows, vault: Vault, circumstances: Callable[[], Circumstances]
    ) -> None:
        self._rows = rows
        self.vault = vault
        self._circumstances = circumstances
        self._followers: list[Follower] = []
        self._changing = asyncio.Lock()
        stored = (
            KINDS[kind].model_validate_json(vault.open(sealed))
            for (kind, _), sealed in rows.load().items()
        )
        self.current = Catalog(stored)

    async def follow(self, follower: Follower) -> None:
        """Call `follower` with the catalog now, and after each change."""
        self._followers.append(follower)
        await follower(self.current)

    async def change(
        self, caller: Caller, edit: Callable[[Draft], T], *, dry_run: bool = False
    ) -> T:
        """Let `edit` work on a draft. If it raises, or leaves a fault, nothing has changed."""
        async with self._changing:
            draft = Draft(self.current, caller, self._circumstances())
            result = await asyncio.to_thread(_edit_and_check, edit, draft)
            if not dry_run:
                await to_the_end(self._adopt(draft))
            return result

    async def _adopt(self, draft: Draft) -> None:
        before, after = self.current.everything(), draft.everything()
        changed = {
            address: self._seal(entry)
            for address, entry in after.items()
            if entry is not before.get(address)
        }
        removed = before.keys() - after.keys()
        if changed or removed:
            now = draft.circumstances.now
            await asyncio.to_thread(self._rows.save, changed, removed, changes_in(draft), now)
            self.current = Catalog(after.values())
            for follower in self._followers:
                await follower(self.current)

    def _seal(self, entry: Entry) -> bytes:
        text = entry.model_dump_json(exclude_unset=True)
        # An entry that could not be read back would stop the next start.
        type(entry).model_validate_json(text)
        return self.vault.seal(text)


def _edit_and_check(edit: Callable[[Draft], T], draft: Draft) -> T:
    result = edit(draft)
    for trigger in draft.all(Trigger).values():
        try:
            check_trigger(draft, trigger.spec)
        except InvalidSpec as error:
            raise Invalid(f"this would break the trigger {trigger.name!r}: {error}") from None
    for agent in draft.all(Agent).values():
        try:
            check_agent(draft, agent)
        except InvalidSpec as error:
            raise Invalid(f"this would break the agent {agent.name!r}: {error}") from None
    return result
