"""`wakeline events`."""

import gzip
import io
import json
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import SourcesOption, split_commas, with_client
from wakeline.cli.events import time_or_age
from wakeline.cli.transfers import new_file, progress
from wakeline.model.documents import MAX_VALUES, parse_items
from wakeline.model.errors import Invalid, Unavailable, WakelineError
from wakeline.model.settings import MIB

if TYPE_CHECKING:
    from wakeline.cli.client import Client

app = typer.Typer(help="Export, import and purge events.", no_args_is_help=True)

_LINES_A_REQUEST = 5000
_RETRIES = 30
_UNFINISHED = ("[", "{", ",")  # no line of NDJSON ends so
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
    if {".csv", ".tsv", ".xlsx", ".zip", ".zst"} & set(map(str.lower, file.suffixes[-2:])):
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
    totals: Counter[str] = Counter()
    with (
        Path("/dev/stdin" if str(file) == "-" else file).open("rb") as raw,
        progress("Importing") as show,
    ):
        try:
            for first_line, lines in _batches(_as_text(raw)):
                totals.update(_send(client, "".join(lines).encode(), source, first_line))
                if file.is_file():
                    show(raw.tell(), file.stat().st_size)
                else:
                    show(first_line + len(lines) - 1, None)
        except (WakelineError, UnicodeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            stored = f"{totals['imported']:,} events were stored, and a second run skips them"
            raise Invalid(f"{file}: {error}; {stored}") from None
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


def _as_text(raw: io.BufferedReader) -> IO[str]:
    if raw.peek(4).startswith(b"PAR1"):
        raise Invalid("this is Parquet, and only JSON or NDJSON can be imported")
    plain: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
    return io.TextIOWrapper(plain, json.detect_encoding(plain.peek(4)[:4]))


def _batches(text: IO[str]) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its first line. In indented JSON, each item counts as a line."""
    first = 1
    while lines := text.readlines(MIB):
        if first == 1 and "".join(lines).lstrip().partition("\n")[0].rstrip().endswith(_UNFINISHED):
            items = parse_items("".join(lines) + text.read(), MAX_VALUES)
            lines = [item.raw.replace("\n", "") + "\n" for item in items]
        for start in range(0, len(lines), _LINES_A_REQUEST):
            yield first + start, lines[start : start + _LINES_A_REQUEST]
        first += len(lines)


def _send(client: "Client", body: bytes, source: str | None, first_line: int) -> Any:
    """Once the import is under way, it outlasts a busy server or a restart."""
    send = partial(client.post, "/api/events/import", body, source=source, first_line=first_line)
    for _ in range(_RETRIES if first_line > 1 else 0):
        try:
            return send()
        except Unavailable:
            time.sleep(1)
    return send()
