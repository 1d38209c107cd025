"""One thing that changed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from wakeline.briefing.wording import SEPARATOR, offset, quoted, safe, utc
from wakeline.model.durations import Micros
from wakeline.model.events import Position, StoredEvent, event_id
from wakeline.model.times import iso
from wakeline.store.events.fragments import Marking

WEAKEST = 0.15  # the score below which a change is dropped
CHART_POINTS = 40


class Kind(StrEnum):
    SHIFT = "shift"
    NEW_PATTERN = "new_pattern"
    SURGE = "surge"
    GONE_PATTERN = "gone_pattern"
    DROP = "drop"
    STATE = "state"
    SILENCE = "silence"
    LABEL = "label"
    RARE_EVENT = "rare_event"
    ORIGIN = "origin"


class Symptom(StrEnum):
    """Slowness and failure spread to callers; the others stay where they arise."""

    SLOW = "slow"
    FAILING = "failing"
    STRAINED = "strained"
    ODD = "odd"
    NONE = "none"  # a possible cause, or a detail of a symptom


@dataclass(eq=False)
class Change:
    kind: Kind
    symptom: Symptom
    entity: str
    source: str
    summary: str  # already safe to show
    score: float  # about 1 for a plain, lasting change for the worse
    onset: Micros
    until: Micros | None = None  # None while it lasts
    topic: str = ""  # equal for the same change in different entities
    amount: float = 0  # how far a number moved, in its own unit
    reach: float = 0  # how far it or its tail did, whichever is further
    positions: list[Position] = field(default_factory=list)
    example: StoredEvent | None = None  # the event at the first position
    marking: Marking | None = None  # selects the entity's slow or failing events
    details: dict[str, Any] = field(default_factory=dict)
    chart: Callable[[], dict[str, Any]] = dict  # drawn only for the few changes that are shown

    def render(self, at: Micros, quote_length: int) -> tuple[str, dict[str, Any]]:
        when = offset(self.onset, at)
        if self.kind is Kind.RARE_EVENT or self.until == self.onset:
            when = f"at {when}"
        else:
            when = f"from {when} to {offset(self.until, at)}" if self.until else f"since {when}"
        text = f"{self.summary}{'' if self.kind is Kind.RARE_EVENT else ','} {when}"
        if self.example and self.kind not in (Kind.SHIFT, Kind.LABEL):
            text += f": {quoted(self.example.text, quote_length)}"
        ids = [event_id(position) for position in dict.fromkeys(self.positions)]
        line = f"{text}{SEPARATOR}[{safe(self.source)}] {utc(self.onset, at)} {' '.join(ids)}"
        return line.rstrip(), {
            "kind": self.kind.value,
            "entity": safe(self.entity),
            "source": safe(self.source),
            "text": text,
            "onset": iso(self.onset),
            "until": iso(self.until) if self.until else None,
            "event_ids": ids,
            **self.details,
            **self.chart(),
        }
