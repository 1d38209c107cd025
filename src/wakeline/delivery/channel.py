"""What a way of reaching a subscriber must do."""

from typing import NamedTuple, Protocol

from wakeline.catalog.entries import Subscription
from wakeline.model.errors import Invalid
from wakeline.model.firings import Firing

SUBSCRIBABLE = (
    "must start with http:// or https://, or be slack://channel/<id>, pagerduty://<key>, "
    "teams+<the workflow's URL> or mailto:<address>"
)


class Receipt(NamedTuple):
    status: int | None
    reply: str  # short, and free of secrets


class Channel(Protocol):
    def check(self, url: str) -> str:
        """The subscriber's URL in its clean form. Raises Invalid."""

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        """Ends within a deadline. Raises RemoteError, which says whether to try again."""


class OwnChannel:
    """One that Wakeline uses for its agents, and to which nobody can subscribe."""

    def check(self, url: str) -> str:
        raise Invalid(f"{SUBSCRIBABLE}; an agent is woken by its `trigger`")
