"""What a way of reaching a subscriber must do."""

from typing import NamedTuple, Protocol

from wakeline.catalog.entries import Subscription
from wakeline.model.firings import Firing


class Receipt(NamedTuple):
    status: int | None
    reply: str  # short, and free of secrets


class Channel(Protocol):
    def check(self, url: str) -> str:
        """The subscriber's URL in its clean form. Raises Invalid."""

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        """Ends within a deadline. Raises RemoteError, which says whether to try again."""
