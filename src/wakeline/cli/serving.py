"""Running the server in this process. It is slow to import, so commands do that when they run."""

import asyncio
import ctypes
import gc
import logging
import os
import platform
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import closing
from pathlib import Path
from typing import Any

import uvloop

from wakeline import __version__
from wakeline.app.server import Server, serving
from wakeline.catalog.entries import Source
from wakeline.cli.catalog_file import read_catalog
from wakeline.cli.environment import variable
from wakeline.cli.logs import LogFormatter
from wakeline.compat.tares_database import TARES_DATABASE
from wakeline.model.clock import Clock
from wakeline.model.errors import CannotStart, Invalid
from wakeline.model.settings import ROOT_TOKEN_FILE, Settings
from wakeline.operations.catalog import ImportRequest
from wakeline.operations.sessions import link_code
from wakeline.store.data_dir import DataDir
from wakeline.upkeep.stores import open_control

_M_ARENA_MAX = -8  # from malloc.h


def run_server(main: Coroutine[Any, Any, None]) -> None:
    """Run `main` in a process that is set up to be a server."""
    # The writer's thread needs the interpreter several times in each commit.
    sys.setswitchinterval(0.001)
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        # Sixty threads would spread over eight heaps a core, and leave half of each unused.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, os.cpu_count() or 1)
    uvloop.run(main)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def catalog_for_start(settings: Settings) -> Path | None:
    """The standing catalog file, unless it would undo changes that were made through the API."""
    named: Path | None = variable("CATALOG", Path, None)
    path = (named or settings.data_dir / "catalog.yaml").expanduser()
    if not named and not path.exists():
        return None
    if variable("CATALOG_SYNC", bool, False) or not _has_sources(settings):
        return path
    print(f"{path} is not applied again; use `wakeline apply`, or set WAKELINE_CATALOG_SYNC=1.")
    return None


def _has_sources(settings: Settings) -> bool:
    data_dir = DataDir(settings.data_dir)
    with data_dir.locked(), closing(open_control(data_dir, settings)) as control:
        return any(kind == Source.kind for kind, _ in control.catalog.load())


async def serve(
    settings: Settings, catalog: Path | None, token_in_file: bool, browse: bool, log: LogFormatter
) -> None:
    stop = stop_signal()
    log.secrets = settings.secrets
    request = ImportRequest(**read_catalog(catalog)) if catalog else None
    try:
        async with serving(settings, Clock(), request) as server:
            log.secrets = lambda: [
                *settings.secrets(),
                *server.deps.catalog_manager.current.secrets,
            ]
            gc.freeze()
            _warn_if_tares_is_passed_over(server)
            _announce(server.url, settings, token_in_file)
            # Whatever is not a terminal may be a log, which others can read.
            if token_in_file and sys.stdout.isatty():
                link = await _console_link(server)
                print(f"This link signs in once, within 10 minutes: {link}", flush=True)
            if browse:
                _open_browser(await _console_link(server))
            await stop.wait()
    except Invalid as error:
        is_one_file = request and request.yaml  # a directory's errors name their files
        raise (CannotStart(f"{catalog}: {error}") if is_one_file else error) from None


def _warn_if_tares_is_passed_over(server: Server) -> None:
    """`TARES_HOME` is honoured, so a deployment that only swaps the command ends up here."""
    database = server.deps.data_dir.path / TARES_DATABASE
    if database.exists() and not server.deps.catalog_manager.current.all(Source):
        logging.getLogger(__name__).warning(
            "%s is not read, so this server is empty; to bring it over, run `wakeline "
            "import-tares` with another --data-dir",
            database,
        )


async def _console_link(server: Server) -> str:
    token = server.deps.settings.root_token
    return f"{server.url}/login?code={await link_code(server.deps, token)}" if token else server.url


def _open_browser(url: str) -> None:
    import webbrowser

    # A browser that runs in the terminal returns only when it is closed.
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def _announce(url: str, settings: Settings, token_in_file: bool) -> None:
    place = "ClickHouse and Postgres" if settings.control_url else settings.data_dir
    print(f"Wakeline {__version__} is up at {url}, with its data in {place}")
    print(f"The console: {url}/")
    if settings.otlp_grpc_port:
        print(f"OTLP over gRPC is on port {settings.otlp_grpc_port}.")
    if not settings.root_token:
        print("Auth is off, so only this machine can connect.")
    elif token_in_file:
        print(f"Auth is on. The root token is in {settings.data_dir / ROOT_TOKEN_FILE}")
    if settings.oidc:
        print(f"People sign in through {settings.oidc.issuer}")
    sys.stdout.flush()
