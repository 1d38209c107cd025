"""Everything that changed in a window, across all entities. It is the same whichever one fired."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from wakeline.briefing.detectors import DETECTORS, labels
from wakeline.briefing.detectors.duplicates import told_once
from wakeline.briefing.evidence import WEAKEST, Evidence, Kind
from wakeline.briefing.ranking.calls import CallGraph
from wakeline.briefing.ranking.origins import Weighed, weigh
from wakeline.briefing.ranking.weights import POSSIBLE
from wakeline.briefing.reading.mixes import Mix, mixes_of
from wakeline.briefing.reading.readings import Readings
from wakeline.briefing.reading.related import KnownLinks
from wakeline.briefing.reading.scope import Scope
from wakeline.model.errors import QueryTooCostly, Unavailable
from wakeline.model.services import ServiceMap

_MAX_SYMPTOMS = 300
_MAX_PROBES, _PROBED = 3, (Kind.ORIGIN, Kind.LABEL)
_GRACE = 2  # seconds in which to finish with what was found, after a check ran out of time

log = logging.getLogger(__name__)


@dataclass
class AnomalyScan:
    scope: Scope
    services: ServiceMap  # with what these events have shown
    symptoms: list[Weighed] = field(default_factory=list)  # the weightiest first
    events: list[Evidence] = field(default_factory=list)  # that may have set them off
    details: list[Evidence] = field(default_factory=list)
    calls: CallGraph = field(default_factory=CallGraph)
    service_names: frozenset[str] = frozenset()
    mixes: dict[str, Mix] = field(default_factory=dict)  # of the busy sources
    links: KnownLinks = field(default_factory=dict)  # filled by the briefings that share it
    unexamined: dict[str, int] = field(default_factory=dict)  # what a limit left out
    skipped: dict[str, str] = field(default_factory=dict)  # checks that did not finish, and why


def scan_of(readings: Readings) -> AnomalyScan:
    """One check that fails leaves the others at work. Only the counts of lines are a must."""
    scan = AnomalyScan(readings.scope, readings.services, service_names=readings.service_names)
    scan.mixes = mixes_of(readings.shapes, readings.scope)
    found: list[Evidence] = []
    for name, detect in DETECTORS.items():
        with _check(name, scan):
            found += detect(readings)
    if scan.skipped:
        readings.deadline = readings.deadline.at_least(_GRACE)
    found = [one for one in found if one.is_event or one.score > WEAKEST]
    symptoms = sorted((one for one in found if not one.is_event), key=lambda one: -one.score)
    if left_out := len(symptoms[_MAX_SYMPTOMS:]):
        readings.unexamined["weaker changes"] = left_out
    found = symptoms[:_MAX_SYMPTOMS] + [one for one in found if one.is_event]
    _fetch_examples(found, readings)
    found = told_once(found, readings.scope)
    scan.events = [one for one in found if one.is_event]
    calls: list[tuple[str, str]] = []
    if found:
        with _check("calls between services", scan):
            scan.services = readings.service_map()
            calls += [(one, other) for one, own in scan.services.calls.items() for other in own]
            calls += [(edge.caller, edge.callee) for edge in readings.edges]
    scan.calls = CallGraph(calls)
    # An error that names a service shows a call, though not that there are no others.
    named = [
        (one.entity, name) for one in found for name in one.blames if name in scan.service_names
    ]
    scan.symptoms = weigh([one for one in found if one.is_symptom], CallGraph(calls + named))
    with _check("label values behind a symptom", scan):
        scan.details = _probe(scan.symptoms, readings)
    scan.unexamined = dict(sorted(readings.unexamined.items()))
    return scan


@contextmanager
def _check(name: str, scan: AnomalyScan) -> Iterator[None]:
    try:
        yield
    except QueryTooCostly as error:
        log.warning("a briefing goes without the check for %s: %s", name, error)
        scan.skipped[name] = "ran out of time or memory"
    except Unavailable:
        raise
    except Exception:
        log.exception("a briefing goes without the check for %s", name)
        scan.skipped[name] = "failed"


def _fetch_examples(found: list[Evidence], readings: Readings) -> None:
    lacking = [one for one in found if one.positions and not one.example]
    events = readings.events([one.positions[0] for one in lacking])
    for one in lacking:
        one.example = events.get(one.positions[0])
        if one.example:
            one.source = one.source or one.example.source
            if one.kind is Kind.SHIFT and "statistic" in one.details:
                one.onset = one.example.event_time


def _probe(symptoms: list[Weighed], readings: Readings) -> list[Evidence]:
    """Looks for a label behind the weightiest symptom of the first few entities."""
    least = max(POSSIBLE, symptoms[0].weight / 2) if symptoms else 0
    leading = dict.fromkeys(one.evidence.entity for one in symptoms if one.weight >= least)
    asked = []
    for entity in [*leading][:_MAX_PROBES]:
        own = (
            one.evidence for one in symptoms if one.evidence.entity == entity and not one.follows
        )
        lasting = (one for one in own if not one.until)
        first = next((one for one in lasting if one.marking or one.kind in _PROBED), None)
        if first and first.kind is not Kind.LABEL:
            asked.append(first)
    return labels.behind(asked, readings)
