"""The `wakeline` command."""

import sys
from typing import Annotated

import typer

from wakeline import __version__
from wakeline.cli import up
from wakeline.model.errors import WakelineError

app = typer.Typer(
    help="Wakes an AI SRE once per incident, with the cause in its first message.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, and so secrets
)
app.command()(up.up)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wakeline {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(up.with_bare_auth_filled(sys.argv[1:]), prog_name="wakeline")
    except WakelineError as error:
        sys.exit(f"error: {error}")
