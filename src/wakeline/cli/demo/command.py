"""`wakeline demo`."""

import sys
from typing import Annotated

import typer


def demo(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Unset: 8787, or a free one if that is taken."),
    ] = None,
    stay: Annotated[
        bool | None,
        typer.Option("--stay/--exit", help="Stay up until Ctrl-C; the default on a terminal."),
    ] = None,
) -> None:
    """Stage an outage in a simulated shop, and print the one wake that it causes."""
    from wakeline.cli.demo.stage import run_demo
    from wakeline.cli.logs import start_log
    from wakeline.cli.serving import run_server

    on_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    start_log()
    run_server(run_demo(port, on_terminal if stay is None else stay))
