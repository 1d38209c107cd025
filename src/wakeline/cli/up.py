"""`wakeline up`: the server, until it is told to stop."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any

import typer

from wakeline import __version__
from wakeline.cli.environment import DEFAULT_DATA_DIR, DataDirOption, names, variable
from wakeline.model.errors import CannotStart, Invalid
from wakeline.model.settings import Settings

ROOT_TOKEN_FILE = "root_token"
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
    ] = 8787,
    data_dir: DataDirOption = DEFAULT_DATA_DIR,
    auth: Annotated[
        str | None,
        typer.Option(
            metavar="[=TOKEN]",
            help="Require a key. Without TOKEN, the root token is kept in the data directory.",
        ),
    ] = None,
    catalog: Annotated[
        Path | None, typer.Option(envvar=names("CATALOG"), help="A catalog to apply at start.")
    ] = None,
) -> None:
    """Start the server."""
    data_dir = data_dir.expanduser().absolute()
    settings = settings_from_environment(data_dir, host, port, _root_token(auth, data_dir))
    run_server(_serve(settings, catalog, auth == _FROM_FILE))


def settings_from_environment(
    data_dir: Path, host: str, port: int, root_token: str | None
) -> Settings:
    from pydantic import ByteSize

    return Settings(
        data_dir=data_dir,
        host=host,
        port=port,
        root_token=root_token,
        secret_key=variable("SECRET_KEY", str, None),
        allow_link_local=variable("ALLOW_LINK_LOCAL", bool, False),
        allow_private_subscribers=variable("WEBHOOK_ALLOW_PRIVATE", bool, False),
        memory_limit=int(variable("DUCKDB_MEMORY_LIMIT", ByteSize, Settings.memory_limit)),
        queue_bytes=int(variable("QUEUE_SIZE", ByteSize, Settings.queue_bytes)),
        max_data_bytes=int(variable("MAX_DB_SIZE", ByteSize, 0)) or None,
    )


def run_server(main: Coroutine[Any, Any, None]) -> None:
    """Run `main` in a process that is set up to be a server."""
    import uvloop

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    level = variable("LOG_LEVEL", str, "info").upper()
    if level not in logging.getLevelNamesMapping():
        main.close()
        raise Invalid("use debug, info, warning or error", field="WAKELINE_LOG_LEVEL")
    logging.getLogger("wakeline").setLevel(level)  # libraries' debug lines can hold secrets
    # The writer's thread needs the interpreter several times in each commit.
    sys.setswitchinterval(0.001)
    # Ingest makes many short-lived objects and no cycles.
    gc.set_threshold(50_000, 20, 20)
    uvloop.run(main)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def _root_token(auth: str | None, data_dir: Path) -> str | None:
    from wakeline.store.data_dir import DataDir

    if auth is not None and not auth.strip():
        raise CannotStart("--auth= has an empty token; give one, or write --auth alone")
    if auth and auth != _FROM_FILE:
        return auth.strip()
    token: str | None = variable("AUTH_TOKEN", str, None)
    return token or (DataDir(data_dir).secret(ROOT_TOKEN_FILE) if auth else None)


async def _serve(settings: Settings, catalog: Path | None, token_in_file: bool) -> None:
    # Imported here, so that the other commands do not wait for the server's libraries.
    from wakeline.app.server import serving
    from wakeline.cli.catalog_file import read_catalog
    from wakeline.model.clock import Clock
    from wakeline.operations.catalog import ImportRequest

    stop = stop_signal()
    request = ImportRequest(**read_catalog(catalog)) if catalog else None
    async with serving(settings, Clock(), request) as server:
        gc.freeze()
        print(f"Wakeline {__version__} is up at {server.url}, with its data in {settings.data_dir}")
        if not settings.root_token:
            print("Auth is off, so only this machine can connect.")
        elif token_in_file and (settings.data_dir / ROOT_TOKEN_FILE).exists():
            print(f"Auth is on. The root token is in {settings.data_dir / ROOT_TOKEN_FILE}")
        sys.stdout.flush()
        await stop.wait()
