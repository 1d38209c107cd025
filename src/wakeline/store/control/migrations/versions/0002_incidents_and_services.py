"""Incidents span triggers, and services have a map.

What was an incident is an episode from here on. Each also becomes an incident with the same id.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Index, Integer, Table, Text

revision = "0002"
down_revision = "0001"

_ROWS_AT_ONCE = 1000
_MOST_SERVICES = 20
Json = dict[str, Any]


def upgrade() -> None:
    connection, tables = op.get_bind(), sa.MetaData()
    episodes, entities = _episode_tables(tables)
    incidents, alerts = _incident_tables(tables)
    tables.create_all(connection, [episodes, entities], checkfirst=False)
    op.execute(
        "INSERT INTO episodes SELECT id, trigger, project, opened_at, resolved_at, state "
        "FROM incidents"
    )
    op.drop_table("incidents")
    tables.create_all(connection)

    old = sa.table("incident_entities", *map(sa.column, ("trigger", "incident")))
    old.append_column(sa.column("state", JSON))
    for rows in _in_parts(connection, old.select()):
        connection.execute(entities.insert(), [_entity(row.trigger, row.state) for row in rows])
    op.drop_table("incident_entities")

    for rows in _in_parts(connection, sa.select(episodes.c.state)):
        members: dict[str, list[Json]] = {episode["id"]: [] for (episode,) in rows}
        theirs = sa.select(entities.c.state).where(entities.c.episode.in_(members))
        for entity in connection.scalars(theirs.order_by(entities.c.joined_at, entities.c.key)):
            members[entity["episode"]].append(entity)
        connection.execute(incidents.insert(), [_incident(e, members[e["id"]]) for (e,) in rows])
        if made := [one for (e,) in rows for m in members[e["id"]] for one in _alerts(e, m)]:
            connection.execute(alerts.insert(), made)

    op.add_column("firings", Column("episode", Text))
    op.add_column("firings", Column("per", Text, nullable=False, server_default="firing"))
    op.execute("UPDATE firings SET episode = incident")
    op.create_index("ix_firings_episode", "firings", ["episode"])


def _in_parts(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[Sequence[sa.Row[Any]]]:
    """Without `yield_per`, Postgres' driver would hold the whole table in memory."""
    with connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)) as result:
        yield from result.partitions()


def _history_columns() -> list[Column[Any]]:
    return [
        Column("id", Text, primary_key=True),
        Column("trigger", Text, nullable=False),
        Column("project", Text, nullable=False),
        Column("opened_at", BigInteger, nullable=False),
        Column("resolved_at", BigInteger),
        Column("state", JSON, nullable=False),
    ]


def _episode_tables(tables: sa.MetaData) -> tuple[Table, Table]:
    episodes = Table(
        "episodes",
        tables,
        *_history_columns(),
        Index("episodes_by_age", "opened_at", "id"),
        Index("episodes_by_end", "resolved_at", "trigger"),
    )
    entities = Table(
        "episode_entities",
        tables,
        *(Column(name, Text, primary_key=True) for name in ("trigger", "key", "episode")),
        Column("joined_at", BigInteger, nullable=False),
        Column("state", JSON, nullable=False),
        Index("entities_by_episode", "episode", "trigger"),
    )
    # An entity's key can be too long for an index of Postgres, which is given its hash instead.
    entities.primary_key.ddl_if(dialect="sqlite")
    once = entities.c.trigger, sa.func.md5(entities.c.key), entities.c.episode
    Index("episode_entities_once", *once, unique=True).ddl_if(dialect="postgresql")
    by_key = Index("episode_entities_by_key", entities.c.key, postgresql_using="hash")
    by_key.ddl_if(dialect="postgresql")
    return episodes, entities


