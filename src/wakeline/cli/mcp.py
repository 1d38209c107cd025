"""`wakeline mcp`: a running server's tools, for a client that cannot use its /mcp."""

import asyncio
import shlex
import sys
from contextlib import closing
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import UrlOption
from wakeline.cli.environment import DEFAULT_DATA_DIR, DataDirOption, names
from wakeline.model.errors import Unauthorized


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
    token: Annotated[
        str | None,
        typer.Option(
            envvar=names("AUTH_TOKEN"), help="The agent's key, if the server has auth on."
        ),
    ] = None,
    data_dir: DataDirOption = DEFAULT_DATA_DIR,
) -> None:
    """Offer a running server's MCP tools over stdio, or on a port of their own.

    The data directory's root token is never used. On a port, each client sends its own key.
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

    def post(message: dict[str, Any]) -> Any:
        try:
            return call_server(url, token, "POST", "/mcp", message)
        except Unauthorized:
            command = "wakeline keys create agent --scope read"
            if data_dir != DEFAULT_DATA_DIR:
                command += f" --data-dir {shlex.quote(str(data_dir))}"
            raise Unauthorized(
                f"the server has auth on, and needs a valid key. Tell the user to run `{command}`, "
                "and to put that key in this MCP server's WAKELINE_AUTH_TOKEN"
            ) from None

    asyncio.run(serve_stdio(post))


def _serve_port(sse: bool, host: str, port: int, url: str | None) -> None:
    import uvicorn

    from wakeline.app.mcp_relay import Relay

    relay = Relay(partial(call_server, url), sse=sse)
    config = uvicorn.Config(
        relay, host, port, lifespan="off", ws="none", log_level="warning", proxy_headers=False
    )
    with config.bind_socket() as listener:
        listener.listen()
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"MCP is up at http://{address}{relay.paths[0]}", flush=True)
        uvicorn.Server(config).run([listener])


def call_server(url: str | None, token: str | None, *request: Any) -> Any:
    """With no data directory, the client cannot find the root token, and so not lend it."""
    from wakeline.cli.client import Client

    with closing(Client(url, token)) as client:
        return client.call(*request)
