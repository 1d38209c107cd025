"""An incident: one outage, with the alerts that it has raised across triggers and services."""

from typing import Any, Literal

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.episodes import Ending, Episode, Note, add_note
from wakeline.model.events import Position, identity_of
from wakeline.model.outlines import Origin, Severity
from wakeline.model.services import Service

Happening = Literal["raised", "fired", "cleared", "ended"]


class AlertChange(msgspec.Struct):
    """What a trigger tells of an alert, in the transaction that stores its own decision."""

    what: Happening
    at: Micros
    trigger: str
    episode: str
    key: str | None = None  # the entity's; None for all of the episode
    sender_id: str = ""  # a sender's `alert_id`
    # Of one that is raised or has fired:
    selector: dict[str, str] = {}
    window_end: Micros = 0
    observed: float | None = None
    events: list[Position] = []  # a few of those that made the condition hold, newest first
    condition: str = ""
    severity: Severity = "critical"
    covers_all_envs: bool = False  # its trigger judges all environments as one
    silence: str = ""
    is_repeat: bool = False  # its sender has told of it before
    storm: str = ""  # the key of its storm
    reason: str = ""  # why it is in that storm
    dispatch_id: str = ""
    # Of one that has ended:
    ending: Ending | None = None
    by: str = ""

    @classmethod
    def end_of(cls, episode: Episode) -> "AlertChange":
        by = episode.notes[-1].detail if episode.ending == "user" else ""
        at = episode.resolved_at or 0
        return cls("ended", at, episode.trigger, episode.id, ending=episode.ending, by=by)

    @property
    def is_about_events(self) -> bool:
        return self.what in ("raised", "fired")

    @property
    def alert_id(self) -> str:
        return f"alr_{identity_of(repr((self.episode, self.key, self.sender_id))) % 2**64:016x}"


class Alert(msgspec.Struct):
    """A trigger's condition holding for an entity, or a sender's own alert, in one incident.

    A service that two outages hurt has its alert in both.
    """

    id: str
    incident: str
    trigger: str
    episode: str
    key: str
    sender_id: str
    selector: dict[str, str]
    name: str  # the sender's name for it, or else the trigger's
    service: Service
    severity: Severity
    joined_at: Micros
    says: str = ""  # what is wrong, in a few words
    reason: str = ""  # why it is in the incident; empty for the one that opened it
    raised_at: Micros = 0  # last
    window_end: Micros = 0
    observed: float | None = None
    events: list[Position] = []
    source: str = ""  # of the newest of those, when it was first raised
    symptom: str = ""  # `failing` or `slow` if it is about such calls, which it then follows
    covers_all_envs: bool = False
    is_pinned: bool = False  # a user or a storm put it here
    is_acknowledged: bool = False
    silence: str = ""
    cleared_at: Micros | None = None  # None while it holds
    ended_at: Micros | None = None
    ending: Ending | Literal["moved"] | None = None

    @property
    def label(self) -> str:
        return f"{self.name} on {self.key}"

    @property
    def is_holding(self) -> bool:
        return self.cleared_at is None and self.ended_at is None

    @property
    def may_wake(self) -> bool:
        return not (self.silence or self.is_acknowledged)


class Told(msgspec.Struct, frozen=True):
    """The last wake of one subscriber."""

    at: Micros
    severity: Severity
    page: str = ""  # the merged incident that first woke it, unless this one did


class Waiting(msgspec.Struct, frozen=True):
    """A subscriber that the incident concerns, and that is told only if it escalates."""

    since: Micros


class Incident(msgspec.Struct):
    id: str  # that of the episode that opened it, unless another incident has it
    project: str
    trigger: str  # and key, of the alert that opened it
    key: str
    opened_at: Micros
    title: str
    severity: Severity
    origins: list[Origin]  # the first is the likeliest; the others follow from it, or were merged
    entities: int = 0
    services: list[str] = []  # the first ones, of its alerts
    firings: int = 0
    fired_at: Micros | None = None
    wakes: int = 0  # by incident
    woke_at: Micros | None = None
    told: dict[str, Told] = {}  # by subscription
    waiting: dict[str, Waiting] = {}  # by subscription
    declared: dict[str, Any] = {}  # the spec of the trigger in its last wake
    held_until: Micros | None = None  # its first wake waits for spans that are on their way
    caveat: str = ""  # about how its alerts were grouped
    acknowledged_at: Micros | None = None
    acknowledged_by: str | None = None
    resolved_at: Micros | None = None
    ending: Ending | None = None
    merged_into: str | None = None
    absorbed: list[str] = []  # the incidents that were merged into it
    notes: list[Note] = []

    @property
    def origin(self) -> Origin:
        return self.origins[0]

    @property
    def lineage(self) -> list[str]:
        """The ids under which its wakes are stored."""
        return [self.id, *self.absorbed]

    def page_of(self, subscription: str) -> str | None:
        """The incident that names the subscriber's page; None if it was not woken."""
        told = self.told.get(subscription)
        return (told.page or self.id) if told else None

    def note(self, note: Note) -> None:
        add_note(self.notes, note)

    def last_note(self, *steps: str) -> Note | None:
        return next((one for one in reversed(self.notes) if one.what in steps), None)


class Explanation(msgspec.Struct, frozen=True):
    """What a briefing made of an incident."""

    origin: str  # the incident's at that time; once that has moved, this is out of date
    headline: str
    suspect: str
    evidence: str
    dispatch_id: str
