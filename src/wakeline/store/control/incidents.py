"""Incidents and their alerts. Only the project's grouper changes them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, Select, bindparam, delete, exists, func, select, tuple_, update

from wakeline.model.durations import Micros
from wakeline.model.incidents import Alert, Explanation, Incident
from wakeline.store.control.database import ControlDatabase, fetch_states, in_chunks, row_of, upsert
from wakeline.store.control.firings import Message, queue
from wakeline.store.control.records import merge_records
from wakeline.store.control.removals import hold_off_removals
from wakeline.store.control.schema import alert_changes, alerts, firings, incidents

State = Literal["open", "resolved"]
Explained = tuple[Incident, Explanation | None]
_is_open = incidents.c.resolved_at.is_(None)
_COLUMNS = ("id", "trigger", "project", "opened_at", "resolved_at", "key")
_FIGURES = ("firings", "wakes", "merged_into")


@dataclass(frozen=True)
class Decision:
    """What a grouper has made of some changes."""

    consumed: Sequence[int] = ()  # ids of alert changes
    incidents: Collection[Incident] = ()
    alerts: Collection[Alert] = ()
    removed: Collection[tuple[str, str]] = ()  # alerts, each as its incident and its id
    firings: Mapping[str, str] = field(default_factory=dict)  # the incident of each dispatch id
    ended: Sequence[str] = ()  # episodes
    messages: Sequence[Message] = ()


class IncidentRows:
    def __init__(self, database: ControlDatabase) -> None:
        self._database = database

    def get(self, incident: str) -> Explained | None:
        """Also takes an episode's id, and gives the last incident that the episode joined."""
        of_episode = select(alerts.c.incident).filter_by(episode=incident)
        last = of_episode.order_by(alerts.c.joined_at.desc()).limit(1).scalar_subquery()
        found = self._explained(select(incidents).filter_by(id=incident))
        return next(iter(found or self._explained(select(incidents).filter_by(id=last))), None)

    def newest(
        self,
        limit: int,
        before: str | None,
        state: State | None,
        project: str | None,
        *,
        trigger: str | None = None,
        service: str | None = None,
    ) -> list[Explained]:
        """`before` is an incident's id. A trigger or a service matches any alert, or the origin."""
        query = select(incidents).filter_by(project=project) if project else select(incidents)
        has_alert = exists().where(alerts.c.incident == incidents.c.id)
        if trigger:
            query = query.where(has_alert.where(alerts.c.trigger == trigger))
        if service:
            is_origin = incidents.c.origin == service
            query = query.where(has_alert.where(alerts.c.service == service) | is_origin)
        if state:
            query = query.where(_is_open if state == "open" else ~_is_open)
        if before:
            mark = incidents.alias()
            opened_at = select(mark.c.opened_at).filter_by(id=before).scalar_subquery()
            query = query.where(
                tuple_(incidents.c.opened_at, incidents.c.id) < tuple_(opened_at, before)
            )
        order = incidents.c.opened_at.desc(), incidents.c.id.desc()
        return self._explained(query.order_by(*order).limit(limit))

    def count_open(self) -> int:
        with self._database.read() as connection:
            return connection.scalar(select(func.count()).where(_is_open)) or 0

    def alerts(self, incident: str, limit: int) -> list[Alert]:
        query = select(alerts.c.state).filter_by(incident=incident)
        order = alerts.c.joined_at, alerts.c.key, alerts.c.id
        return fetch_states(self._database, query.order_by(*order).limit(limit), Alert)

    def count_alerts(self, ids: Collection[str]) -> dict[str, int]:
        query = select(alerts.c.incident, func.count()).where(alerts.c.incident.in_(ids))
        with self._database.read() as connection:
            return dict(connection.execute(query.group_by(alerts.c.incident)).all())

    def last_alert_of(self, episode: str, key: str, at: Micros) -> Alert | None:
        """The entity's last one that had joined an incident by then; failing that, its first."""
        query = select(alerts.c.state).filter_by(episode=episode, key=key)
        found = fetch_states(self._database, query.order_by(alerts.c.joined_at), Alert)
        return next(
            (one for one in reversed(found) if one.joined_at <= at), next(iter(found), None)
        )

    def open_about(self, project: str, key: str) -> list[str]:
        """The ids of the open incidents that have this entity or service, or this key."""
        has_it = exists().where(
            alerts.c.incident == incidents.c.id, (alerts.c.key == key) | (alerts.c.service == key)
        )
        query = select(incidents.c.id).filter_by(project=project).where(_is_open)
        query = query.where(has_it | (incidents.c.key == key))
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def in_progress(self, project: str) -> tuple[list[Incident], list[Alert]]:
        """The project's open incidents, oldest first, and their alerts."""
        open_ones = select(incidents.c.state).filter_by(project=project).where(_is_open)
        ids = open_ones.with_only_columns(incidents.c.id)
        theirs = select(alerts.c.state).where(alerts.c.incident.in_(ids))
        return (
            fetch_states(self._database, open_ones.order_by(incidents.c.opened_at), Incident),
            fetch_states(self._database, theirs.order_by(alerts.c.joined_at), Alert),
        )

    def taken(self, ids: Collection[str]) -> set[str]:
        """Those of these ids that an incident already has."""
        with self._database.read() as connection:
            return {
                found
                for some in in_chunks(list(ids))
                for found in connection.scalars(
                    select(incidents.c.id).where(incidents.c.id.in_(some))
                )
            }

    def commit(self, decision: Decision) -> None:
        """All or none, so that a crash neither loses a wake nor repeats one."""
        with self._database.write() as connection:
            if decision.messages:
                hold_off_removals(connection)
            for some in in_chunks(decision.consumed):
                connection.execute(delete(alert_changes).where(alert_changes.c.id.in_(some)))
            upsert(connection, incidents, [*map(_row, decision.incidents)])
            _save_alerts(connection, decision)
            _place_firings(connection, decision)
            merge_records(connection, {one.id: one for one in decision.incidents})
            queue(connection, decision.messages)

    def explain(self, explanations: Mapping[str, Explanation], *, overwrite: bool) -> None:
        """Store each incident's explanation.

        Without `overwrite`, an existing one about the same origin is kept.
        """
        rows = [
            {"one": key, "about": one.origin, "said": msgspec.to_builtins(one)}
            for key, one in explanations.items()
        ]
        statement = update(incidents).filter_by(id=bindparam("one"))
        about = bindparam("about", type_=incidents.c.explained_origin.type)
        if not overwrite:
            statement = statement.where(incidents.c.explained_origin.is_distinct_from(about))
        with self._database.write() as connection:
            connection.execute(
                statement.values(explanation=bindparam("said"), explained_origin=about), rows
            )

    def get_all(self, ids: Collection[str]) -> list[Explained]:
        return self._explained(select(incidents).where(incidents.c.id.in_(ids)))

    def _explained(self, query: Select[Any]) -> list[Explained]:
        with self._database.read() as connection:
            rows = [(row.state, row.explanation) for row in connection.execute(query)]
        return [
            (incident, said if said and said.origin == incident.origin.service else None)
            for incident, said in msgspec.convert(rows, list[Explained])
        ]


