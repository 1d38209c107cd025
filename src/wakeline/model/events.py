"""The event, before and after it is stored."""

import hashlib
import re

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.errors import Invalid

# An HTTP status of 400 or more in a line of text, in the syntax that RE2 and Python share.
FAILED_STATUS = (
    r'(?:HTTP/[0-9.]+"? |(?:GET|POST|PUT|PATCH|DELETE|HEAD) [^ ]+ (?:-> )?'
    r'|[Ss]tatus(?:[_ ]?[Cc]ode)?"?[=:]? ?"?)(4[0-2][0-9]|499|5[02][0-9])(?:[^0-9A-Za-z.]|[.]?$)'
)
MAX_TEXT_LENGTH = 2000
# A span is exported at its end. One that took longer than this is timed by its end, or it would
# be outside every trigger's window before it arrived.
LONG_SPAN_MS = 60_000
# The source, trigger, project and lane of the watchdog's probes. No user can give this name.
PROBE = "~watchdog"

Position = int  # the order of arrival; never reused
Identity = int  # a 64-bit hash of what makes an item the same item


class Event(msgspec.Struct, gc=False):
    """An event on its way to the store, which adds its position and arrival time."""

    source: str
    event_time: Micros | None  # None, or a time in the future, becomes the arrival time
    event_type: str
    key: str
    text: str
    labels: dict[str, str]
    numbers: dict[str, float]
    payload: str  # JSON, as received
    identity: Identity | None = None
    mapping: int = 0  # the version of the source's labels that made it
    # How long its source went unpolled; this does not count as lateness. Imported history has
    # None, so it is neither timely nor late, and no trigger counts it.
    waited: Micros | None = 0
    repeat_after: Micros = 0  # as in the connector's record; not stored
    identifies_request: bool = False  # the same
    arrival: Micros | None = None  # set only for imported history


class StoredEvent(msgspec.Struct, frozen=True):
    position: Position
    source: str
    event_time: Micros
    arrival: Micros
    event_type: str
    key: str
    text: str
    labels: dict[str, str]
    numbers: dict[str, float]
    payload: str | None  # only when asked for

    @property
    def id(self) -> str:
        return event_id(self.position)


def event_id(position: Position) -> str:
    return f"e{position}"


def parse_event_id(text: str, field: str | None = None) -> Position:
    match = re.fullmatch(r"[eE]?([0-9]{1,18})", text.strip())
    if not match:
        raise Invalid(f"{text[:40]!r} is not an event id, which looks like e1234", field=field)
    return int(match[1])


def identity_of(content: str | bytes) -> Identity:
    data = content.encode() if isinstance(content, str) else content
    digest = hashlib.blake2b(data, digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
