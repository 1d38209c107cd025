"""A firing or a notice as an email in plain text."""

from email.message import EmailMessage
from email.policy import SMTP
from email.utils import parseaddr

from wakeline.delivery.notification import notification_of
from wakeline.model.firings import TEST_KIND, Firing
from wakeline.model.times import to_datetime

# Ids are set raw and not folded: a long one would be encoded, and no thread would form.
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")


def message_of(
    firing: Firing, sender: str, to: str, subscription: str, public_url: str | None
) -> EmailMessage:
    """The same for every attempt, so that a mailbox can drop a repeat by its Message-ID."""
    said, outline = notification_of(firing, public_url), firing.grounds.outline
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
