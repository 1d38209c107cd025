"""The places where failing and slow calls end, be that a service or a dependency."""

import math
from collections.abc import Mapping

from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.errors import statement_of, thrown_of
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.wording import figure, safe
from wakeline.connectors.conventions import DURATION_MS, OPERATION, PEER
from wakeline.connectors.stack_traces import Thrown
from wakeline.model.durations import Micros
from wakeline.model.events import Position, StoredEvent
from wakeline.model.outlines import Origin
from wakeline.services.faults import PAUSE, Fault

_MAX_FAULTS = 8
_MAJOR, _MINOR = 2.0, {"failing": 1.0, "slow": 0.4}


def detect(readings: Readings) -> list[Evidence]:
    faults = [one for one in readings.traces.faults if one.is_unusual]
    faults.sort(key=lambda one: not one.is_major)
    if left_out := len(faults[_MAX_FAULTS:]):
        readings.unexamined["faults in traces"] = left_out
    del faults[_MAX_FAULTS:]
    ends = [span.position for fault in faults for span in fault.path[-2:]]
    events = readings.events(ends, payloads=True)
    return [_of_fault(fault, events, readings.scope.at) for fault in faults]


def of_origin(origin: Origin, event: StoredEvent | None, at: Micros) -> Evidence:
    """`event` is the origin's example, with its payload."""
    is_slow = origin.symptom == "slow"
    thrown = thrown_of(event) if event and not is_slow else None
    if origin.error and not thrown:
        kind, colon, message = origin.error.partition(": ")
        thrown = Thrown(kind, message) if colon and " " not in kind else Thrown("", origin.error)
    summary = f"{'slow' if is_slow else 'failing'} calls end here"
    if event and (operation := event.labels.get(OPERATION)):
        if event.labels.get(PEER):
            summary = f"calls to it {'are slow' if is_slow else 'fail'}, such as {safe(operation)}"
            summary += f" from {safe(event.key)}"
        else:
            summary += f", in {safe(operation)}"
        if (is_slow or origin.is_slow) and (took := event.numbers.get(DURATION_MS)):
            summary += f", which took {figure(took)} ms"
    return Evidence(
        Kind.ORIGIN,
        Role.SLOW if is_slow else Role.FAILING,
        origin.service,
        event.source if event else "",
        summary,
        _MAJOR,
        origin.since or at,
        origin.last if origin.last and at - origin.last > PAUSE else None,
        title="slow" if is_slow else safe(thrown.type if thrown else "") or "failing",
        topic=f"origin {origin.service} {origin.env} {origin.symptom} {origin.kind}",
        positions=[origin.example] if origin.example else [],
        example=event,
        thrown=thrown,
        statement=statement_of(event) if event else "",
        victims=origin.victims,
    )


def _of_fault(fault: Fault, events: Mapping[Position, StoredEvent], at: Micros) -> Evidence:
    found = of_origin(fault.origin, events.get(fault.path[-1].position), at)
    size = 1 + min(0.5, math.log1p(fault.calls) / 12)
    found.score = size * (_MAJOR if fault.is_major else _MINOR[fault.origin.symptom])
    found.score *= 0.3 if found.until else 1
    found.path = fault.path
    found.details = {"events": round(fault.calls)}
    # A client's span sees only a library's frames, and the span above it the user's code.
    above = fault.path[-2] if len(fault.path) > 1 else None
    if found.role is Role.FAILING and above and above.operation.key == fault.path[-1].operation.key:
        event = events.get(above.position)
        fuller = thrown_of(event) if event else None
        is_vague = not (found.thrown and found.thrown.message)
        if fuller and (is_vague or (found.thrown and found.thrown.type == fuller.type)):
            found.thrown, found.title = fuller, safe(fuller.type)
    return found
