"""A subscriber's URL: which channel it names, and what of it is secret."""

import hashlib
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from wakeline.model.errors import Invalid
from wakeline.model.secrets import MASK, endpoint_secrets, mask_endpoint, origin_of

PAGERDUTY, TEAMS, MAIL = "pagerduty", "teams", "mailto"
BY_INCIDENT = (PAGERDUTY, TEAMS, MAIL)  # unless a subscription says otherwise
FOR_PEOPLE = ("slack", *BY_INCIDENT)

_CHANNELS = {
    **dict.fromkeys(("http", "https"), "webhook"),
    **dict.fromkeys(("teams+http", "teams+https"), TEAMS),
    "pagerduty+http": PAGERDUTY,
}
_PAGERDUTY_HOST = "events.pagerduty.com"
_PAGERDUTY_URL = re.compile(
    r"(pagerduty(?:\+http)?)://([a-z0-9]{32})(?:@([^/?#@\s]+))?/?", re.IGNORECASE | re.ASCII
)
_MAIL_ADDRESS = re.compile(
    r"[\w!#$&'*+=^`{|}~-]+(?:\.[\w!#$&'*+=^`{|}~-]+)*@[a-z0-9-]+(?:\.[a-z0-9-]+)*",
    re.IGNORECASE | re.ASCII,
)
_LONGEST_MAIL_ADDRESS = 254
_SHORTEST_SIGNATURE = 16


class PagerDutyService(NamedTuple):
    scheme: str
    routing_key: str
    host: str

    @classmethod
    def at(cls, url: str) -> "PagerDutyService":
        if not (match := _PAGERDUTY_URL.fullmatch(url.strip())):
            raise Invalid(
                "must be pagerduty:// and the integration key of 32 letters and digits; "
                "in the EU, add @events.eu.pagerduty.com"
            )
        return cls(match[1].lower(), match[2], (match[3] or _PAGERDUTY_HOST).lower())

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.routing_key}@{self.host}"

    @property
    def events_url(self) -> str:
        return f"{self.scheme.partition('+')[2] or 'https'}://{self.host}/v2/enqueue"


def channel_named_by(url: str) -> str:
    scheme = url.strip().partition(":")[0].lower()
    return _CHANNELS.get(scheme, scheme)


def teams_webhook(url: str) -> str:
    return url.strip().partition("+")[2]


def mail_address(text: str) -> str:
    if len(text) > _LONGEST_MAIL_ADDRESS or not _MAIL_ADDRESS.fullmatch(text):
        raise Invalid("must hold one address in ASCII, such as oncall@example.com")
    name, _, domain = text.partition("@")
    return f"{name}@{domain.lower()}"


def masked(url: str) -> str:
    """A mask that hides all that tells two subscribers apart is followed by a short digest."""
    channel = channel_named_by(url)
    if channel not in (PAGERDUTY, TEAMS):
        return url if channel == MAIL else mask_endpoint(url)
    mask = MASK + hashlib.sha256(url.encode()).hexdigest()[:6]
    if channel == PAGERDUTY:
        return PagerDutyService.at(url)._replace(routing_key=mask).url
    return f"{origin_of(url)}/{mask}"


def label_of(url: str) -> str:
    """What any reader may see of it. A webhook's path is often all that guards it."""
    return origin_of(url) if channel_named_by(url) == "webhook" else masked(url)


def secrets_in(url: str) -> list[str]:
    channel = channel_named_by(url)
    if channel == PAGERDUTY:
        return [PagerDutyService.at(url).routing_key]
    if channel == TEAMS:
        webhook = teams_webhook(url)
        values = [value for _, value in parse_qsl(urlsplit(webhook).query)]
        signatures = [value for value in values if len(value) >= _SHORTEST_SIGNATURE]
        return [webhook, *endpoint_secrets(webhook), *signatures]
    return endpoint_secrets(url)
