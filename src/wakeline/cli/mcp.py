"""`wakeline mcp`: a running server's tools, for a client that cannot use its /mcp."""

import asyncio
import sys
from contextlib import closing
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import TokenOption, UrlOption
from wakeline.cli.environment import DEFAULT_DATA_DIR, DataDirOption, names


class Transport(StrEnum):
    STDIO = "stdio"
    STREAMABLE_HTTP = "streamable-http"
    SSE = "sse"


def mcp(
    context: typer.Context,
    transport: Annotated[
        Transport | None,
        typer.Option(
            envvar=names("MCP_TRANSPORT"),
            case_sensitive=False,
            help="Unset: stdio, or streamable-http if --host or --port is given.",
        ),
    ] = None,
    host: Annotated[
        str, typer.Option(envvar=names("MCP_HOST"), help="Where to listen, unless on stdio.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar=names("MCP_PORT"), min=0, max=65535, help="0 picks a free one.")
    ] = 8788,
    url: UrlOption = None,
    token: TokenOption = None,
    data_dir: DataDirOption = DEFAULT_DATA_DIR,
) -> None:
    """Offer a running server's MCP tools over stdio, or on a port of their own.

    On a port, each client sends its own key; --token and the root token are not used.
    """
    from wakeline.cli.client import Client

    Client(url).close()  # a bad URL is an error now, not in each call
    sources = (context.get_parameter_source(name) for name in ("host", "port"))
    if transport is None and any(one and one.name == "COMMANDLINE" for one in sources):
        transport = Transport.STREAMABLE_HTTP
    if transport in (None, Transport.STDIO):
        _serve_stdio(url, token, data_dir)
    else:
        _serve_port(transport is Transport.SSE, host, port, url)


def _serve_stdio(url: str | None, token: str | None, data_dir: Path) -> None:
    from wakeline.mcp.bridge import serve_stdio

    if sys.stdin.isatty():
        output.note(
            "Speaking MCP on stdin and stdout. For a port, add --transport streamable-http."
        )
    asyncio.run(serve_stdio(partial(call_server, url, data_dir, token, "POST", "/mcp")))


def _serve_port(sse: bool, host: str, port: int, url: str | None) -> None:
    import uvicorn

    from wakeline.app.mcp_relay import Relay

    # With no data directory, the root token cannot be found, and so not lent.
    relay = Relay(partial(call_server, url, None), sse=sse)
    config = uvicorn.Config(
        relay, host, port, lifespan="off", ws="none", log_level="warning", proxy_headers=False
    )
    with config.bind_socket() as listener:
        listener.listen()
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"MCP is up at http://{address}{relay.paths[0]}", flush=True)
        uvicorn.Server(config).run([listener])


def call_server(url: str | None, data_dir: Path | None, token: str | None, *request: Any) -> Any:
    """A new client each time: the server may have restarted, and written a root token since."""
    from wakeline.cli.client import Client

    with closing(Client(url, token, data_dir)) as client:
        return client.call(*request)
