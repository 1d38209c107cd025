"""Incidents and their entities. Only a trigger's own watch changes them."""

from collections.abc import Collection
from typing import Any, Literal, TypeVar

import msgspec
from sqlalchemy import Connection, Select, delete, exists, func, select, tuple_

from wakeline.model.durations import Micros
from wakeline.model.incidents import Entity, Incident
from wakeline.store.control.database import Database, in_chunks, upsert
from wakeline.store.control.schema import incident_entities as entities
from wakeline.store.control.schema import incidents

T = TypeVar("T")
State = Literal["open", "resolved"]
_is_open = incidents.c.resolved_at.is_(None)


class IncidentRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, incident: str) -> Incident | None:
        return next(
            iter(self._fetch(select(incidents.c.state).filter_by(id=incident), Incident)), None
        )

    def newest(
        self, limit: int, before: str | None, state: State | None, **equal: str | None
    ) -> list[Incident]:
        """`before` is an incident's id; `equal` narrows by trigger or project, unless None."""
        query = select(incidents.c.state).filter_by(**{k: v for k, v in equal.items() if v})
        if state:
            query = query.where(_is_open if state == "open" else ~_is_open)
        if before:
            mark = incidents.alias()
            opened_at = select(mark.c.opened_at).filter_by(id=before).scalar_subquery()
            query = query.where(
                tuple_(incidents.c.opened_at, incidents.c.id) < tuple_(opened_at, before)
            )
        order = incidents.c.opened_at.desc(), incidents.c.id.desc()
        return self._fetch(query.order_by(*order).limit(limit), Incident)

    def count_open(self) -> dict[str, int]:
        query = select(incidents.c.trigger, func.count()).where(_is_open)
        with self._database.read() as connection:
            return dict(connection.execute(query.group_by(incidents.c.trigger)).all())

    def members(self, incident: str, limit: int) -> list[Entity]:
        query = select(entities.c.state).filter_by(incident=incident)
        return self._fetch(
            query.order_by(entities.c.joined_at, entities.c.key).limit(limit), Entity
        )

    def member(self, incident: Incident, key: str) -> Entity | None:
        address = {"trigger": incident.trigger, "key": key, "incident": incident.id}
        return next(iter(self._fetch(select(entities.c.state).filter_by(**address), Entity)), None)

    def latest_of(self, trigger: str, key: str, at: Micros, project: str | None) -> Incident | None:
        """The last incident that the entity had joined by then; in any project, if that is None."""
        query = (
            select(incidents.c.state)
            .join(entities, entities.c.incident == incidents.c.id)
            .where(entities.c.trigger == trigger, entities.c.key == key, entities.c.joined_at <= at)
        )
        if project:
            query = query.where(incidents.c.project == project)
        found = self._fetch(query.order_by(entities.c.joined_at.desc()).limit(1), Incident)
        return found[0] if found else None

    def open_about(self, project: str, key: str) -> list[str]:
        """The ids of the open incidents that have this entity, or this key."""
        has_it = exists().where(
            entities.c.incident == incidents.c.id,
            entities.c.trigger == incidents.c.trigger,
            entities.c.key == key,
        )
        query = select(incidents.c.id).filter_by(project=project).where(_is_open)
        query = query.where(has_it | (incidents.c.state["key"].as_string() == key))
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def in_progress(self, trigger: str) -> tuple[list[Incident], list[Entity]]:
        """The trigger's open incidents, and their entities with those that wait out `for`."""
        open_ones = select(incidents.c.state).filter_by(trigger=trigger).where(_is_open)
        ids = open_ones.with_only_columns(incidents.c.id)
        of_trigger = select(entities.c.state).filter_by(trigger=trigger)
        members = self._fetch(of_trigger.where(entities.c.incident.in_(ids)), Entity)
        waiting = self._fetch(of_trigger.filter_by(incident=""), Entity)
        return self._fetch(open_ones, Incident), waiting + members

    def _fetch(self, query: Select[Any], kind: type[T]) -> list[T]:
        with self._database.read() as connection:
            return [msgspec.convert(state, kind) for state in connection.scalars(query)]


def save_incidents(
    connection: Connection,
    trigger: str,
    changed: Collection[Incident],
    members: Collection[Entity] = (),
    done_waiting: Collection[str] = (),
) -> None:
    waiting = delete(entities).filter_by(trigger=trigger, incident="")
    for keys in in_chunks(list(done_waiting)):
        connection.execute(waiting.where(entities.c.key.in_(keys)))
    upsert(connection, incidents, [_row(one, *incidents.c.keys()) for one in changed])
    rows = [_row(one, "key", "incident", "joined_at") | {"trigger": trigger} for one in members]
    upsert(connection, entities, rows)


def close_incidents(connection: Connection, trigger: str, now: Micros) -> None:
    """For a trigger that is being removed."""
    states = connection.scalars(
        select(incidents.c.state).filter_by(trigger=trigger).where(_is_open)
    )
    closing = [msgspec.convert(state, Incident) for state in states]
    for incident in closing:
        incident.end(now, "trigger_removed")
    save_incidents(connection, trigger, closing)
    connection.execute(delete(entities).filter_by(trigger=trigger, incident=""))


def _row(value: Incident | Entity, *columns: str) -> dict[str, Any]:
    state = msgspec.to_builtins(value)
    return {name: state[name] for name in columns if name != "state"} | {"state": state}
