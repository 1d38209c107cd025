"""Looking at open incidents again: a second outage may hide behind an alert that already holds."""

from collections import defaultdict

from msgspec.structs import replace

from wakeline.incidents.analysis import CURRENT, FEW_CALLS, GroupingAnalysis
from wakeline.incidents.board import Board
from wakeline.incidents.edits import merge
from wakeline.incidents.evidence import Relation
from wakeline.incidents.open_incident import OpenIncident
from wakeline.incidents.placement import is_notable, owner_of
from wakeline.model.episodes import Note
from wakeline.model.incidents import Alert
from wakeline.model.services import Service
from wakeline.services.faults import Fault


def review(board: Board, analysis: GroupingAnalysis) -> None:
    at = analysis.at
    leads: defaultdict[str, set[str]] = defaultdict(set)  # by alert, the incidents it leads to
    followed: dict[str, Alert] = {}
    # The deepest first, so that what follows from a fault finds that fault's incident.
    for fault in sorted(analysis.faults, key=lambda one: -len(one.origin.victims)):
        one = _incident_for(fault, board, analysis)
        if one is None or fault.is_tentative:
            continue
        _release(one, board)
        if fault.calls < FEW_CALLS or fault.origin.last < at - CURRENT:
            continue
        for alert in one.alerts.values():
            if not alert.symptom and fault.reaches(alert.service):
                alert.symptom = fault.origin.symptom
        for alert in _victims(fault, board):
            is_its_kind = alert.symptom == fault.origin.symptom or (
                alert.symptom == "slow" and fault.origin.is_slow
            )
            if is_its_kind or alert.id in one.alerts:
                leads[alert.id].add(one.id)
                followed[alert.id] = alert
            if is_its_kind and alert.id not in one.alerts and not alert.is_pinned:
                board.add(one, alert, _reason(fault, alert), at)
    for alert in followed.values():
        _leave_the_past(alert, leads[alert.id], board, analysis)
    for one in list(board.open.values()):
        if one.incident.held_until is not None and one.incident.held_until <= at:
            _release(one, board)


def _incident_for(fault: Fault, board: Board, analysis: GroupingAnalysis) -> OpenIncident | None:
    at, origin = analysis.at, fault.origin
    found = owner_of(origin, board, at)
    if found and found.news:
        one = found.incident
        # Chance errors say nothing of an incident, and must not make its fault seem to go on.
        is_held = one.incident.held_until is not None
        if one.is_quiet(at) or not (is_notable(fault, found) or (is_held and fault.seeds)):
            return None
        known = {each.service for each in one.incident.origins}
        one.learn(*found.news, at)
        board.reindex(one)
        if any(each.service not in known for each in one.incident.origins):
            # Whoever follows only the new origin is woken now.
            board.outcome.raised[one.id] += [a for a in one.alerts.values() if a.is_holding]
        for other in board.about(origin.victims):
            leads_there = other.relation_to(origin, at) if other.incident.held_until else None
            if other is not one and leads_there and leads_there[0] is Relation.CAUSE:
                merge(board, other, one, at, f"its calls lead to {origin.service}")
        return one
    is_new_outage = fault.is_major and not fault.is_tentative and origin.last >= at - CURRENT
    if not (is_new_outage and (victims := _victims(fault, board))):
        return None
    one = board.start(victims[0], origin, at)
    for alert in victims:
        board.add(one, alert, _reason(fault, alert), at)
    return one


def _victims(fault: Fault, board: Board) -> list[Alert]:
    """The alerts that hold on the services whose calls end in the fault, each once."""
    origin = fault.origin
    names = (origin.service, *origin.victims)
    found = {
        alert.id: alert
        for name in names
        for one in board.about([name])
        for alert in one.on(Service(name))
        if alert.is_holding
        and alert.symptom
        and (alert.covers_all_envs or fault.reaches(alert.service))
    }
    return [replace(one, service=replace(one.service, env=origin.env)) for one in found.values()]


def _reason(fault: Fault, alert: Alert) -> str:
    calls = "slow calls" if fault.origin.symptom == "slow" else "failing calls"
    if alert.service.name == fault.origin.service:
        return f"{calls} now end at {fault.origin.service}"
    return f"its {calls} now lead to {fault.origin.service}"


def _leave_the_past(
    alert: Alert, leads: set[str], board: Board, analysis: GroupingAnalysis
) -> None:
    """An outage that is over must not stay open for an alert that now holds for another."""
    copies = [one for one in board.alerts_of(alert.episode, alert.key) if one.id == alert.id]
    if not any(copy.incident in leads for copy in copies):
        return
    for copy in copies:
        incident = board.open[copy.incident].incident
        is_traced = incident.origin.evidence == "traces" and incident.held_until is None
        if copy.incident not in leads and is_traced and not copy.is_pinned:
            incident.note(Note(analysis.at, "left", f"{copy.label}: it has another cause now"))
            board.end(copy, analysis.at, "moved")


def _release(one: OpenIncident, board: Board) -> None:
    """Its first wake need wait no longer."""
    if one.incident.held_until is not None:
        one.incident.held_until = None
        board.touch(one)
        board.outcome.raised[one.id] += one.alerts.values()
