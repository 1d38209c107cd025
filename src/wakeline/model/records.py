"""An incident's record: what its briefing suspected, and what people say of it.

It is apart from the incident, as people write to it at any time, and as it can outlive it.
"""

from typing import Literal

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.fingerprints import Fingerprint


class NamedSuspect(msgspec.Struct, frozen=True):
    entity: str
    text: str  # the case against it, in a line


class Assessment(msgspec.Struct, frozen=True):
    """What one briefing made of an incident."""

    verdict: str
    suspects: tuple[NamedSuspect, ...] = ()  # the likeliest first
    fingerprint: Fingerprint | None = None
    dispatch_id: str = ""
    origin: str = ""  # the incident's at that time
    is_of_wake: bool = False  # and not of one member's firing

    @property
    def weight(self) -> tuple[bool, ...]:
        return self.fingerprint is not None, self.is_of_wake, bool(self.suspects)


class Feedback(msgspec.Struct, frozen=True):
    at: Micros
    by: str
    suspect: str = ""  # the one that was confirmed
    cause: str = ""  # confirmed; empty if nobody knows it
    fix: str = ""
    fix_by: str = ""
    first_was_right: bool | None = None  # None if nobody said, or no cause was offered

    @property
    def is_about_cause(self) -> bool:
        """It may give only the fix."""
        return bool(self.cause) or self.first_was_right is not None


class Remark(msgspec.Struct, frozen=True):
    """A line that somebody has added to the history."""

    at: Micros
    by: str
    what: Literal["note", "owner", "feedback"]
    text: str


class Record(msgspec.Struct):
    incident: str
    project: str
    opened_at: Micros
    assessment: Assessment | None = None
    owner: str = ""
    feedback: Feedback | None = None
    remarks: list[Remark] = []

    @property
    def fingerprint(self) -> Fingerprint | None:
        return self.assessment.fingerprint if self.assessment else None

    @property
    def suspects(self) -> tuple[NamedSuspect, ...]:
        return self.assessment.suspects if self.assessment else ()

    @property
    def notes(self) -> list[Remark]:
        return [one for one in self.remarks if one.what == "note"]

    @property
    def teaches(self) -> bool:
        """Whether it has a confirmed cause or a fix to pass on."""
        return bool(self.feedback and (self.feedback.cause or self.feedback.fix))

    def is_improved_by(self, new: Assessment) -> bool:
        """A reminder's briefing no longer sees the onset, so of two equal ones the first stays."""
        if not (old := self.assessment):
            return True
        if self.teaches and old.fingerprint and new.origin != old.origin:
            return False  # or the cause and the fix would be told of another fault
        return new.weight > old.weight or (new.weight == old.weight and new.origin != old.origin)

    def remark(self, remark: Remark, most: int) -> None:
        """Notes all stay, and the newest `most` of the others."""
        self.remarks.append(remark)
        if len(others := [one for one in self.remarks if one.what != "note"]) > most:
            self.remarks.remove(others[0])

    def absorb(self, merged: "Record") -> None:
        """Feedback brings along the evidence that it was given on."""
        if merged.fingerprint and (not self.fingerprint or (merged.feedback and not self.feedback)):
            self.assessment = merged.assessment
        self.assessment = self.assessment or merged.assessment
        self.owner = self.owner or merged.owner
        self.feedback = self.feedback or merged.feedback
        self.remarks = sorted([*self.remarks, *merged.remarks], key=lambda one: one.at)
