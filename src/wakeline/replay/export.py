"""Writing the export of a wake, a small piece at a time."""

import re
import zlib
from collections.abc import Collection, Generator, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from wakeline import __version__
from wakeline.briefing.reading.scope import BUSY
from wakeline.briefing.request import BriefingRequest, Cause
from wakeline.model.durations import Micros, parse_duration
from wakeline.model.errors import Conflict, TooLarge
from wakeline.model.events import Position
from wakeline.model.filters import NUMERIC_OPS
from wakeline.model.outlines import Outline
from wakeline.model.selection import Selection
from wakeline.model.settings import MIB
from wakeline.model.triggers import TriggerSpec
from wakeline.replay.anonymiser import Anonymiser
from wakeline.replay.extent import raised_by, selections_of
from wakeline.replay.format import (
    FORMAT,
    MOST_BYTES,
    MOST_EVENTS,
    Circumstances,
    Confirmed,
    EventLine,
    Heading,
    LastLine,
    Request,
    Sent,
    SourceShape,
    Wake,
)
from wakeline.store.events.store import EventStore

_BYTES_A_PIECE = 64 * 1024  # some tens of milliseconds of work
_GZIP = 31  # zlib's window bits for that container
_CITATION = re.compile(r'"id":"e\d{1,18}"|"event_ids":\[[^]]*')
_TRIGGER_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("name", "sources", "filters", "key_field", "condition", "project"), True),
    "emit": {"kind", "context_window", "budget"},
}
_encode, _decode_event = msgspec.json.encode, msgspec.json.Decoder(EventLine).decode


@dataclass(frozen=True)
class PastWake:
    incident_id: str
    dispatch_id: str
    request: BriefingRequest
    cause: Cause
    sent: Sent
    confirmed: Confirmed | None
    expired_before: Mapping[str, Micros]  # by source, where retention has deleted events
    warnings: list[str]
    hidden_fields: Collection[str]
    hidden_values: Collection[str]


def export(store: EventStore, wake: PastWake, scratch: Path) -> Generator[bytes]:
    """What can be refused is refused before the first piece."""
    selections, total, warnings = _planned(store, wake)
    request, services = wake.request, wake.request.services
    circumstances = Circumstances(
        request.selector,
        wake.cause.key,
        wake.cause.ranked,
        request.incident and _without_loose_words(request.incident),
        services.learned,
        list(services.declared.values()),
    )
    quoting = _encode([circumstances, wake.sent, wake.confirmed]).decode()
    names = {key for name in services.names for key in services.keys_of(name)}
    anonymiser = Anonymiser(wake.hidden_fields, names, quoting)
    anonymiser.hide(wake.hidden_values)
    views = {view.name: view for view in request.sources}
    packer = zlib.compressobj(wbits=_GZIP)
    yield packer.compress(_encode(Heading(FORMAT, __version__, wake.incident_id)) + b"\n")
    count = size = 0
    for lines in _pieces(store, selections, scratch):
        events = map(_decode_event, lines)
        piece = b"".join(_encode(anonymiser.event(e, views[e.source])) + b"\n" for e in events)
        if (size := size + len(piece)) > MOST_BYTES:
            break
        count += len(lines)
        yield packer.compress(piece)
    if count < total:
        is_cut = size > MOST_BYTES
        fate = f"are past the limit of {MOST_BYTES // MIB:,} MiB" if is_cut else "expired meanwhile"
        warnings.append(f"{total - count:,} of the {total:,} events {fate}")
    described = _request(wake, circumstances, anonymiser)
    sent, confirmed = anonymiser.quoted(wake.sent), anonymiser.quoted(wake.confirmed)
    last = LastLine(Wake(count, wake.dispatch_id, described, sent, confirmed, warnings))
    yield packer.compress(_encode(last) + b"\n") + packer.flush()


def _planned(store: EventStore, wake: PastWake) -> tuple[list[Selection], int, list[str]]:
    """What to export, how many events that is, and why a replay may differ."""
    request, warnings = wake.request, list(wake.warnings)
    selections = selections_of(store, request, parse_duration(wake.sent.briefing["window"]))
    starts = {one.sources[0].name: one.start or 0 for one in selections}
    counts = {k: n for one in selections for k, n in store.reads.count_by_source(one).items()}
    cited = raised_by(request) | _cited(wake.sent)
    found = store.reads.at(Selection(request.sources), sorted(cited))
    older = [one.position for one in found if one.event_time <= starts[one.source]]
    if (total := sum(counts.values()) + len(older)) > MOST_EVENTS:
        largest = sorted(counts.items(), key=lambda pair: -pair[1])[:5]
        raise TooLarge(
            f"the briefing read {total:,} events, and an export holds {MOST_EVENTS:,}; name fewer "
            f"sources. The largest are {', '.join(f'{name} ({n:,})' for name, n in largest)}"
        )
    if cited and not total:
        raise Conflict("the events of that briefing have expired, or have been deleted")
    warnings += [
        f"the retention of {name} has passed for some of the time that the briefing read"
        for name, before in wake.expired_before.items()
        if before > starts.get(name, before)
    ]
    warnings += [
        f"{name} is so busy that the wake may have read rollups, and shared an earlier scan"
        for name, count in counts.items()
        if count > BUSY // 2
    ]
    if missing := len(cited) - len(found):
        warnings.append(
            f"{missing:,} of the {len(cited):,} events that the wake points to have expired, "
            "have been deleted, or are of a source that is left out"
        )
    single = (replace(Selection(request.sources), after=one - 1, upto=one) for one in older)
    return [*single, *selections], total, warnings


def _without_loose_words(outline: Outline) -> Outline:
    """Out of its text, a password is just a word. Only grouping goes by them."""
    origin = msgspec.structs.replace(outline.origin, mentions=())
    return msgspec.structs.replace(outline, origin=origin)


def _cited(sent: Sent) -> set[Position]:
    citations = " ".join(_CITATION.findall(_encode(sent.briefing).decode()))
    return set(map(int, re.findall(r"\d+", citations)))


def _pieces(store: EventStore, selections: list[Selection], scratch: Path) -> Iterator[list[bytes]]:
    for selection in selections:
        for _ in store.copies.as_ndjson(selection, scratch):
            with scratch.open("rb") as file:
                while lines := file.readlines(_BYTES_A_PIECE):
                    yield lines


def _request(wake: PastWake, circumstances: Circumstances, anonymiser: Anonymiser) -> Request:
    request, cause = wake.request, wake.cause
    trigger = _trigger(cause.trigger, anonymiser)
    selector = {name: anonymiser.field(name, value) for name, value in request.selector.items()}
    return Request(
        [*map(SourceShape.of, request.sources)],
        trigger,
        msgspec.structs.replace(anonymiser.quoted(circumstances), selector=selector),
        request.at,
        request.window,
        request.upto,
        cause.observed,
        cause.window_end,
        cause.entities,
    )


def _trigger(spec: TriggerSpec, anonymiser: Anonymiser) -> dict[str, Any]:
    """Only what a briefing reads of it."""
    trigger = spec.model_dump(mode="json", include=_TRIGGER_FIELDS, exclude_unset=True)
    for rule in (*trigger.get("filters", ()), *trigger["condition"].get("of", ())):
        if rule["op"] not in NUMERIC_OPS:
            rule["value"] = anonymiser.field(rule["field"], rule["value"])
    return trigger
