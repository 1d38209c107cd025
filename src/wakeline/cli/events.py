"""`wakeline read`, `wakeline brief` and `wakeline tail`."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, SourcesOption, split_commas, with_client
from wakeline.model.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from wakeline.cli.client import Client

_TAIL_SECONDS = 0.5
_PAIR = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)
_BETWEEN_PAIRS = re.compile(r", (?=[\w.-]+=)")  # as in a firing's key
_AGO = re.compile(r"([\d.]+ ?[smhd])(?: ago)?")

EntityArgument = Annotated[
    list[str],
    typer.Argument(help="An entity's key, such as checkout, or labels, such as service=checkout."),
]
WindowOption = Annotated[str, typer.Option("--window", "-w", help="How far back to look.")]
AtOption = Annotated[
    str | None,
    typer.Option(help="The window's end: a time (UTC if it has no zone), or an age such as 2h."),
]
ProjectOption = Annotated[str | None, typer.Option(help="Only this project's sources.")]


@with_client
def read(
    client: "Client",
    entity: EntityArgument,
    window: WindowOption = "15m",
    at: AtOption = None,
    sources: SourcesOption = None,
    project: ProjectOption = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many of the newest.")] = 100,
    offset: Annotated[int, typer.Option(help="How many of the newest to skip.")] = 0,
    payloads: Annotated[
        bool, typer.Option("--payloads", help="Print JSON, with each event's payload.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Print an entity's events from all sources, oldest first."""
    request = _request(entity, window, at, sources, project)
    request |= {"limit": limit, "offset": offset, "include_payload": payloads}
    if json or payloads:
        output.as_json(client.fetch("POST", "/read", request))
        return
    reply = client.post("/read", request)
    output.table(
        [],
        [
            (output.moment(row["event_time"]), (row["id"], "dim"), row["source"], row["text"])
            for row in reply["rows"]
        ],
    )
    if not reply["total"]:
        output.note(f"No events in these {window}; try a longer --window.")
    elif (older := reply["total"] - offset - reply["count"]) > 0:
        output.note(f"{older:,} older events are not shown; add --offset {offset + limit}.")


@with_client
def brief(
    client: "Client",
    entity: EntityArgument,
    window: WindowOption = "15m",
    at: AtOption = None,
    sources: SourcesOption = None,
    project: ProjectOption = None,
    budget: Annotated[int | None, typer.Option(help="The most characters to print.")] = None,
    json: JsonOption = False,
) -> None:
    """Print an entity's briefing, as of the present or any past moment."""
    request = _request(entity, window, at, sources, project) | {"limit": 0, "budget": budget}
    reply = client.post("/read", request)
    if json:
        output.as_json(reply["briefing"])
    else:
        output.say(reply["payload"])


@with_client
def tail(
    client: "Client",
    sources: Annotated[list[str] | None, typer.Argument(help="Only these sources.")] = None,
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, max=500, help="How many to start with.")
    ] = 10,
    follow: Annotated[bool, typer.Option(help="Keep printing events until Ctrl-C.")] = True,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """Print events as they arrive."""
    names = ",".join(split_commas(sources))
    page = client.get("/api/events/tail", sources=names, limit=lines)
    _print_events(page["events"] if lines else [], json)
    is_down = False
    while follow:
        if is_down or not page["events"]:
            time.sleep(_TAIL_SECONDS)
        try:
            page = client.get("/api/events/tail", sources=names, after=page["next_after"])
        except Unavailable as error:
            if not is_down:
                output.note(f"waiting: {error}")
            is_down = True
        else:
            is_down = False
            _print_events(page["events"], json)


def selector_of(arguments: list[str]) -> dict[str, str]:
    selector: dict[str, str] = {}
    for argument in arguments:
        for part in _BETWEEN_PAIRS.split(argument):
            pair = _PAIR.fullmatch(part)
            name, value = (pair[1], pair[2]) if pair else ("key_value", part)
            if selector.setdefault(name, value) != value:
                raise Invalid(f"{selector[name]!r} and {value!r} cannot both match; give one")
    return selector


def time_or_age(text: str | None, option: str) -> str | None:
    from wakeline.model.durations import parse_duration

    if age := _AGO.fullmatch((text or "").strip()):
        return str(datetime.now(UTC) - timedelta(microseconds=parse_duration(age[1], option)))
    return None if (text or "").strip().lower() == "now" else text


def _request(
    entity: list[str], window: str, at: str | None, sources: list[str] | None, project: str | None
) -> dict[str, Any]:
    return {
        "selector": selector_of(entity),
        "window": window,
        "at": time_or_age(at, "--at"),
        "sources": split_commas(sources),
        "project": project,
    }


def _print_events(events: list[dict[str, Any]], json: bool) -> None:
    for event in events:
        if json:
            output.as_json(event, indent=0)
        else:
            time = output.moment(event["event_time"])
            line = f"{time}  {event['id']}  [{event['source']}] {event['key']}: {event['text']}"
            output.say(output.one_line(line))
