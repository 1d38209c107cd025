"""An episode: one stretch in which a trigger's condition holds for an entity, or for a storm.

Cooldowns, `repeat` and firings go by episode. Incidents are made of what episodes tell them.
"""

from typing import Literal

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.outlines import Severity

Group = tuple[str, ...]  # an entity's values for the trigger's `group_by`

# Why a condition that held woke nobody.
Obstacle = Literal["gathering", "acknowledged", "already_woken", "cooling_down", "silenced"]
Ending = Literal[
    "clear",
    "sender",
    "expired",
    "superseded",
    "user",
    "merged",
    "trigger_changed",
    "trigger_removed",
]
Step = Literal[
    "opened",
    "joined",
    "left",
    "origin",
    "severity",
    "woke",
    "taken",
    "escalated",
    "merged",
    "split",
    "resolved",
]

_MOST_NOTES = 200


class SenderAlert(msgspec.Struct):
    """An alert that its sender says is firing."""

    position: Position  # of its last message
    severity: Severity
    heard_at: Micros
    labels: dict[str, str | None] = {}  # those that silences have asked about
    is_silenced: bool = False  # as its incident was last told
    is_new: bool = False  # its sender says that it is no reminder


class Observation(msgspec.Struct, gc=False):
    """What one arrival of events said about one entity."""

    at: Micros
    group: Group
    holds: bool = False  # in some window with one of those events
    still: bool = False  # in the newest such window
    end: Micros = 0  # of the newest window that holds
    newest: Micros | None = None  # the end of the newest window; None if none was evaluated
    firing: dict[str, SenderAlert] = {}  # by id
    resolved: tuple[str, ...] = ()  # after those


class Entity(msgspec.Struct):
    """An entity for which the condition holds, or held in an episode that is still open."""

    key: str
    selector: dict[str, str]
    since: Micros  # the condition has held without a break from here
    until: Micros  # and is taken to hold up to here
    seen_at: Micros  # when it was last seen to hold
    end: Micros  # of the window that held then
    newest: Micros
    episode: str = ""  # empty while it waits out `for`
    joined_at: Micros = 0
    alerts: dict[str, SenderAlert] = {}  # by id
    sender_resolved: bool = False
    # A silence that has kept it out of every wake of its storm.
    silenced_by: str = msgspec.field(default="", name="hushed_by")
    # Labels that all events of its window share, as of `described_at`; None for those that differ.
    labels: dict[str, str | None] = {}
    described_at: Micros = 0
    told: Literal["", "raised", "silenced"] = ""  # what its incident was last told; "" is clear


class Note(msgspec.Struct):
    """A line of a history. Repeats in a row are counted on one."""

    at: Micros
    what: Obstacle | Step
    detail: str = ""
    until: Micros | None = None
    count: int = 1


class Episode(msgspec.Struct):
    id: str
    trigger: str
    project: str
    key: str  # its entity's, or the storm's
    opened_at: Micros
    entities: int = 0
    wakes: int = 0
    woke_at: Micros | None = None
    severity: Severity = "critical"  # the highest that it has fired for
    owed_at: Micros | None = None  # when to try to wake again without waiting for an event
    gathering: bool = False
    acknowledged_at: Micros | None = None
    acknowledged_by: str | None = None
    resolved_at: Micros | None = None
    ending: Ending | None = None
    notes: list[Note] = []

    def end(self, at: Micros, ending: Ending, by: str = "") -> None:
        self.resolved_at, self.ending, self.owed_at = at, ending, None
        self.note(Note(at, "resolved", by or ending))

    def note(self, note: Note) -> None:
        add_note(self.notes, note)


def add_note(notes: list[Note], note: Note) -> None:
    last = notes[-1] if notes else None
    if last and (last.what, last.detail) == (note.what, note.detail) and note.what != "woke":
        last.count += 1
        last.until = note.until
    else:
        notes.append(note)
        del notes[1 : -_MOST_NOTES + 1]
