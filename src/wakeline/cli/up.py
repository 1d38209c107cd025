"""`wakeline up`: the server, until it is told to stop."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from wakeline.cli.agent_settings import agent_settings
from wakeline.cli.cluster import ControlUrlOption, EventsUrlOption, with_cluster
from wakeline.cli.environment import (
    DEFAULT_DATA_DIR,
    DEFAULT_PORT,
    DataDirOption,
    names,
    size,
    variable,
)
from wakeline.cli.oidc_settings import oidc_settings
from wakeline.model.errors import CannotStart
from wakeline.model.settings import ROOT_TOKEN_FILE, Settings

_FROM_FILE = "<file>"


def with_bare_auth_filled(arguments: list[str]) -> list[str]:
    """The option parser has no optional values, so a bare `--auth` is given one here."""
    return [
        f"--auth={_FROM_FILE}" if argument == "--auth" and following.startswith("-") else argument
        for argument, following in zip(arguments, [*arguments[1:], "-"], strict=False)
    ]


def up(
    host: Annotated[
        str, typer.Option(envvar=names("HOST"), help="Any but a loopback address needs --auth.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar=names("PORT"), min=0, max=65535, help="0 picks a free one.")
    ] = DEFAULT_PORT,
    data_dir: DataDirOption = DEFAULT_DATA_DIR,
    auth: Annotated[
        str | None,
        typer.Option(
            metavar="[=TOKEN]",
            help="Require a key. Without TOKEN, the root token is kept in the data directory.",
        ),
    ] = None,
    catalog: Annotated[
        Path | None, typer.Option(help="A catalog file or directory to merge at start.")
    ] = None,
    browse: Annotated[bool, typer.Option("--open", help="Open the console in a browser.")] = False,
    otlp_grpc_port: Annotated[
        str,
        typer.Option(
            envvar=names("OTLP_GRPC_PORT"),
            metavar="PORT",
            help="Also take OTLP over gRPC, usually on 4317. Needs the grpc extra.",
        ),
    ] = "off",
    events_url: EventsUrlOption = None,
    control_url: ControlUrlOption = None,
) -> None:
    """Start the server."""
    from wakeline.cli.logs import start_log
    from wakeline.cli.serving import catalog_for_start, run_server, serve

    data_dir = data_dir.expanduser().absolute()
    if (oidc := oidc_settings()) and auth is None:
        auth = _FROM_FILE
    token_in_file = auth == _FROM_FILE and not variable("AUTH_TOKEN", str, None)
    if token_in_file and control_url:
        raise CannotStart(
            "a cluster's nodes share the root token, so it cannot be a file of one; set "
            "WAKELINE_AUTH_TOKEN on each to the same long random text"
        )
    settings = settings_from_environment(data_dir, host, port, _root_token(auth, data_dir))
    settings = replace(settings, oidc=oidc, otlp_grpc_port=port_or_off(otlp_grpc_port))
    settings = with_cluster(settings, events_url, control_url)
    catalog = catalog or catalog_for_start(settings)
    run_server(serve(settings, catalog, token_in_file, browse, start_log()))


def offline_settings(data_dir: Path) -> Settings:
    """For a command that works on a data directory without serving it."""
    return settings_from_environment(data_dir.expanduser().absolute(), Settings.host, 0, None)


def settings_from_environment(
    data_dir: Path, host: str, port: int, root_token: str | None
) -> Settings:
    from pydantic import PositiveInt

    from wakeline.cli.smtp_settings import smtp_account
    from wakeline.model.durations import PositiveDuration, parse_duration
    from wakeline.model.slack import AppToken, BotToken, Responders
    from wakeline.net.urls import HttpUrl

    history_age = variable("HISTORY_AGE", PositiveDuration, "")
    return Settings(
        data_dir=data_dir,
        host=host,
        port=port,
        root_token=root_token,
        secret_key=variable("SECRET_KEY", str, None),
        old_secret_key=variable("OLD_SECRET_KEY", str, None),
        allow_link_local=variable("ALLOW_LINK_LOCAL", bool, False),
        allow_private_subscribers=variable("WEBHOOK_ALLOW_PRIVATE", bool, False),
        memory_limit=size("DUCKDB_MEMORY_LIMIT", Settings.memory_limit),
        queue_bytes=size("QUEUE_SIZE", Settings.queue_bytes),
        max_data_bytes=size("MAX_DB_SIZE", 0) or None,
        free_disk_reserve=size("DISK_RESERVE", Settings.free_disk_reserve),
        history_age=parse_duration(history_age) if history_age else Settings.history_age,
        history_rows=variable("HISTORY_ROWS", PositiveInt, Settings.history_rows),
        agents=agent_settings(),
        slack_bot_token=variable("SLACK_BOT_TOKEN", BotToken, None),
        slack_app_token=variable("SLACK_APP_TOKEN", AppToken, None),
        slack_responders=tuple(variable("SLACK_RESPONDERS", Responders, ())),
        slack_api_url=variable("SLACK_API_URL", HttpUrl, Settings.slack_api_url),
        smtp=smtp_account(),
        heartbeat_url=variable("HEARTBEAT_URL", HttpUrl, None),
        public_url=variable("PUBLIC_URL", HttpUrl, None),
    )


def port_or_off(text: str) -> int | None:
    text = text.strip().lower()
    if text in ("", "off", "none", "0"):
        return None
    if not (text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65536):
        raise CannotStart(f"--otlp-grpc-port is {text[:40]!r}; give a port from 1 to 65535, or off")
    return int(text)


def _root_token(auth: str | None, data_dir: Path) -> str | None:
    from wakeline.store.data_dir import DataDir

    if auth is not None and not auth.strip():
        raise CannotStart("--auth= has an empty token; give one, or write --auth alone")
    if auth and auth != _FROM_FILE:
        return auth.strip()
    token: str | None = variable("AUTH_TOKEN", str, None)
    return token or (DataDir(data_dir).secret(ROOT_TOKEN_FILE) if auth else None)
