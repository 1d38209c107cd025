"""What a briefing is asked for, and what comes back."""

from dataclasses import dataclass, field
from typing import Any

from wakeline.connectors.conventions import MEMORY
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.outlines import Outline
from wakeline.model.records import Assessment
from wakeline.model.runs import FINDINGS_SOURCE
from wakeline.model.selection import SourceView
from wakeline.model.services import ServiceMap
from wakeline.model.triggers import DEFAULT_BUDGET, TriggerSpec


@dataclass(frozen=True)
class Cause:
    """Why a trigger fired."""

    trigger: TriggerSpec
    key: str
    observed: float | None  # None for a schedule
    window_end: Micros  # the event time at which the condition held
    # Of a storm: its entities and their values, the farthest past the threshold first.
    ranked: tuple[tuple[str, float | None], ...] = ()
    entities: int = 1


@dataclass(frozen=True)
class BriefingRequest:
    sources: tuple[SourceView, ...]  # all that may be shown, and nothing else
    selector: dict[str, str]  # the entity, as field to value; empty for a schedule
    at: Micros  # the moment that offsets count from, and the window's end
    window: Micros
    upto: Position  # later arrivals are ignored, so the same request gives the same text
    budget: int = DEFAULT_BUDGET
    cause: Cause | None = None  # None for a read
    incident: Outline | None = None  # set for a wake by incident
    project: str | None = None  # an id; None for a read across projects
    services: ServiceMap = field(default_factory=ServiceMap, compare=False)  # empty for a read

    @property
    def notes(self) -> tuple[SourceView, ...]:
        """The sources of what agents have concluded or remembered."""
        return tuple(
            source
            for source in self.sources
            if source.name == FINDINGS_SOURCE or source.source_type == MEMORY
        )

    @property
    def evidence(self) -> tuple[SourceView, ...]:
        """An agent's own conclusions are no evidence."""
        notes = {source.name for source in self.notes}
        return tuple(source for source in self.sources if source.name not in notes)

    @property
    def entity(self) -> str:
        if self.cause and self.cause.ranked:
            return self.cause.ranked[0][0]
        return self.cause.key if self.cause else ", ".join(self.selector.values())


@dataclass(frozen=True)
class Briefing:
    text: str
    data: dict[str, Any]  # the same content, as JSON
    headline: str = ""  # such as "payments: KeyError after deploy 1.1.0"; empty if nothing is clear
    assessment: Assessment | None = None  # None if the search for what changed failed
