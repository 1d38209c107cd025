"""A project's backtest as the API shows it."""

from collections.abc import Iterator

from wakeline.catalog.entries import Project
from wakeline.model.durations import SECOND, Micros, format_duration
from wakeline.model.incidents import Incident
from wakeline.model.times import iso, iso_or_none
from wakeline.model.values import counted
from wakeline.operations.context import Json
from wakeline.triggers.project_backtest import ProjectBacktest


def project_result(project: Project, replay: ProjectBacktest, span: tuple[Micros, Micros]) -> Json:
    return {
        "progress": 1,
        "project": project.id,
        "project_name": project.name,
        "since": iso(span[0]),
        "until": iso(replay.stopped_at or span[1]),
        "firing_count": replay.firings.total(),
        "incidents": replay.incidents,
        "wakes": replay.wakes,
        "analyses": replay.analyses,
        "bounded": bool(replay.stopped_at or replay.sparse_from),
        "warnings": list(_warnings(replay)),
        "triggers": [
            {"name": name, "events": one.events, "firing_count": replay.firings[name]}
            for name, one in replay.replays.items()
        ],
        "triggers_left_out": replay.left_out,
        "incident_list": [_incident(one) for one in replay.listed.values()],
        "incidents_left_out": replay.incidents - len(replay.listed),
    }


def late_warnings(late: int) -> Iterator[str]:
    if late:
        yield (
            f"{late} events arrived too late to count; if they are loaded history, "
            "set on_time to replay them at their own times"
        )


def _warnings(replay: ProjectBacktest) -> Iterator[str]:
    if replay.stopped_at:
        yield (
            f"the replay stopped at {iso(replay.stopped_at)}, after {replay.analyses:,} analyses, "
            "and the counts are up to then; replay the rest with a shorter last"
        )
    if replay.sparse_from:
        every = format_duration(replay.review_every // SECOND * SECOND)
        yield (
            f"from {iso(replay.sparse_from)} on, open incidents were reviewed only every {every}, "
            "so a second outage behind an alert that already held may be missing"
        )
    if replay.failed_analyses:
        yield f"the traces could not be read {counted(replay.failed_analyses, 'time')}"
    yield from late_warnings(max(one.late for one in replay.replays.values()))


def _incident(incident: Incident) -> Json:
    return {
        "title": incident.title,
        "severity": incident.severity,
        "origin": incident.origin.service or None,
        "services": incident.services,
        "opened_at": iso(incident.opened_at),
        "resolved_at": iso_or_none(incident.resolved_at),
        "firing_count": incident.firings,
        "wakes": incident.wakes,
    }
