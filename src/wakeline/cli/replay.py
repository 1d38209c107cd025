"""`wakeline incidents export` and `wakeline replay`."""

import zlib
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli import output
from wakeline.cli.commands import (
    IncidentArgument,
    JsonOption,
    SourcesOption,
    path_part,
    split_commas,
    with_client,
)
from wakeline.cli.transfers import interruptible, new_file, progress
from wakeline.model.values import counted

if TYPE_CHECKING:
    from wakeline.cli.client import Client
    from wakeline.replay.format import Conclusion, Wake
    from wakeline.replay.rerun import Replay

NOT_THE_CAUSE = 3  # an exit status; 1 is any error, and 2 a wrong option


@with_client
def export(
    client: "Client",
    incident_id: IncidentArgument,
    file: Annotated[
        Path | None, typer.Argument(help="Gzipped if it ends in .gz. Unset: ID.ndjson.gz.")
    ] = None,
    dispatch: Annotated[
        str | None, typer.Option(help="A wake's or firing's id. Unset: the one with its suspects.")
    ] = None,
    sources: SourcesOption = None,
    hide: Annotated[
        list[str] | None, typer.Option(help="More labels or fields to redact, such as customer.")
    ] = None,
    cause: Annotated[
        str | None, typer.Option(help="Who should be the first suspect. Unset: by the feedback.")
    ] = None,
) -> None:
    """Write a briefing and the events that it read to a redacted file, for `wakeline replay`."""
    from wakeline.replay.reading import ExportFile

    name = path_part(incident_id)
    file = file or Path(f"{name}.ndjson.gz")
    pieces = client.download(
        "GET",
        f"/api/incidents/{name}/export",
        dispatch_id=dispatch,
        sources=",".join(split_commas(sources)),
        hide=",".join(split_commas(hide)),
        cause=cause,
    )
    if file.suffix.lower() != ".gz":
        pieces = map(zlib.decompressobj(wbits=31).decompress, pieces)
    if str(file) == "-":
        for piece in pieces:
            output.document(piece)
        return
    with new_file(file) as draft:
        with draft.open("wb") as written, progress("Exporting bytes") as show:
            for piece in pieces:
                written.write(piece)
                show(written.tell(), None)
        whole = ExportFile(draft)
        deque(whole.events(), maxlen=0)
    _warn(whole.wake)
    output.say(f"Exported a briefing and {counted(whole.wake.events, 'event')} to {file}")
    output.note("It is redacted, but names and free text stay. Read it before you pass it on.")


def replay(
    file: Annotated[Path, typer.Argument(help="As `wakeline incidents export` wrote it.")],
    json: JsonOption = False,
) -> None:
    """Brief an exported wake again, with no server. Exits with 3 if it misses a confirmed cause."""
    import msgspec

    from wakeline.replay import rerun

    with interruptible():
        result = rerun.replay(file)
    if json:
        output.as_json(
            {
                "incident_id": result.heading.incident_id,
                "payload": result.briefing.text,
                "briefing": result.briefing.data,
                "sent": result.wake.sent,
                "same_as_sent": result.now == result.sent,
                "confirmed": msgspec.to_builtins(result.wake.confirmed),
                "first_suspect_is": result.outcome,
                "warnings": result.wake.warnings,
            }
        )
    else:
        output.say(result.briefing.text + "\n")
        _warn(result.wake)
        for line in filter(None, (_comparison(result), _judgement(result))):
            output.say(output.one_line(line))
    if result.outcome not in (None, "right"):
        raise typer.Exit(NOT_THE_CAUSE)


def _warn(wake: "Wake") -> None:
    for warning in wake.warnings:
        output.note(output.one_line(f"warning: {warning}, so a replay may differ"))


def _comparison(result: "Replay") -> str:
    if result.now == result.sent:
        return f"The same as was sent: {_concluded(result.now)}."
    sent = f"Wakeline {result.heading.version} sent {_concluded(result.sent)}"
    return f"Not the same: {sent}, and this is {_concluded(result.now)}."


def _concluded(conclusion: "Conclusion") -> str:
    names = ", ".join(one.entity for one in conclusion.suspects)
    return f"{conclusion.verdict} ({names or 'no suspect'})"


def _judgement(result: "Replay") -> str:
    if not (confirmed := result.wake.confirmed):
        return ""
    first, cause = result.first_suspect, confirmed.entity or f"“{confirmed.cause or 'unknown'}”"
    if result.outcome == "right":
        return f"Right: the first suspect, {first}, is the confirmed cause."
    if result.outcome == "wrong":
        return (
            f"Wrong: the first suspect is {first or 'nobody'}, and the confirmed cause is {cause}."
        )
    return (
        f"Cannot tell whether {first} is the confirmed cause, which names no one service: {cause}. "
        "Export it again with --cause."
    )
