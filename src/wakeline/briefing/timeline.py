"""An entity's events as lines, with repeats folded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeline.briefing import vocabulary
from wakeline.briefing.deadline import Deadline
from wakeline.briefing.request import BriefingRequest
from wakeline.briefing.wording import SEPARATOR, offset, safe, safe_value, utc
from wakeline.model.durations import Micros, parse_duration
from wakeline.model.events import Position, StoredEvent
from wakeline.model.filters import Filter, equal_to
from wakeline.model.selection import Selection, SourceView
from wakeline.model.times import iso
from wakeline.model.triggers import Predicate, TriggerSpec
from wakeline.model.values import plain_number
from wakeline.store.events.folds import Firing, Fold, Folding, Subject
from wakeline.store.events.store import EventStore

_TEXT_LENGTH = 400
_LABELS_LENGTH = 320
_SHORT_LINE = 100
_FILTER_OPS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}


@dataclass(frozen=True)
class Entry:
    """One event, or the first of several that are alike."""

    event: StoredEvent
    count: int = 1
    last: StoredEvent | None = None
    fired: bool = False
    varied: bool = False

    def render(self, at: Micros, text_length: int = _TEXT_LENGTH) -> tuple[str, dict[str, Any]]:
        event, last = self.event, self.last
        text = safe(event.text, text_length)
        labels = _labels(event, min(text_length, _LABELS_LENGTH))
        parts = [f"[{offset(event.event_time, at)}] [{safe(event.source)}] {text}"]
        if labels:
            parts.append("  ".join(f"{name}={value}" for name, value in labels.items()))
        parts.append(f"{utc(event.event_time, at)} {event.id}")
        data = {
            "id": event.id,
            "time": iso(event.event_time),
            "source": event.source,
            "text": text,
            "labels": labels,
            "count": self.count,
            "fired": self.fired,
        }
        if last:
            last_text = safe(last.text, text_length // 2)
            parts.append(
                f"first of {self.count:,} {'similar' if self.varied else 'alike'}, "
                f"last {offset(last.event_time, at)} {last.id}"
                + (f": {last_text}" if last.text != event.text else "")
            )
            data["last"] = {"id": last.id, "time": iso(last.event_time), "text": last_text}
        return SEPARATOR.join(parts), data


@dataclass
class Timeline:
    entries: list[Entry] = field(default_factory=list)  # the most worth showing first
    totals: dict[str, int] = field(default_factory=dict)  # events by source, shown or not


def timelines(
    store: EventStore,
    requests: Sequence[BriefingRequest],
    sources: tuple[SourceView, ...],
    deadline: Deadline,
) -> list[Timeline]:
    """For requests that differ only in their entity."""
    first = requests[0]
    since = start = first.at - first.window
    firing = _firing(first.cause.trigger) if first.cause else None
    subjects = [
        Subject(tuple(request.selector.values()), request.cause.window_end)
        for request in requests
        if request.cause
    ]
    if firing:
        start = min(since, min(subject.fired_at for subject in subjects) - firing.window)
    # A firing's values came from the store, and match as they are; a reader's were typed.
    filters = () if subjects else equal_to(first.selector)
    selection = Selection(sources, start, first.at, upto=first.upto, filters=filters)
    folding = folding_for(
        sources, since, first.budget, tuple(first.selector) if subjects else (), firing
    )
    folds = store.folds.of(selection, subjects or [Subject()], folding, deadline.left())
    found = unfold(store, sources, folds, deadline)
    return found if subjects else found * len(requests)


def folding_for(
    sources: tuple[SourceView, ...],
    since: Micros,
    budget: int,
    fields: tuple[str, ...] = (),
    firing: Firing | None = None,
) -> Folding:
    names = {label.name for source in sources for label in source.labels}
    return Folding(
        since,
        fields,
        firing,
        apart_by=tuple(sorted(filter(vocabulary.is_outcome, names))),
        notable=(vocabulary.CHANGE_WORDS, vocabulary.FAILURE_WORDS),
        limit=budget // _SHORT_LINE,
    )


def unfold(
    store: EventStore, sources: tuple[SourceView, ...], folds: list[list[Fold]], deadline: Deadline
) -> list[Timeline]:
    wanted = {position for own in folds for fold in own for position in _positions(fold)}
    events = store.reads.at(Selection(sources), sorted(wanted), seconds=deadline.left())
    by_position = {event.position: event for event in events}
    return [_timeline(own, by_position) for own in folds]


def _positions(fold: Fold) -> list[Position]:
    """All of a small fold, as two deploys that differ in a number are both news; else its ends."""
    if not fold.varied and fold.events <= len(fold.newest):
        return [stamp.position for stamp in fold.newest]
    return [fold.first.position, fold.newest[0].position]


def _timeline(folds: list[Fold], events: Mapping[Position, StoredEvent]) -> Timeline:
    entries, repeats = [], []
    for fold in folds:
        found = [events[position] for position in _positions(fold) if position in events]
        if len(found) == fold.events:
            singles = [Entry(event, fired=fold.fired) for event in found]
            entries += singles[:1]
            repeats += singles[1:]
        elif found:
            entries.append(Entry(found[0], fold.events, found[-1], fold.fired, fold.varied))
    totals = {fold.source: fold.source_events for fold in folds}
    return Timeline(entries + repeats, dict(sorted(totals.items())))


def _firing(trigger: TriggerSpec) -> Firing | None:
    condition = trigger.condition
    if not (condition.window and condition.predicate):
        return None
    filters = list(trigger.filters)
    op, threshold = Predicate.parse(condition.predicate)
    if condition.field and condition.aggregate != "count" and op in _FILTER_OPS:
        if condition.aggregate != "sum":
            filters.append(Filter(field=condition.field, op=_FILTER_OPS[op], value=threshold))
        elif op.startswith(">"):
            filters.append(Filter(field=condition.field, op="gt", value=0))
    return Firing(tuple(trigger.sources), tuple(filters), parse_duration(condition.window))


def _labels(event: StoredEvent, room: int) -> dict[str, str]:
    numbers = {name: str(plain_number(float(f"{n:.12g}"))) for name, n in event.numbers.items()}
    shown = {}
    for name, value in (event.labels | numbers).items():
        name, value = safe(name), safe_value(name, value)
        room -= len(name) + len(value) + 3
        if room >= 0:
            shown[name] = value
    return shown
