"""An entity's events as lines, with repeats folded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from wakeline.briefing import vocabulary
from wakeline.briefing.reading.scope import outcome_labels
from wakeline.briefing.reading.severity import Severity, severity_of
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.wording import SEPARATOR, offset, safe, safe_value, utc, with_its_end
from wakeline.connectors.conventions import METRIC, PARENT_SPAN_ID, PEER, SPAN_ID, STATUS, TRACE_ID
from wakeline.connectors.stack_traces import is_frame
from wakeline.model.deadline import Deadline
from wakeline.model.durations import Micros, parse_duration
from wakeline.model.events import Position, StoredEvent
from wakeline.model.filters import equal_to
from wakeline.model.selection import Selection
from wakeline.model.times import iso
from wakeline.model.triggers import TriggerSpec
from wakeline.model.values import plain_number
from wakeline.store.events.folds import Fold, Folded, Folding
from wakeline.store.events.fragments import Marking, Subject
from wakeline.store.events.store import EventStore

_LABELS_LENGTH = 320
_SHORT_LINE = 100


class Interest(Enum):
    NOTABLE = auto()  # it fired, or it tells of trouble or of a change
    ORDINARY = auto()
    ROUTINE = auto()  # a healthy span, or a metric's point
    NONE = auto()  # a stack trace's frame


@dataclass(frozen=True)
class Entry:
    """One event, or the first of several that are alike."""

    event: StoredEvent
    count: int = 1
    last: StoredEvent | None = None
    fired: bool = False
    varied: bool = False

    @property
    def events(self) -> tuple[StoredEvent, ...]:
        return (self.event, self.last) if self.last else (self.event,)

    @property
    def interest(self) -> Interest:
        event = self.event
        outcome = " ".join(v for name, v in event.labels.items() if vocabulary.is_outcome(name))
        if METRIC in event.labels or (event.event_type == "span" and outcome == "ok"):
            return Interest.ORDINARY if self.fired else Interest.ROUTINE
        is_bad = vocabulary.tells_of_failure(event.text)
        severity = severity_of(outcome, event.event_type, event.text, sounds_bad=is_bad)
        if (
            self.fired
            or severity > Severity.WARNING
            or (not outcome and vocabulary.sounds_like_a_change(event.text))
        ):
            return Interest.NOTABLE
        return Interest.NONE if is_frame(event.text) else Interest.ORDINARY

    def render(self, at: Micros, text_length: int) -> tuple[str, dict[str, Any]]:
        event, last = self.event, self.last
        source, text = safe(event.source), with_its_end(event.text, text_length)
        labels = _labels(event, min(text_length, _LABELS_LENGTH))
        parts = [f"[{offset(event.event_time, at)}] [{source}] {text}"]
        if labels:
            parts.append("  ".join(f"{name}={value}" for name, value in labels.items()))
        parts.append(f"{utc(event.event_time, at)} {event.id}")
        data = {
            "id": event.id,
            "time": iso(event.event_time),
            "source": source,
            "text": text,
            "labels": labels,
            "count": self.count,
            "fired": self.fired,
        }
        if last:
            last_text = news = safe(last.text, text_length // 2)
            if last.text == event.text:
                shown = _labels(last, min(text_length, _LABELS_LENGTH)).items()
                news = "  ".join(f"{n}={v}" for n, v in shown if v != labels.get(n, v))
            parts.append(
                f"first of {self.count:,} {'similar' if self.varied else 'alike'}, "
                f"last {offset(last.event_time, at)} {last.id}" + (f": {news}" if news else "")
            )
            data["last"] = {"id": last.id, "time": iso(last.event_time), "text": last_text}
        return SEPARATOR.join(parts), data


@dataclass
class Timeline:
    entries: list[Entry] = field(default_factory=list)  # the most worth showing first
    totals: dict[str, int] = field(default_factory=dict)  # events by source, shown or not
    selector: dict[str, str] | None = None  # set if it is not of the request's own entity

    @property
    def fired(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.fired]


def timelines(
    store: EventStore, requests: Sequence[BriefingRequest], deadline: Deadline
) -> list[Timeline]:
    """For one read, or for firings that differ only in their entity."""
    first = requests[0]
    since = start = first.at - first.window
    marking = firing_events(first.cause.trigger) if first.cause else None
    subjects = [subject_of(request) for request in requests]
    if marking:
        start = min(since, min(subject.marked_until for subject in subjects) - marking.window)
    # A firing's values came from the store and match as they are; a reader's were typed.
    fields, filters = (tuple(first.selector), ()) if first.cause else ((), equal_to(first.selector))
    folding = Folding(
        since,
        first.budget // _SHORT_LINE,
        fields,
        marking,
        outcome_labels(first.sources),
        vocabulary.TONES,
    )
    selection = Selection(first.sources, start, first.at, upto=first.upto, filters=filters)
    return fold(store, selection, subjects, folding, deadline)


def service_timelines(
    store: EventStore, requests: Sequence[BriefingRequest], names: Sequence[str], deadline: Deadline
) -> list[Timeline]:
    """For each request, the events of a service under all its keys, or else the calls to it."""
    first = requests[0]
    since = first.at - first.window
    selection = Selection(first.evidence, since, first.at, upto=first.upto)
    keys = {
        name: request.services.keys_of(name) for name, request in zip(names, requests, strict=True)
    }
    found: dict[str, Timeline] = {}
    has_peers = any(PEER in source.types for source in first.sources)
    for label in ("key_value", PEER) if has_peers else ("key_value",):
        if wanted := [name for name in keys if name not in found or not found[name].totals]:
            subjects = [Subject((name,), aliases=tuple(keys[name][1:])) for name in wanted]
            folding = Folding(
                since,
                first.budget // _SHORT_LINE,
                (label,),
                None,
                outcome_labels(first.sources),
                vocabulary.TONES,
            )
            for name, one in zip(
                wanted, fold(store, selection, subjects, folding, deadline), strict=True
            ):
                held = one.entries[0].event if one.entries else None
                value = held.labels.get(label, held.key) if held else name
                found[name] = replace(one, selector={label: value})
    return [found[name] for name in names]


def fold(
    store: EventStore,
    selection: Selection,
    subjects: Sequence[Subject],
    folding: Folding,
    deadline: Deadline,
) -> list[Timeline]:
    """A timeline for each subject, in two queries however many they are."""
    folds = store.folds.of(selection, subjects, folding, deadline.left())
    wanted = sorted(
        {position for own in folds for one in own.folds for position in _positions(one)}
    )
    events = store.reads.at(Selection(selection.sources), wanted, seconds=deadline.left())
    by_position = {event.position: event for event in events}
    return [_timeline(own, by_position) for own in folds]


def subject_of(request: BriefingRequest) -> Subject:
    if cause := request.cause:
        return Subject(tuple(request.selector.values()), cause.window_end)
    return Subject()


def firing_events(trigger: TriggerSpec) -> Marking | None:
    """The events that pushed the condition over its threshold. A schedule has none."""
    condition = trigger.condition
    if not (condition.window and condition.predicate):
        return None
    filters = (*trigger.filters, *trigger.telling_filters)
    return Marking(tuple(trigger.sources), parse_duration(condition.window), filters)


def _positions(one: Fold) -> tuple[Position, ...]:
    """All of a small fold, as two deploys that differ in a number are both news; else its ends."""
    if not one.varied and one.events <= len(one.newest):
        return one.newest
    return one.first, one.newest[0]


def _timeline(folded: Folded, events: Mapping[Position, StoredEvent]) -> Timeline:
    entries, repeats = [], []
    for one in folded.folds:
        found = [events[position] for position in _positions(one) if position in events]
        if len(found) == one.events:
            singles = [Entry(event, fired=one.marked) for event in found]
            entries += singles[:1]
            repeats += singles[1:]
        elif found:
            entries.append(Entry(found[0], one.events, found[-1], one.marked, one.varied))
    return Timeline(entries + repeats, folded.totals)


def _labels(event: StoredEvent, room: int) -> dict[str, str]:
    numbers = {name: str(plain_number(number)) for name, number in event.numbers.items()}
    shown = {}
    # Ids are in the payload, and only a failure's trace is worth looking up.
    went_well = event.labels.get(STATUS) == "ok" or event.labels.get("level") in ("debug", "info")
    hidden = (SPAN_ID, PARENT_SPAN_ID, *[TRACE_ID] * went_well)
    for name, value in (event.labels | numbers).items():
        if name in hidden:
            continue
        name, value = safe(name), safe_value(name, value)
        room -= len(name) + len(value) + 3
        if room >= 0:
            shown[name] = value
    return shown
