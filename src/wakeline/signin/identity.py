"""What a sign-in starts and ends with. Nothing here is slow to import."""

import secrets

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.errors import Invalid
from wakeline.net.guard import is_loopback
from wakeline.net.urls import parse_url

DISCOVERY_PATH = "/.well-known/openid-configuration"


def _random() -> str:
    return secrets.token_urlsafe(32)


class Attempt(msgspec.Struct, frozen=True):
    """What a browser holds, sealed, while it is at the provider."""

    redirect_uri: str
    next_page: str
    began_at: Micros
    state: str = msgspec.field(default_factory=_random)
    nonce: str = msgspec.field(default_factory=_random)
    verifier: str = msgspec.field(default_factory=_random)


class Identity(msgspec.Struct, frozen=True):
    sub: str  # the provider's id of the person
    name: str
    groups: list[str]
    refresh_token: str | None


def secure_url(text: str) -> str:
    url = parse_url(text)
    if url.scheme != "https" and not is_loopback(url.host):
        raise Invalid("must use https, unless it is on this machine")
    if url.userinfo:
        raise Invalid("must not hold a user or a password")
    return text
