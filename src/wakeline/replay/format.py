"""The export of a wake: gzipped lines of JSON. They are a heading, the events, and the wake.

The wake comes last, as it is redacted with what the events have shown to be personal.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

import msgspec

from wakeline.briefing.request import BriefingRequest, Cause
from wakeline.model.durations import Micros
from wakeline.model.events import Position
from wakeline.model.labels import Label
from wakeline.model.outlines import Outline
from wakeline.model.selection import SourceView
from wakeline.model.services import Declared, Learned, ServiceMap
from wakeline.model.settings import MIB
from wakeline.model.triggers import TriggerSpec

FORMAT = 1
MOST_EVENTS = 1_000_000
MOST_BYTES = 2048 * MIB  # of the events, before compression
LONGEST_LINE = 128 * MIB

_Time = Annotated[int, msgspec.Meta(ge=0, le=2**57)]


class Heading(msgspec.Struct):
    wakeline_export: int  # the format
    version: str = ""  # of the release that wrote it
    incident_id: str = ""


class EventLine(msgspec.Struct, gc=False):
    """As in `wakeline events export`."""

    id: Annotated[str, msgspec.Meta(pattern=r"^e[0-9]{1,18}$")]
    source: str
    key: str
    event_type: str
    text: str
    event_time: datetime
    ingest_time: datetime
    labels: dict[str, str]
    numbers: dict[str, float]
    payload: msgspec.Raw


class LabelShape(msgspec.Struct):
    name: str
    field: str | None  # None for a constant
    type: Literal["string", "number"]
    primary: bool


class SourceShape(msgspec.Struct):
    """What a briefing must know of a source. The events carry the labels' values."""

    name: str
    source_type: str
    labels: list[LabelShape]
    own: dict[str, str]
    own_key: str | None
    project: str | None

    @classmethod
    def of(cls, view: SourceView) -> Self:
        labels = [LabelShape(one.name, one.field, one.type, one.primary) for one in view.labels]
        return cls(view.name, view.source_type, labels, dict(view.own), view.own_key, view.project)

    @property
    def view(self) -> SourceView:
        labels = (
            Label(**msgspec.structs.asdict(one), const=None if one.field else "0")
            for one in self.labels
        )
        return SourceView(
            self.name,
            tuple(labels),
            own=self.own,
            own_key=self.own_key,
            project=self.project,
            source_type=self.source_type,
        )


class Circumstances(msgspec.Struct):
    """What a briefing request has from events and from the map of services."""

    selector: dict[str, str]
    key: str
    ranked: tuple[tuple[str, float | None], ...]
    incident: Outline | None
    learned: Learned
    declared: list[Declared]


class Request(msgspec.Struct):
    sources: list[SourceShape]
    trigger: dict[str, Any]
    circumstances: Circumstances
    at: _Time
    window: _Time
    upto: Annotated[Position, msgspec.Meta(ge=0, le=2**62)]
    observed: float | None
    window_end: Micros
    entities: int

    def rebuilt(self) -> BriefingRequest:
        spec, known = TriggerSpec.model_validate(self.trigger), self.circumstances
        return BriefingRequest(
            sources=tuple(one.view for one in self.sources),
            selector=known.selector,
            at=self.at,
            window=self.window,
            upto=self.upto,
            budget=spec.emit.budget,
            cause=Cause(
                spec, known.key, self.observed, self.window_end, known.ranked, self.entities
            ),
            incident=known.incident,
            project=spec.project,
            services=ServiceMap(known.learned, known.declared),
        )


class Suspect(msgspec.Struct, frozen=True):
    entity: str


class Conclusion(msgspec.Struct):
    """The part of a briefing's JSON by which two briefings are compared."""

    verdict: str = "unclear"
    suspects: list[Suspect] = []


class Sent(msgspec.Struct):
    payload: str
    briefing: dict[str, Any]


class Confirmed(msgspec.Struct):
    entity: str  # that should be the first suspect; empty if the feedback names none
    cause: str = ""
    fix: str = ""


class Wake(msgspec.Struct):
    events: int  # in the lines before
    dispatch_id: str
    request: Request
    sent: Sent
    confirmed: Confirmed | None = None
    warnings: list[str] = []  # why a replay may differ


class LastLine(msgspec.Struct):
    wake: Wake
