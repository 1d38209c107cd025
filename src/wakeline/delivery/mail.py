"""Mailing a subscriber from the server's SMTP account."""

from urllib.parse import unquote

from wakeline.catalog.entries import Subscription
from wakeline.delivery.channel import Receipt
from wakeline.model.errors import RemoteError
from wakeline.model.firings import Firing
from wakeline.model.settings import Settings
from wakeline.model.smtp import NO_SMTP
from wakeline.model.subscribers import MAIL, mail_address
from wakeline.net.guard import Guard


class MailChannel:
    def __init__(self, settings: Settings, guard: Guard) -> None:
        self._settings = settings
        self._guard = guard

    def check(self, url: str) -> str:
        return f"{MAIL}:{mail_address(unquote(url.partition(':')[2]).strip().removeprefix('//'))}"

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        if (account := self._settings.smtp) is None:
            raise RemoteError(NO_SMTP, transient=True)
        # Their libraries would slow every start.
        from wakeline.delivery.mail_message import message_of
        from wakeline.delivery.smtp import submit

        address = subscription.url.partition(":")[2]
        message = message_of(
            firing, account.sender, address, subscription.name, self._settings.public_url
        )
        return await submit(account, self._guard, address, message.as_bytes())
