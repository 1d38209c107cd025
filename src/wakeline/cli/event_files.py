"""`wakeline events`."""

import gzip
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import SourcesOption, split_commas, with_client
from wakeline.cli.events import time_or_age
from wakeline.cli.transfers import new_file, progress
from wakeline.model.errors import Invalid, Unavailable, WakelineError

if TYPE_CHECKING:
    from wakeline.cli.client import Client

app = typer.Typer(help="Export, import and purge events.", no_args_is_help=True)

_RETRIES = 30
_NOT_WRITTEN = {".csv", ".tsv", ".xlsx", ".zip", ".zst", ".xz", ".bz2", ".7z", ".tar", ".tgz"}
_TIME = "a time (UTC if it has no zone), or an age such as 7d."


@app.command()
@with_client
def export(
    client: "Client",
    file: Annotated[
        Path,
        typer.Argument(help="Parquet if it ends in .parquet, else NDJSON; .gz compresses that."),
    ],
    sources: SourcesOption = None,
    since: Annotated[str | None, typer.Option(help=f"From this event time on: {_TIME}")] = None,
    until: Annotated[str | None, typer.Option(help="And before this one.")] = None,
) -> None:
    """Write events with their payloads to a file, in order of arrival. - is standard output."""
    suffixes = [suffix.lower() for suffix in file.suffixes[-2:]]
    if _NOT_WRITTEN.intersection(suffixes) or suffixes == [".parquet", ".gz"]:
        raise Invalid(f"{file.name} names a format that is not written; use .ndjson or .parquet")
    pieces = client.download(
        "GET",
        "/api/events/export",
        sources=",".join(split_commas(sources)),
        since=time_or_age(since, "--since"),
        until=time_or_age(until, "--until"),
    )
    if str(file) == "-":
        for piece in pieces:
            output.document(piece)
        return
    count = 0

    def counted() -> Iterator[bytes]:
        nonlocal count
        for piece in pieces:
            count += piece.count(b"\n")
            show(count, None)
            yield piece

    with new_file(file) as draft, progress("Exporting") as show:
        if file.suffix.lower() == ".parquet":
            from wakeline.store.parquet import write_parquet

            write_parquet(_lines(counted()), draft)
        else:
            is_gzip = file.suffix.lower() == ".gz"
            with gzip.open(draft, "wb", 6) if is_gzip else draft.open("wb") as written:
                written.writelines(counted())
    output.say(f"Exported {count:,} events to {file}")


@app.command("import")
@with_client
def import_events(
    client: "Client",
    file: Annotated[Path, typer.Argument(help="NDJSON or JSON, or gzipped; - is standard input.")],
    source: Annotated[
        str | None,
        typer.Option("--source", "-s", help="Store them in this source; needed for plain items."),
    ] = None,
) -> None:
    """Store exported events, or a sender's items, as history that wakes nobody."""
    from wakeline.cli.event_lines import batches

    totals: Counter[str] = Counter()
    path = Path("/dev/stdin") if str(file) == "-" else file
    with (
        path.open("rb") as raw,
        progress("Importing") as show,
    ):
        try:
            for first_line, lines in batches(raw):
                totals.update(_send(client, b"".join(lines), source, first_line))
                if path.is_file():
                    show(raw.tell(), path.stat().st_size)
                else:
                    show(first_line + len(lines) - 1, None)
        except (WakelineError, UnicodeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            stored = f"{totals['imported']:,} events were stored, and a second run skips them"
            raise Invalid(
                f"{file}: {error}; {stored if totals['imported'] else 'nothing was stored'}"
            ) from None
    output.say(
        f"Imported {totals['imported']:,} events; {totals['duplicates']:,} were there already."
    )
    if late := totals["past_retention"]:
        output.note(f"warning: {late:,} are past their source's retention, and will be deleted")


@app.command()
@with_client
def purge(
    client: "Client", source: Annotated[str, typer.Argument(help="A source that was deleted.")]
) -> None:
    """Delete the events that a deleted source left behind."""
    reply = client.call("DELETE", "/api/events", source=source)
    output.say(f"Deleted {reply['purged_events']:,} events.")


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        *whole, rest = (rest + piece).split(b"\n")
        yield from whole


def _send(client: "Client", body: bytes, source: str | None, first_line: int) -> Any:
    """Once the import is under way, it outlasts a busy server or a restart."""
    send = partial(client.post, "/api/events/import", body, source=source, first_line=first_line)
    for _ in range(_RETRIES if first_line > 1 else 0):
        try:
            return send()
        except Unavailable:
            time.sleep(1)
    return send()