def following_merges(rows: IncidentRows, incident_id: str) -> Explained | None:
    found = rows.get(incident_id)
    while found and found[0].merged_into and (target := rows.get(found[0].merged_into)):
        found = target
    return found


def _row(incident: Incident) -> dict[str, Any]:
    # A higher severity clears the incident's own field.
    acknowledged = (note.at for note in incident.notes if note.what == "acknowledged")
    return row_of(incident, *_COLUMNS, *_FIGURES) | {
        "origin": incident.origin.service,
        "acknowledged_at": next(acknowledged, incident.acknowledged_at),
    }


def _save_alerts(connection: Connection, decision: Decision) -> None:
    if decision.removed:
        connection.execute(
            delete(alerts).filter_by(incident=bindparam("one"), id=bindparam("alert")),
            [{"one": incident, "alert": alert} for incident, alert in decision.removed],
        )
    columns = ("incident", "id", "trigger", "episode", "key", "joined_at")
    rows = [row_of(one, *columns) | {"service": one.service.name} for one in decision.alerts]
    upsert(connection, alerts, rows)


def _place_firings(connection: Connection, decision: Decision) -> None:
    if decision.firings:
        statement = update(firings).filter_by(dispatch_id=bindparam("dispatch"))
        connection.execute(
            statement.values(incident=bindparam("grouped")),
            [{"dispatch": key, "grouped": incident} for key, incident in decision.firings.items()],
        )
    earlier = firings.alias()
    last = select(earlier.c.incident).filter_by(episode=firings.c.episode, per="firing")
    last = last.where(earlier.c.incident.is_not(None)).order_by(earlier.c.id.desc()).limit(1)
    for some in in_chunks(decision.ended):  # a notice is in the incident of the firing before it
        notices = update(firings).where(firings.c.episode.in_(some), firings.c.incident.is_(None))
        connection.execute(
            notices.values(incident=func.coalesce(last.scalar_subquery(), firings.c.episode))
        )
    for merged in decision.incidents:
        if merged.merged_into:
            theirs = update(firings).filter_by(incident=merged.id, per="firing")
            connection.execute(theirs.values(incident=merged.merged_into))
