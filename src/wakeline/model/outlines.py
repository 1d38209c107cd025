"""An incident as it is described in a wake."""

from typing import Literal

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.events import Position

Severity = Literal["info", "warning", "critical"]
Occasion = Literal["opened", "escalated", "reminder"]


class Origin(msgspec.Struct, frozen=True):
    """Where failing or slow calls end: a service, or a dependency that sends nothing itself."""

    service: str
    env: str = ""
    symptom: Literal["failing", "slow", "unknown"] = "unknown"
    error: str = ""  # such as "KeyError: 'EUR'"
    since: Micros = 0
    last: Micros = 0
    victims: tuple[str, ...] = ()  # the services whose bad calls lead there
    example: Position | None = None  # the event that shows it best, such as the deepest bad span
    # What else points there: traces, an error's text or callee field, or only an alert of its own.
    evidence: Literal["traces", "text", "alert"] = "alert"
    kind: str = ""  # of the error, such as "KeyError"
    is_slow: bool = False  # a failure can be slow too
    mentions: tuple[str, ...] = ()  # words of its alert's text that may be services
    aliases: tuple[str, ...] = ()  # its address, host or kind of database
    delay_ms: float = 0  # how much longer than usual its calls take
    version: str = ""  # of the service whose spans are the deepest
    operations: tuple[str, ...] = ()  # of the spans at which the calls end


class Member(msgspec.Struct, frozen=True):
    """One alert of the incident."""

    trigger: str
    key: str
    service: str
    name: str  # the sender's name for it, or else the trigger's
    severity: Severity
    joined_at: Micros
    reason: str  # why it is in the incident, in words
    events: tuple[Position, ...] = ()  # a few of those that raised it, newest first


class Escalation(msgspec.Struct, frozen=True):
    """Why a subscriber that lets the agent go first is told."""

    reason: Literal["unacknowledged", "agent"]
    text: str  # a clause
    finding: str = ""  # the newest of an agent, after its name

    @property
    def paragraphs(self) -> list[str]:
        found = [f"Finding of {self.finding}"] if self.finding else []
        return [f"Escalated, as {self.text.rstrip('.')}.", *found]


class Outline(msgspec.Struct, frozen=True):
    title: str  # from the alerts and the origin alone; a briefing's headline is better
    severity: Severity
    occasion: Occasion
    origin: Origin
    members: tuple[Member, ...]  # the first ones
    member_count: int
    elsewhere: tuple[str, ...] = ()  # the origins of the project's other open incidents
    note: str = ""  # such as that the alerts were grouped without their traces
    escalation: Escalation | None = None
    page: str = ""  # the merged incident whose page in PagerDuty this one carries on
