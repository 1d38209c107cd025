"""`wakeline incidents` and `wakeline why`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import JsonOption, ListsByDefault, path_part, with_client
from wakeline.cli.events import time_or_age
from wakeline.cli.firings import fate

if TYPE_CHECKING:
    from wakeline.cli.client import Client

Json = dict[str, Any]

app = typer.Typer(cls=ListsByDefault, help="List incidents, show, acknowledge or resolve one.")

_PATH = "/api/incidents"
_STATE_STYLES = {"open": "red", "acknowledged": "yellow", "resolved": "green"}

IdArgument = Annotated[str, typer.Argument(help="The incident's id, as the list shows it.")]
ByOption = Annotated[str | None, typer.Option(help="Who does it. Unset: the key's name.")]


@app.command("list")
@with_client
def list_incidents(
    client: "Client",
    only_open: Annotated[bool, typer.Option("--open", help="Only unresolved ones.")] = False,
    trigger: Annotated[str | None, typer.Option(help="Only this trigger's.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=500, help="How many.")] = 20,
    before: Annotated[str | None, typer.Option(help="Only those older than this id.")] = None,
    json: JsonOption = False,
) -> None:
    """List incidents, newest first. `list` may be left out."""
    state = "open" if only_open else None
    incidents = client.get(_PATH, limit=limit, before=before, state=state, trigger=trigger)
    if json:
        output.as_json(incidents)
    elif incidents:
        print_incidents(incidents)
    else:
        output.note("No open incidents." if only_open else "No incidents.")


@app.command()
@with_client
def show(client: "Client", incident_id: IdArgument, json: JsonOption = False) -> None:
    """Print an incident with its history, entities and firings. `show` may be left out."""
    incident = client.get(f"{_PATH}/{path_part(incident_id)}")
    _print_one(incident, json)
    if json:
        return
    output.say()
    output.table(
        ["WHEN", "WHAT"], [(output.moment(one["at"]), _note(one)) for one in incident["history"]]
    )
    output.say()
    output.table(
        ["JOINED", "ENTITY", "CONDITION"],
        [
            (output.moment(one["joined_at"]), one["key"], "holds" if one["holding"] else "clear")
            for one in incident["members"]
        ],
    )
    if more := incident["entities"] - len(incident["members"]):
        output.say(f"and {more:,} more")
    if firings := incident["firings"][::-1]:
        output.say()
        output.table(
            ["SENT", "ID", "WHAT", "DELIVERY"],
            [
                (output.moment(f["fired_at"]), f["dispatch_id"], f["notice"] or "wake", fate(f))
                for f in firings
            ],
        )


@app.command()
@with_client
def acknowledge(
    client: "Client", incident_id: IdArgument, by: ByOption = None, json: JsonOption = False
) -> None:
    """Stop an incident's further wakes. Its resolved notice is still sent."""
    _print_one(client.post(f"{_PATH}/{path_part(incident_id)}/acknowledge", {"by": by}), json)


@app.command()
@with_client
def resolve(
    client: "Client", incident_id: IdArgument, by: ByOption = None, json: JsonOption = False
) -> None:
    """Close an incident. If the condition holds again, that is a new one."""
    _print_one(client.post(f"{_PATH}/{path_part(incident_id)}/resolve", {"by": by}), json)


@with_client
def why(
    client: "Client",
    trigger: Annotated[str, typer.Argument(help="The trigger's name.")],
    entity: Annotated[str, typer.Argument(help="As a firing's key, such as checkout.")],
    at: Annotated[
        str | None, typer.Option(help="A time (UTC if it has no zone), or an age such as 2h.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Say why a trigger did, or did not, wake anyone for an entity."""
    path = f"/api/triggers/{path_part(trigger)}/why"
    reply = client.get(path, entity=entity, at=time_or_age(at, "--at"))
    if json:
        output.as_json(reply)
        return
    output.say(output.one_line(f"{reply['answer']}: {reply['text']}"))
    if incident := reply["incident"]:
        output.say(f"Its last incident: {incident['incident_id']}, {_state(incident)[0]}")
    if last := reply["last_firing"]:
        told = "" if last["text"] == reply["text"] else f" {last['text']}"
        output.say(output.one_line(f"Its last firing: {last['dispatch_id']}{told and '.'}{told}"))


def print_incidents(incidents: list[Json]) -> None:
    output.table(
        ["OPENED", "INCIDENT", "TRIGGER", "KEY", "ENTITIES", "WAKES", "STATE"],
        [
            (
                output.moment(one["opened_at"]),
                *(one[name] for name in ("incident_id", "trigger", "key", "entities", "wakes")),
                _state(one),
            )
            for one in incidents
        ],
    )


def _print_one(incident: Json, json: bool) -> None:
    if json:
        output.as_json(incident)
    else:
        state, style = _state(incident)
        subject = f"{incident['incident_id']} of {incident['trigger']} for {incident['key']}"
        output.say(output.one_line(f"{subject}: {state}"), style)


def _state(incident: Json) -> tuple[str, str]:
    state = incident["state"]
    details = {
        "acknowledged": f" by {incident['acknowledged_by']}",
        "resolved": f" at {output.moment(incident['resolved_at'])} ({incident['ending']})",
    }
    return state + details.get(state, ""), _STATE_STYLES[state]


def _note(note: Json) -> str:
    parts = (
        note["what"].replace("_", " "),
        note["detail"] and f"({note['detail']})",
        note["until"] and f"until {output.moment(note['until'])}",
        note["count"] > 1 and f"x {note['count']:,}",
    )
    return " ".join(filter(None, parts))
