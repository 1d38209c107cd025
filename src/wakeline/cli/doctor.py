"""`wakeline doctor`."""

from typing import Annotated

import typer

from wakeline.cli import output
from wakeline.cli.environment import DEFAULT_DATA_DIR, DataDirOption, variable
from wakeline.cli.transfers import interruptible
from wakeline.cli.up import offline_settings
from wakeline.model.errors import Invalid


def doctor(
    data_dir: DataDirOption = DEFAULT_DATA_DIR,
    repair: Annotated[
        bool,
        typer.Option("--repair", help="Go on with what is whole. The damaged files are kept."),
    ] = False,
) -> None:
    """Check a stopped server's data directory, and say what is damaged and what was lost."""
    from wakeline.upkeep.doctor import examine

    if variable("CONTROL_URL", str, None):
        raise Invalid("a cluster's data is in Postgres and ClickHouse; check it with their tools")
    settings = offline_settings(data_dir)
    if not any(any(settings.data_dir.glob(name)) for name in ("control.sqlite*", "events.duckdb*")):
        raise Invalid(f"{settings.data_dir} holds no server's data; give its --data-dir")
    with interruptible():
        report = examine(settings, repair=repair)
    for fault in report.faults:
        output.say(f"{fault.file}: {output.one_line(fault.damage)}", "bold")
        output.say(f"  Lost: {fault.lost}")
        if not report.kept_in:
            output.say(f"  Way back: {fault.way_back}")
    for note in report.notes:
        output.say(note)
    readable = f"{report.events:,} events can be read."
    if report.kept_in:
        output.say(f"Repaired. {readable} The damaged files are in {report.kept_in}")
    elif report.faults:
        output.say(f"{readable} Nothing was changed.")
        raise typer.Exit(1)
    else:
        output.say(f"Nothing is damaged. {readable}")
