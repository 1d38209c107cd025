"""The `wakeline` command.

To add a command, write a function and list it here. Every module here loads at each start, so it
imports what is slow, such as the server, inside its functions.
"""

import io
import sys
from typing import Annotated

import typer

from wakeline import __version__
from wakeline.cli import (
    ask,
    audit,
    backtest,
    backups,
    catalog,
    change,
    check,
    deliveries,
    doctor,
    event_files,
    events,
    firings,
    from_tares,
    incidents,
    keys,
    mcp,
    migrate,
    output,
    replay,
    reports,
    services,
    silences,
    status,
    up,
    usual_triggers,
)
from wakeline.cli.demo.command import demo
from wakeline.model.errors import WakelineError

app = typer.Typer(
    help="Wakes an AI SRE once per incident, with the cause in its first message.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, and so secrets
)
for command in (
    demo,
    up.up,
    status.status,
    catalog.apply,
    check.check,
    catalog.export,
    check.schema,
    change.change,
    usual_triggers.usual_triggers,
    events.read,
    events.brief,
    events.tail,
    backtest.backtest,
    incidents.why,
    reports.handover,
    reports.figures,
    replay.replay,
    services.services,
    audit.audit,
    backups.backup,
    backups.restore,
    doctor.doctor,
    from_tares.import_tares,
    migrate.migrate,
    mcp.mcp,
    ask.ask,
):
    app.command()(command)
incidents.app.command()(reports.postmortem)
incidents.app.command()(replay.export)
app.add_typer(event_files.app, name="events")
app.add_typer(firings.app, name="firings")
app.add_typer(deliveries.app, name="deliveries")
app.add_typer(incidents.app, name="incidents")
app.add_typer(silences.app, name="silences")
app.add_typer(keys.app, name="keys")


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


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal speaks UTF-8
    try:
        given = sys.argv[1:] if arguments is None else arguments
        app(up.with_bare_auth_filled(given), prog_name="wakeline")
    except (WakelineError, OSError) as error:
        output.note(f"error: {error}")
        sys.exit(1)
