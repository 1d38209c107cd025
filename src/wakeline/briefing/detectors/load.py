"""A caller that asks for far more than it did. It is the cause of its callee's load."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import mean

from wakeline.briefing import vocabulary
from wakeline.briefing.detectors.counts import SURGE, chart, setting_of, surge, surge_text
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.wording import figure, safe
from wakeline.model.durations import MINUTE, SECOND
from wakeline.services.faults import Fault
from wakeline.store.events.traces import Span, SpanOperation

_SCORE = 0.5  # it gains from the callee's trouble, and means little without any
_FAULTS, _TRACES = 2, 20
_MORE_CALLS = 2.5


def detect(readings: Readings) -> Iterator[Evidence]:
    yield from _in_fields(readings)
    strained = [
        fault
        for fault in readings.traces.faults
        if fault.is_unusual and (fault.origin.is_slow or vocabulary.is_relayed(fault.origin.error))
    ]
    yield from filter(None, (_in_traces(fault, readings) for fault in strained[:_FAULTS]))


def _in_fields(readings: Readings) -> Iterator[Evidence]:
    """Calls that surged, from a caller that is not itself called more."""
    scope, setting = readings.scope, setting_of(readings.patterns, readings.scope)
    incoming: dict[str, Counter[int]] = defaultdict(Counter)
    for edge in readings.edges:
        incoming[edge.callee].update(edge.counts)
    for edge in readings.edges:
        history = setting.spans[edge.source].length if edge.source in setting.spans else 0
        if not (found := surge(edge.counts, history, setting)):
            continue
        rise, growth, strength = found
        own = incoming[edge.caller]
        later = sum(count for bucket, count in own.items() if bucket <= rise.onset)
        was = (own.total() - later) / (history - rise.onset - 1)
        if SURGE * later / (rise.onset + 1) <= growth * was:
            yield Evidence(
                Kind.LOAD,
                Role.BUSY,
                edge.caller,
                edge.source,
                f"its calls to {safe(edge.callee)} rose {surge_text(rise, growth, scope)}",
                _SCORE * min(1, strength),
                scope.grid.start_of(rise.onset),
                title=f"{figure(round(growth))} times the calls to {safe(edge.callee)}",
                topic=f"load {edge.callee}",
                positions=[edge.example],
                victims=(edge.callee,),
                chart=partial(chart, edge.counts, rise.onset, history, scope),
            )


def _in_traces(fault: Fault, readings: Readings) -> Evidence | None:
    """The first call on the way to the fault that a request now makes many more times."""
    origin, entry = fault.origin, fault.path[0]
    began = min(origin.since, entry.time)  # a request begins before its calls turn slow
    now = _repeats(readings.traces_with(entry, began - 1, origin.last, _TRACES))
    repeated = [span for span in fault.path if now.get(span.operation, 0) >= _MORE_CALLS]
    if not repeated:
        return None
    calm = origin.since - 15 * SECOND  # a queue takes a while to grow
    before = _repeats(readings.traces_with(entry, calm - 2 * MINUTE, calm, _TRACES, oldest=True))
    for span in repeated:
        was, index = before.get(span.operation), fault.path.index(span)
        if not was or now[span.operation] < _MORE_CALLS * was:
            continue
        caller = span if span.operation.peer or not index else fault.path[index - 1]
        callee = safe(readings.name_of(span.operation.peer or span.operation.key))
        if span.operation.peer and index + 1 < len(fault.path):
            callee = safe(readings.name_of(fault.path[index + 1].operation.key))
        times = figure(round(now[span.operation], 1))
        return Evidence(
            Kind.LOAD,
            Role.BUSY,
            readings.name_of(caller.operation.key),
            "",
            f"calls {callee} {times} times for each request, up from {figure(round(was, 1))}",
            2 * _SCORE,
            origin.since,
            title=f"{figure(round(now[span.operation] / was))} times the calls to {callee}",
            topic=f"load {origin.service}",
            positions=[span.position],
            victims=(origin.service,),
            path=fault.path,
        )
    return None


def _repeats(spans: Sequence[Span]) -> dict[SpanOperation, float]:
    """How many spans of each operation one parent has."""
    siblings: dict[SpanOperation, Counter[tuple[str, str]]] = defaultdict(Counter)
    for span in spans:
        if span.parent:
            siblings[span.operation][span.trace, span.parent] += 1
    return {operation: mean(counts.values()) for operation, counts in siblings.items()}
