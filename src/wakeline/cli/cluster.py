"""The options that name a cluster."""

from dataclasses import replace
from typing import Annotated

import typer

from wakeline.cli.environment import names
from wakeline.model.errors import CannotStart
from wakeline.model.settings import Settings

EventsUrlOption = Annotated[
    str | None,
    typer.Option(
        "--events-url",
        envvar=names("EVENTS_URL"),
        metavar="URL",
        help="A cluster's ClickHouse: clickhouse://user:password@host:8123/database.",
    ),
]
ControlUrlOption = Annotated[
    str | None,
    typer.Option(
        "--control-url",
        envvar=names("CONTROL_URL"),
        metavar="URL",
        help="A cluster's Postgres: postgresql://user:password@host:5432/database.",
    ),
]


def with_cluster(settings: Settings, events_url: str | None, control_url: str | None) -> Settings:
    events_url, control_url = ((url or "").strip() or None for url in (events_url, control_url))
    if bool(events_url) != bool(control_url):
        missing = "--control-url" if events_url else "--events-url"
        raise CannotStart(
            f"{missing} is missing; a cluster needs both ClickHouse and Postgres, and one machine "
            "neither"
        )
    if control_url and not settings.secret_key:
        raise CannotStart(
            "a cluster's nodes share the key that encrypts the catalog, so it cannot be a file of "
            "one; set WAKELINE_SECRET_KEY on each to the same long random text, such as the output "
            "of `openssl rand -base64 32`"
        )
    return replace(settings, events_url=events_url, control_url=control_url)
