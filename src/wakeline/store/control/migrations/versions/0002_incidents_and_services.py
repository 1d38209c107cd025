"""Incidents that span triggers, and the map of services."""

from alembic import op
from sqlalchemy import JSON, Column, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "service_maps",
        Column("project", Text, primary_key=True),
        Column("state", JSON, nullable=False),
    )
