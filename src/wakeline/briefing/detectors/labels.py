"""Label values that set the slow, failing or firing events apart from the others.

This runs after the detectors, for the few entities that lead.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl

from wakeline.briefing import vocabulary
from wakeline.briefing.evidence import Evidence, Kind, Role
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.reading.scope import ScannedSource, outcome_labels
from wakeline.briefing.wording import pair, safe, safe_value
from wakeline.connectors.conventions import DURATION_MS, HOST, OPERATION, STATUS
from wakeline.model.durations import SECOND, Micros
from wakeline.model.events import Position, StoredEvent
from wakeline.model.filters import Filter, equal_to
from wakeline.model.paths import leaves
from wakeline.model.values import as_text, plain_number
from wakeline.services.fields import payload_of
from wakeline.store.events.fragments import Marking
from wakeline.store.events.relations import Contrast, Sample, Split

FEWEST = 4
_SAMPLE = 100
_ENOUGH_OTHERS = 20
_EARLY = 5 * SECOND  # an origin is dated by a sample of its traces
_MAX_FIELDS = 12
_MAX_VALUES = 2
_LONGEST_VALUE = 64
_LEAST_EVIDENCE = 6.5  # nats: by chance, about one value in 3,000 has as much
_LEAST_GAP = 0.25
_ADJECTIVES = {Role.SLOW: "slow", Role.FAILING: "failing", Role.BUSY: "surging"}
_WITH_A_QUERY, _LONGEST_QUERY = re.compile(r"(?:https?:/)?/[^\s?]*\?\S+$"), 500
_OTLP_PARTS = ("attributes.", "resourceAttributes.")

_Sampled = tuple[StoredEvent, dict[str, str]]


class _Probe(NamedTuple):
    symptom: Evidence
    source: ScannedSource
    marking: Marking
    marked: Sample
    others: Sample
    is_earlier: bool  # the others are from before the symptom began


def dimensions(source: ScannedSource, given: Iterable[str] = ()) -> list[str]:
    """The fields by which a source's events may be split."""
    fields = dict.fromkeys(source.labels, "") | source.undeclared
    skipped = {*given, source.key_label}
    return [n for n, v in fields.items() if n not in skipped and _is_dimension(n, v)][:_MAX_FIELDS]


def behind(symptoms: Sequence[Evidence], readings: Readings) -> list[Evidence]:
    """From a sample of each symptom's events and one of its entity's others, payloads and all."""
    probes = [probe for symptom in symptoms if (probe := _probe(symptom, readings))]
    # In one read, as each unpacks the same blocks of payloads.
    wanted = [one for probe in probes for one in (*probe.marked.positions, *probe.others.positions)]
    events = readings.events(wanted, payloads=True)
    return [found for probe in probes for found in _compared(probe, events)]


def _probe(symptom: Evidence, readings: Readings) -> _Probe | None:
    if not (asked := _question(symptom, readings)):
        return None
    among, marking = asked
    marked, others = readings.samples(among, marking, _SAMPLE)
    if len(marked.positions) < FEWEST:
        return None
    source = readings.scope.sources[marking.sources[0]]
    if symptom.role is Role.BUSY or len(others.positions) < _ENOUGH_OTHERS:
        before = readings.sample_before(among, marking, _SAMPLE)
        if before.positions:
            return _Probe(symptom, source, marking, marked, before, is_earlier=True)
    return _Probe(symptom, source, marking, marked, others, is_earlier=False)


