"""A firing or a notice as an email in plain text."""

from email.message import EmailMessage
from email.policy import SMTP
from email.utils import parseaddr
from urllib.parse import unquote

from wakeline.catalog.entries import Subscription
from wakeline.delivery.channel import Receipt
from wakeline.delivery.notification import notification_of
from wakeline.model.errors import RemoteError
from wakeline.model.firings import TEST_KIND, Firing
from wakeline.model.settings import Settings
from wakeline.model.smtp import NO_SMTP
from wakeline.model.subscribers import MAIL, mail_address
from wakeline.model.times import to_datetime
from wakeline.net.guard import Guard

# Ids are set raw and not folded: a long one would be encoded, and no thread would form.
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")


class MailChannel:
    def __init__(self, settings: Settings, guard: Guard) -> None:
        self._settings = settings
        self._guard = guard

    def check(self, url: str) -> str:
        return f"{MAIL}:{mail_address(unquote(url.partition(':')[2]).strip().removeprefix('//'))}"

    async def send(self, subscription: Subscription, firing: Firing) -> Receipt:
        if (account := self._settings.smtp) is None:
            raise RemoteError(NO_SMTP, transient=True)
        from wakeline.delivery.smtp import submit  # its library would slow every start

        address = subscription.url.partition(":")[2]
        message = self._message(account.sender, address, subscription.name, firing)
        return await submit(account, self._guard, address, message.as_bytes())

    def _message(self, sender: str, to: str, subscription: str, firing: Firing) -> EmailMessage:
        """The same for every attempt, so that a mailbox can drop a repeat by its Message-ID."""
        said, outline = notification_of(firing, self._settings.public_url), firing.grounds.outline
        domain = parseaddr(sender)[1].partition("@")[2]
        thread = firing.thread or firing.grounds.follows or firing.dispatch_id
        root, own = (f"<{name}.{subscription}@{domain}>" for name in (thread, firing.dispatch_id))
        is_reply = firing.notice != TEST_KIND and bool(
            firing.notice or (outline and outline.occasion != "opened")
        )
        message = EmailMessage(_POLICY)
        message["From"], message["To"] = sender, to
        # The library would decode `=?utf-8?q?=0A?=` into a line break.
        message["Subject"] = ("Re: " if is_reply else "") + said.title.replace("=?", "= ?")
        message["Date"] = to_datetime(firing.fired_at)
        own = root if outline and not is_reply else own
        message.set_raw("Message-ID", own)
        for header in ("In-Reply-To", "References") if own != root else ():
            message.set_raw(header, root)
        message["Auto-Submitted"] = "auto-generated"
        text = "\n\n".join(filter(None, (*said.lead, said.link, said.briefing)))
        message.set_content(text, cte="quoted-printable")
        return message
