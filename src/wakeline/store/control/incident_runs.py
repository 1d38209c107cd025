"""The runs that tell whether an agent has dealt with an incident."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import select

from wakeline.model.durations import Micros
from wakeline.model.runs import Run
from wakeline.store.control.database import ControlDatabase, in_chunks
from wakeline.store.control.runs import fetch_runs
from wakeline.store.control.schema import firings, runs

_MOST_RECORDED = 2000


class IncidentRun(NamedTuple):
    run: Run
    incident: str
    key: str | None  # of the firing that woke it; None for a wake by incident
    woken_at: Micros


class IncidentRunRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def woken_by(self, incidents: Sequence[str]) -> Mapping[str, list[IncidentRun]]:
        """By incident: the runs of its wakes and firings, and those that they handed off to."""
        query = select(runs, firings.c.incident, firings.c.per, firings.c.fired_at)
        query = query.join_from(firings, runs, runs.c.dispatch_id == firings.c.dispatch_id)
        found = defaultdict(list)
        with self._database.read() as connection:
            for some in in_chunks(incidents):
                for row in connection.execute(query.where(firings.c.incident.in_(some))):
                    run = msgspec.convert(row, Run, from_attributes=True)
                    key = run.key if row.per == "firing" else None
                    found[row.incident].append(IncidentRun(run, row.incident, key, row.fired_at))
        return found

    def recorded_since(self, project: str, since: Micros) -> list[Run]:
        """The findings of outside agents, oldest first."""
        query = select(runs).filter_by(project=project, woken_by="external", status="ok")
        query = query.where(runs.c.finished_at >= since).order_by(runs.c.id.desc())
        return fetch_runs(self._database, query.limit(_MOST_RECORDED))[::-1]