def _compared(probe: _Probe, events: Mapping[Position, StoredEvent]) -> list[Evidence]:
    symptom, source = probe.symptom, probe.source
    marked, usual = (
        [(events[one], _values(events[one], source)) for one in some.positions if one in events]
        for some in (probe.marked, probe.others)
    )
    fields = {name for _, values in usual for name in values}
    if probe.is_earlier:  # whatever a deploy renews differs from the time before
        fields = {name for name in fields if not _is_renewed(name)}
    adjective = _ADJECTIVES.get(symptom.role, "high")
    adjective = f"newest {adjective}" if probe.marked.has_more else adjective
    tries = [(adjective, marked)]
    if symptom.role is Role.SLOW:
        # Some operations, and so some callers, are always slower.
        fields -= {OPERATION, *(source.pair or ())}
        # Those that queue behind heavy requests are slow too, but less so.
        number = probe.marking.filters[0].field
        slowest = sorted(marked, key=lambda one: -one[0].numbers.get(number, 0))
        tries.append(("slowest", slowest[: len(marked) // 2]))
    found: list[Evidence] = []
    for word, some in tries:
        contrasts = _contrasts(some, usual, fields, is_earlier=probe.is_earlier)
        found += standing_out(contrasts, symptom.entity, word, symptom.onset)
    return _distinct(found) or _impact(marked, symptom, adjective)


def _contrasts(
    marked: Sequence[_Sampled], usual: Sequence[_Sampled], fields: set[str], *, is_earlier: bool
) -> list[Contrast]:
    having: dict[tuple[str, str], list[StoredEvent]] = defaultdict(list)
    for event, values in marked:
        for field in fields & values.keys():
            having[field, values[field]].append(event)
    counts = Counter(one for _, values in usual for one in values.items())
    return [
        Contrast(
            events[0].source,
            *value,
            Split(len(events), counts[value], counts[value] * is_earlier),
            Split(len(marked), len(usual), len(usual) * is_earlier),
            events[0].position,
        )
        for value, events in sorted(having.items())
    ]


def _is_renewed(field: str) -> bool:
    return field.startswith(_OTLP_PARTS[1]) or field == HOST or vocabulary.is_setting(field)


def standing_out(
    contrasts: Sequence[Contrast], entity: str, adjective: str, onset: Micros
) -> list[Evidence]:
    found = [_evidence(one, entity, adjective, onset) for one in contrasts if _stands_out(one)]
    return _distinct(sorted(found, key=lambda one: (-one.score, len(one.details["field"]))))


def _distinct(labels: list[Evidence]) -> list[Evidence]:
    """With a field or a value told once, and who it is before what they ask for."""
    kept: list[Evidence] = []
    for one in sorted(labels, key=lambda one: not vocabulary.is_customer(one.details["field"])):
        if all(one.topic != k.topic and one.details["field"] != k.details["field"] for k in kept):
            kept.append(one)
    return kept[:_MAX_VALUES]


def _question(symptom: Evidence, readings: Readings) -> tuple[tuple[Filter, ...], Marking] | None:
    """Which events to compare, and which of them are the bad ones."""
    if not (example := symptom.example) or example.source not in readings.scope.sources:
        return None
    if symptom.kind is Kind.ORIGIN and symptom.path:
        # Who asked is known where the request entered the service.
        end = symptom.path[-1].operation
        span = next(one for one in symptom.path if one.operation.key == end.key)
        among = equal_to({"key_value": end.key, OPERATION: span.operation.name})
        bad = Filter(field=DURATION_MS, op="gte", value=span.duration_ms / 3)
        if span.failure is not None:
            bad = Filter(field=STATUS, op="eq", value="error")
        return among, Marking((example.source,), readings.scope.at - symptom.onset + _EARLY, (bad,))
    if not (marking := symptom.marking):
        return None
    among = equal_to({"key_value": example.key})
    if example.event_type == "span":
        among += equal_to({"event_type": example.event_type})
    if marking.filters:
        return among, marking
    # Requests that failed and that did not can have the same shape of line.
    held = example.labels | {name: as_text(plain_number(n)) for name, n in example.numbers.items()}
    outcome = {name: held[name] for name, _ in outcome_labels(readings.scope.views) if name in held}
    return among, replace(marking, filters=equal_to(outcome))


def _values(event: StoredEvent, source: ScannedSource) -> dict[str, str]:
    fields = dict(leaves(payload_of(event)))
    if source.names_series:
        fields = {name: value for name, value in fields.items() if name.startswith(_OTLP_PARTS)}
    values: dict[str, str] = {}
    for name, value in (fields | event.labels).items():
        if isinstance(value, str) and (name.endswith("url.query") or _WITH_A_QUERY.match(value)):
            values |= {f"?{n}": v for n, v in parse_qsl(value.rpartition("?")[2][:_LONGEST_QUERY])}
        elif (
            name != source.key_label
            and value != ""
            and _is_dimension(name, "" if name in event.labels else value)
        ):
            values[name.removeprefix(_OTLP_PARTS[0])] = as_text(value)
    return values


@lru_cache(maxsize=1024)
def _tells_nothing(name: str) -> bool:
    return vocabulary.is_outcome(name) or vocabulary.is_incidental(name)


def _is_dimension(name: str, value: object) -> bool:
    if _tells_nothing(name):
        return False
    if isinstance(value, str):
        return len(value) <= _LONGEST_VALUE and " " not in value
    return isinstance(value, bool) or (
        isinstance(value, int) and vocabulary.words(name).endswith("_id")
    )


def _stands_out(contrast: Contrast) -> bool:
    some, every = contrast.with_value, contrast.in_all
    share, usual = some.marked / every.marked, (some.others + 0.5) / (every.others + 1)
    evidence = some.marked * math.log(share / usual)
    if share < 1:
        evidence += (every.marked - some.marked) * math.log((1 - share) / (1 - usual))
    # The usual share is an estimate too.
    evidence *= every.others / (every.others + every.marked / 2)
    wide = share - usual >= _LEAST_GAP and (share >= 2 * usual or (share > 0.98 and usual < 0.55))
    return some.marked >= FEWEST and wide and evidence >= _LEAST_EVIDENCE


def _evidence(contrast: Contrast, entity: str, adjective: str, onset: Micros) -> Evidence:
    some, every = contrast.with_value, contrast.in_all
    share, named = some.marked / every.marked, pair(contrast.field, contrast.value)
    if every.before >= FEWEST:
        usual, against = some.before / every.before, "of all before"
    else:
        usual, against = some.others / every.others, "of the others"
    return Evidence(
        Kind.LABEL,
        Role.DETAIL,
        entity,
        contrast.source,
        f"{named} is on {share:.0%} of the {every.marked:,} {adjective} events "
        f"({usual:.0%} {against})",
        share - some.others / every.others,
        onset,
        title=f"for {named}",
        topic=contrast.value,
        positions=[contrast.example],
        details={
            "field": safe(contrast.field),
            "value": safe_value(contrast.field, contrast.value),
            "before": usual,
            "after": share,
        },
    )


def _impact(marked: Sequence[_Sampled], symptom: Evidence, adjective: str) -> list[Evidence]:
    """Where no customer stands out, they are those who suffer."""
    (example, values), *_ = marked
    field = next((name for name in sorted(values) if vocabulary.is_customer(name)), None)
    if not field or (count := len({own[field] for _, own in marked if field in own})) < 2:
        return []
    return [
        Evidence(
            Kind.IMPACT,
            Role.DETAIL,
            symptom.entity,
            example.source,
            f"the {len(marked):,} {adjective} events have {count:,} values of {safe(field)}",
            0,
            symptom.onset,
            details={"field": safe(field), "values": count},
        )
    ]