def _incident_tables(tables: sa.MetaData) -> tuple[Table, Table]:
    Table(
        "service_maps",
        tables,
        Column("project", Text, primary_key=True),
        Column("state", JSON, nullable=False),
    )
    Table(
        "alert_changes",
        tables,
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("project", "trigger")),
        Column("state", JSON, nullable=False),
        Index("alert_changes_by_project", "project", "id"),
        sqlite_autoincrement=True,
    )
    incidents = Table(
        "incidents",
        tables,
        *_history_columns(),
        *(Column(name, Text, nullable=False) for name in ("key", "origin")),
        Column("explanation", JSON),
        Column("explained_origin", Text),
        Index("incidents_by_age", "opened_at", "id"),
        Index("incidents_by_end", "resolved_at", "project"),
    )
    alerts = Table(
        "alerts",
        tables,
        *(Column(name, Text, primary_key=True) for name in ("incident", "id")),
        *(Column(name, Text, nullable=False) for name in ("trigger", "episode", "key", "service")),
        Column("joined_at", BigInteger, nullable=False),
        Column("state", JSON, nullable=False),
        Index("ix_alerts_episode", "episode"),
    )
    return incidents, alerts


def _row(state: Json, *columns: str) -> Json:
    return {name: state[name] for name in columns} | {"state": state}


def _entity(trigger: str, old: Json) -> Json:
    state = {name: value for name, value in old.items() if name != "incident"}
    state |= {"episode": old["incident"], "told": "raised" if old["incident"] else ""}
    alert = {
        "position": 0,
        "severity": "critical",
        "heard_at": old["seen_at"],
        "labels": old["labels"],
    }
    state["alerts"] = dict.fromkeys(old["alerts"], alert | {"is_silenced": bool(old["hushed_by"])})
    if old["incident"] and old["hushed_by"]:
        state["told"] = "silenced"
    return _row(state, "key", "episode", "joined_at") | {"trigger": trigger}


def _service(entity: Json) -> str:
    name = entity["selector"].get("key_value", entity["key"])
    return "" if name == "unknown" else str(name)


def _incident(episode: Json, members: list[Json]) -> Json:
    kept = ("id", "project", "trigger", "key", "opened_at", "entities", "resolved_at", "ending")
    services = [*dict.fromkeys(filter(None, map(_service, members)))][:_MOST_SERVICES]
    origin, since = next(iter(services), ""), episode["opened_at"]
    state = {name: episode[name] for name in (*kept, "acknowledged_at", "acknowledged_by")} | {
        "title": f"{episode['key']}: {episode['trigger']}",
        "severity": "critical",
        "origins": [{"service": origin, "since": since, "last": since}],
        "services": services,
        "firings": episode["wakes"],
        "fired_at": episode["woke_at"],
        "notes": [
            note
            for note in episode["notes"]
            if note["what"] in ("opened", "acknowledged", "resolved")
        ],
    }
    columns = ("id", "trigger", "project", "opened_at", "resolved_at", "key")
    return _row(state, *columns) | {"origin": origin}


def _alerts(episode: Json, entity: Json) -> list[Json]:
    rows = []
    for sender_id in entity["alerts"] or [""]:
        identity = repr((episode["id"], entity["key"], sender_id)).encode()
        state = {
            "id": f"alr_{hashlib.blake2b(identity, digest_size=8).hexdigest()}",
            "incident": episode["id"],
            "trigger": episode["trigger"],
            "episode": episode["id"],
            "key": entity["key"],
            "sender_id": sender_id,
            "selector": entity["selector"],
            "name": episode["trigger"],
            "service": {"name": _service(entity)},
            "severity": "critical",
            "joined_at": entity["joined_at"],
            "raised_at": entity["since"],
            "window_end": entity["end"],
            "is_pinned": episode["key"] != entity["key"],
            "is_acknowledged": episode["acknowledged_at"] is not None,
            "silence": entity["hushed_by"],
            "ended_at": episode["resolved_at"],
            "ending": episode["ending"],
        }
        columns = ("incident", "id", "trigger", "episode", "key", "joined_at")
        rows.append(_row(state, *columns) | {"service": _service(entity)})
    return rows
