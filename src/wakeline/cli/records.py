"""`wakeline incidents feedback`, `note` and `own`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import IncidentArgument, JsonOption, path_part, with_client

if TYPE_CHECKING:
    from wakeline.cli.client import Client

Json = dict[str, Any]


@with_client
def feedback(
    client: "Client",
    incident_id: IncidentArgument,
    suspect: Annotated[str, typer.Option(help="The briefing's suspect that was the cause.")] = "",
    cause: Annotated[
        str, typer.Option(help="In your words. Without --suspect, none was right.")
    ] = "",
    wrong: Annotated[
        bool, typer.Option("--wrong", help="No suspect was right, and the cause is not known.")
    ] = False,
    fix: Annotated[str, typer.Option(help="What fixed it.")] = "",
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take it all back.")] = False,
    json: JsonOption = False,
) -> None:
    """Say what caused an incident, and what fixed it. The briefing of a repeat passes that on."""
    body = {"suspect": suspect, "cause": cause, "wrong": wrong, "fix": fix}
    if withdraw and any(body.values()):
        raise typer.BadParameter("takes no other option", param_hint="--withdraw")
    path = _path(incident_id, "feedback")
    _print(client.call("DELETE", path) if withdraw else client.post(path, body), json)


@with_client
def note(
    client: "Client",
    incident_id: IncidentArgument,
    text: Annotated[str, typer.Argument(help="Up to 4,000 characters.")],
    json: JsonOption = False,
) -> None:
    """Add a note to an incident."""
    _print(client.post(_path(incident_id, "notes"), {"text": text}), json)


@with_client
def own(
    client: "Client",
    incident_id: IncidentArgument,
    owner: Annotated[str, typer.Argument(help="Unset: you.")] = "",
    nobody: Annotated[bool, typer.Option("--nobody", help="Take the owner off.")] = False,
    json: JsonOption = False,
) -> None:
    """Say who owns an incident."""
    if nobody and owner:
        raise typer.BadParameter("takes no owner", param_hint="--nobody")
    method, body = ("DELETE", None) if nobody else ("PUT", {"owner": owner})
    _print(client.call(method, _path(incident_id, "owner"), body), json)


def print_record(record: Json) -> None:
    said = record["feedback"] or {}
    lines = (
        record["owner"] and f"Owner: {record['owner']}",
        said.get("cause") and f"Cause, confirmed by {said['by']}: {said['cause']}",
        "The first suspect was wrong." if said.get("first_suspect_was_right") is False else "",
        said.get("fix") and f"Fix: {said['fix']}",
    )
    for line in filter(None, lines):
        output.say(output.one_line(line))


def _print(record: Json, json: bool) -> None:
    if json:
        output.as_json(record)
    else:
        output.say(f"Recorded on {record['incident_id']}.")
        print_record(record)


def _path(incident_id: str, part: str) -> str:
    return f"/api/incidents/{path_part(incident_id)}/{part}"
