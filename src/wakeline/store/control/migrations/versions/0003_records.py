"""Incidents have records and columns for the Overview's figures, and Slack threads answer."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Text

revision = "0003"
down_revision = "0002"

_ROWS_AT_ONCE = 1000


def upgrade() -> None:
    _add_records()
    _add_figures()
    _add_slack_state()


def _add_records() -> None:
    op.create_table(
        "records",
        Column("incident", Text, primary_key=True),
        Column("project", Text, nullable=False),
        Column("opened_at", BigInteger, nullable=False),
        Column("fingerprint", Text),
        Column("teaches", Boolean, nullable=False),
        Column("first_was_right", Boolean),
        Column("state", JSON, nullable=False),
        Index("records_by_fingerprint", "project", "fingerprint", "teaches", "opened_at"),
        Index("records_in_figures", "opened_at", "project", "first_was_right"),
    )


def _add_figures() -> None:
    op.add_column("incidents", Column("acknowledged_at", BigInteger))
    op.add_column("incidents", Column("firings", Integer))
    op.add_column("incidents", Column("wakes", Integer))
    op.add_column("incidents", Column("merged_into", Text))
    _fill_figures(op.get_bind())
    op.create_index(
        "incidents_in_figures",
        "incidents",
        [
            *("opened_at", "project", "trigger", "merged_into"),
            *("acknowledged_at", "resolved_at", "firings", "wakes"),
        ],
    )
    op.create_index(
        "firings_in_figures", "firings", ["fired_at", "project", "trigger", "per", "notice"]
    )


def _add_slack_state() -> None:
    op.add_column("slack_threads", Column("incident", Text))
    op.add_column("slack_threads", Column("shown", Text))
    op.add_column("slack_threads", Column("watch", Integer))
    op.create_index("ix_slack_threads_incident", "slack_threads", ["incident"])
    op.create_index("ix_slack_threads_watch", "slack_threads", ["watch"])
    op.create_index("slack_threads_by_ts", "slack_threads", ["ts"])
    op.create_table(
        "slack_requests",
        Column("id", Text, primary_key=True),
        Column("at", BigInteger, nullable=False),
        Column("state", JSON(none_as_null=True)),
    )


def _fill_figures(connection: sa.Connection) -> None:
    names = ("id", "acknowledged_at", "firings", "wakes", "merged_into")
    incidents = sa.table("incidents", *map(sa.column, names), sa.column("state", JSON))
    page = (
        sa.select(incidents.c.id, incidents.c.state).order_by(incidents.c.id).limit(_ROWS_AT_ONCE)
    )
    fill, after = incidents.update().filter_by(id=sa.bindparam("one")), ""
    while rows := connection.execute(page.where(incidents.c.id > after)).all():
        connection.execute(fill, [{"one": row.id, **_figures(row.state)} for row in rows])
        after = rows[-1].id


def _figures(state: dict[str, Any]) -> dict[str, Any]:
    times = (note["at"] for note in state.get("notes", ()) if note["what"] == "acknowledged")
    return {
        "acknowledged_at": next(times, state.get("acknowledged_at")),
        "firings": state.get("firings", 0),
        "wakes": state.get("wakes", 0),
        "merged_into": state.get("merged_into"),
    }
