"""The server's account at an SMTP server."""

import base64
from dataclasses import dataclass, field
from email.utils import parseaddr
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from wakeline.model.errors import Invalid
from wakeline.model.subscribers import mail_address

NO_SMTP = "there is no SMTP server; set WAKELINE_SMTP_URL and WAKELINE_SMTP_FROM"
STARTTLS, TLS, UNENCRYPTED = "smtp", "smtps", "smtp+plain"

_PORTS = {STARTTLS: 587, TLS: 465, UNENCRYPTED: 25}


@dataclass(frozen=True)
class SmtpAccount:
    url: str
    sender: str  # an address, with or without a name
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    @property
    def scheme(self) -> str:
        return urlsplit(self.url).scheme

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or _PORTS[self.scheme]

    def secrets(self) -> list[str]:
        """The password, also as AUTH LOGIN and AUTH PLAIN send it."""
        if not self.password:
            return []
        sent = self.password, f"\0{self.user}\0{self.password}"
        return [self.password, *(base64.b64encode(one.encode()).decode() for one in sent)]


def _checked_url(text: str) -> str:
    if "@" in text:
        raise Invalid("must hold no login; set WAKELINE_SMTP_USER and WAKELINE_SMTP_PASSWORD")
    try:
        url = urlsplit(text)
        is_valid = url.scheme in _PORTS and bool(url.hostname) and url.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or url.path.strip("/") or url.query:
        raise Invalid(
            "must be smtp://host:587 for STARTTLS, smtps://host:465 for TLS, "
            "or smtp+plain://host:25 for neither"
        )
    return text


def _checked_sender(text: str) -> str:
    mail_address(parseaddr(text)[1] if text.isprintable() else "")
    return text


SmtpUrl = Annotated[str, AfterValidator(_checked_url)]
Sender = Annotated[str, AfterValidator(_checked_sender)]
