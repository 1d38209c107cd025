"""How many deliveries have failed for good, kept in memory so that health waits for no store."""

import asyncio

from wakeline.store.control.failed_deliveries import Among, FailedDeliveryRows


class FailureCount:
    def __init__(self, rows: FailedDeliveryRows) -> None:
        self._rows = rows
        self._counting = asyncio.Lock()  # so that an older count cannot replace a newer one
        self.total = 0

    async def refresh(self) -> None:
        async with self._counting:
            groups = await asyncio.to_thread(self._rows.by_subscription, Among())
            self.total = sum(count for _, count in groups)
