"""`wakeline silences`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, ListsByDefault, path_part, split_commas, with_client
from wakeline.cli.events import selector_of
from wakeline.model.errors import Invalid

if TYPE_CHECKING:
    from wakeline.cli.client import Client

Json = dict[str, Any]

app = typer.Typer(cls=ListsByDefault, help="List silences, add one, or remove one.")

_PATH = "/api/silences"
_STATE_STYLES = {"active": "yellow", "over": "dim"}


@app.command("list")
@with_client
def list_silences(client: "Client", json: JsonOption = False) -> None:
    """List silences, active ones first. `list` may be left out."""
    silences = client.get(_PATH)
    if json:
        output.as_json(silences)
    elif silences:
        _print(silences)
    else:
        output.note("No silences.")


@app.command()
@with_client
def add(
    client: "Client",
    reason: Annotated[str, typer.Option(help="Why, for whoever asks later.")],
    match: Annotated[
        list[str] | None,
        typer.Argument(help="An entity's key, such as checkout, or labels, such as env=test."),
    ] = None,
    trigger: Annotated[str | None, typer.Option(help="Only this trigger. Unset: all.")] = None,
    duration: Annotated[
        str | None, typer.Option("--duration", "--for", help="How long, such as 2h.")
    ] = None,
    starts: Annotated[str | None, typer.Option(help="A time, UTC if it has no zone.")] = None,
    ends: Annotated[str | None, typer.Option(help="A time, in place of a duration.")] = None,
    between: Annotated[
        str | None, typer.Option(help="Only at these times of day, such as 22:00-02:00.")
    ] = None,
    days: Annotated[
        list[str] | None, typer.Option(help="The days on which those start, such as sat,sun.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(help="Of those times, such as Europe/Berlin. Unset: UTC.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Replaces the silence of that name.")] = None,
    author: Annotated[str | None, typer.Option(help="Unset: the key's name.")] = None,
    json: JsonOption = False,
) -> None:
    """Hold back the wakes of matching entities for a time."""
    spec = {"name": name, "match": selector_of(match or []), "trigger": trigger}
    spec |= {"starts": starts, "ends": ends, "duration": duration}
    spec |= {"recurring": _recurring(between, days, timezone), "author": author, "reason": reason}
    silence = client.post(_PATH, spec)
    for warning in silence["warnings"]:
        output.note(f"warning: {warning}")
    if json:
        output.as_json(silence)
    else:
        _print([silence])


@app.command()
@with_client
def remove(
    client: "Client",
    name: Annotated[str, typer.Argument(help="The silence's name, as the list shows it.")],
    json: JsonOption = False,
) -> None:
    """End a silence. A condition that still holds then wakes."""
    reply = client.call("DELETE", f"{_PATH}/{path_part(name)}")
    if json:
        output.as_json(reply)
    else:
        output.say(output.one_line(f"Ended {name}."))


def _recurring(between: str | None, days: list[str] | None, timezone: str | None) -> Json | None:
    if not between:
        if days or timezone:
            raise Invalid("is needed with --days and --timezone", field="--between")
        return None
    start, dash, end = between.partition("-")
    if not dash:
        raise Invalid("must be two times of day, such as 22:00-02:00", field="--between")
    return {"start": start, "end": end, "days": split_commas(days), "timezone": timezone}


def _print(silences: list[Json]) -> None:
    output.table(
        ["SILENCE", "STATE", "TRIGGER", "MATCH", "WHEN", "AUTHOR", "REASON"],
        [
            (
                one["name"],
                (one["state"], _STATE_STYLES.get(one["state"], "")),
                one["trigger"] or "all",
                ", ".join(f"{name}={value}" for name, value in one["match"].items()) or "all",
                _when(one),
                one["author"],
                one["reason"],
            )
            for one in silences
        ],
    )


def _when(silence: Json) -> str:
    parts = []
    if times := silence["recurring"]:
        days = ",".join(times["days"]) or "daily"
        parts.append(f"{days} {times['start']}-{times['end']} {times['timezone']}")
    elif silence["state"] == "scheduled":
        parts.append(f"from {output.moment(silence['starts'])}")
    if silence["ends"]:
        parts.append(f"until {output.moment(silence['ends'])}")
    return " ".join(parts)
