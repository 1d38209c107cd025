"""`wakeline incidents` and `wakeline why`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output, records
from wakeline.cli.commands import (
    IncidentArgument,
    JsonOption,
    ListsByDefault,
    path_part,
    with_client,
)
from wakeline.cli.events import time_or_age
from wakeline.cli.firings import fate, sort_of
from wakeline.model.values import counted

if TYPE_CHECKING:
    from wakeline.cli.client import Client

Json = dict[str, Any]

app = typer.Typer(cls=ListsByDefault, help="List incidents, show one, or act on one.")

_PATH = "/api/incidents"
_STATE_STYLES = {"open": "red", "acknowledged": "yellow", "resolved": "green"}

ByOption = Annotated[str | None, typer.Option(help="Who does it. Unset: the key's name.")]


@app.command("list")
@with_client
def list_incidents(
    client: "Client",
    only_open: Annotated[bool, typer.Option("--open", help="Only unresolved ones.")] = False,
    trigger: Annotated[str | None, typer.Option(help="Only this trigger's.")] = None,
    service: Annotated[str | None, typer.Option(help="Only this service's.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=500, help="How many.")] = 20,
    before: Annotated[str | None, typer.Option(help="Only those older than this id.")] = None,
    json: JsonOption = False,
) -> None:
    """List incidents, newest first. `list` may be left out."""
    state = "open" if only_open else None
    incidents = client.get(
        _PATH, limit=limit, before=before, state=state, trigger=trigger, service=service
    )
    if json:
        output.as_json(incidents)
    elif incidents:
        print_incidents(incidents)
    else:
        output.note("No open incidents." if only_open else "No incidents.")


@app.command()
@with_client
def show(client: "Client", incident_id: IncidentArgument, json: JsonOption = False) -> None:
    """Print an incident with its cause, members and history. `show` may be left out."""
    incident = client.get(f"{_PATH}/{path_part(incident_id)}")
    _print_one(incident, json)
    if json:
        return
    if cause := incident["cause"]:
        is_refuted = (incident["feedback"] or {}).get("first_suspect_was_right") is False
        lead = "Wrongly suspected" if is_refuted else "Likeliest cause"
        output.say(output.one_line(f"{lead}: {cause['entity']}: {cause['text']}"))
        if cause["dispatch_id"]:
            output.say(f"Its briefing: wakeline firings {cause['dispatch_id']}")
    if names := [one["entity"] for one in incident["suspects"]]:
        output.say(output.one_line(f"Suspects: {', '.join(names)}"))
    records.print_record(incident)
    for note in incident["notes"]:
        output.say(output.one_line(f"{output.moment(note['at'])} {note['by']}: {note['text']}"))
    firings, wakes = incident["firing_count"], incident["incident_wakes"]
    output.say(f"{counted(firings, 'firing')}, {counted(wakes, 'wake')} by incident\n")
    _print_members(incident)
    output.say()
    output.table(
        ["WHEN", "WHAT"], [(output.moment(one["at"]), _note(one)) for one in incident["history"]]
    )
    if sent := incident["firings"][::-1]:
        output.say()
        output.table(
            ["SENT", "ID", "WHAT", "KEY", "DELIVERY"],
            [
                (output.moment(f["fired_at"]), f["dispatch_id"], sort_of(f), f["key"], fate(f))
                for f in sent
            ],
        )


@app.command()
@with_client
def acknowledge(
    client: "Client", incident_id: IncidentArgument, by: ByOption = None, json: JsonOption = False
) -> None:
    """Stop an incident's further wakes. Its resolved notice is still sent."""
    _print_one(client.post(f"{_PATH}/{path_part(incident_id)}/acknowledge", {"by": by}), json)


@app.command()
@with_client
def resolve(
    client: "Client", incident_id: IncidentArgument, by: ByOption = None, json: JsonOption = False
) -> None:
    """Close an incident. If the condition holds again, that is a new one."""
    _print_one(client.post(f"{_PATH}/{path_part(incident_id)}/resolve", {"by": by}), json)


@app.command()
@with_client
def silence(
    client: "Client",
    incident_id: IncidentArgument,
    duration: Annotated[str, typer.Option("--for", help="How long, such as 2h.")],
    reason: Annotated[str, typer.Option(help="Why.")] = "",
    json: JsonOption = False,
) -> None:
    """Silence an incident's open members. One that joins later still wakes."""
    body = {"duration": duration, "reason": reason}
    made = client.post(f"{_PATH}/{path_part(incident_id)}/silence", body)
    if json:
        output.as_json(made)
    else:
        output.say(
            f"{counted(len(made['silences']), 'silence')} until {output.moment(made['until'])}"
        )


@app.command()
@with_client
def merge(
    client: "Client",
    incident_id: IncidentArgument,
    into: Annotated[str, typer.Option(help="The id of the incident that stays.")],
    by: ByOption = None,
    json: JsonOption = False,
) -> None:
    """Move an incident's members into another open incident."""
    body = {"into": into, "by": by}
    _print_one(client.post(f"{_PATH}/{path_part(incident_id)}/merge", body), json)


@app.command()
@with_client
def split(
    client: "Client",
    incident_id: IncidentArgument,
    members: Annotated[list[str], typer.Argument(help="Their services, keys or ids.")],
    by: ByOption = None,
    json: JsonOption = False,
) -> None:
    """Make a new incident of some members. It wakes the subscribers by incident."""
    body = {"members": members, "by": by}
    _print_one(client.post(f"{_PATH}/{path_part(incident_id)}/split", body), json)


for command in (records.feedback, records.note, records.own):
    app.command()(command)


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
        output.say(output.one_line(f"Its last incident: {_summary(incident)}"))
    if last := reply["last_firing"]:
        told = "" if last["text"] == reply["text"] else f" {last['text']}"
        output.say(output.one_line(f"Its last firing: {last['dispatch_id']}{told and '.'}{told}"))


def print_incidents(incidents: list[Json]) -> None:
    output.table(
        ["OPENED", "INCIDENT", "SEVERITY", "STATE", "FIRINGS", "WAKES", "TITLE"],
        [
            (
                output.moment(one["opened_at"]),
                one["incident_id"],
                one["severity"],
                _state(one),
                *(one[name] for name in ("firing_count", "incident_wakes", "title")),
            )
            for one in incidents
        ],
    )


def _print_members(incident: Json) -> None:
    members = incident["members"]
    output.table(
        ["JOINED", "MEMBER", "ALERT", "KEY", "CONDITION", "WHY IT JOINED"],
        [
            (
                output.moment(one["joined_at"]),
                *(one[name] for name in ("member_id", "name", "key")),
                "holds" if one["holding"] else "over" if one["ended_at"] else "clear",
                one["reason"] or "it opened the incident",
            )
            for one in members
        ],
    )
    if (more := incident["entities"] - len({one["key"] for one in members})) > 0:
        output.say(f"and {counted(more, 'more entity', 'more entities')}")


def _print_one(incident: Json, json: bool) -> None:
    if json:
        output.as_json(incident)
    else:
        output.say(output.one_line(_summary(incident)), _state(incident)[1])


def _summary(incident: Json) -> str:
    facts = f"{incident['severity']}, {_state(incident)[0]}"
    return f"{incident['incident_id']} {incident['title']} ({facts})"


def _state(incident: Json) -> tuple[str, str]:
    state = incident["state"]
    details = {
        "acknowledged": f" by {incident['acknowledged_by']}",
        "resolved": f" at {output.moment(incident['resolved_at'])} ({incident['ending']})",
    }
    return state + details.get(state, ""), _STATE_STYLES[state]


def _note(note: Json) -> str:
    parts = (
        note["member"] and f"{note['member']}:",
        note["what"].replace("_", " "),
        note["detail"] and f"({note['detail']})",
        note["until"] and f"until {output.moment(note['until'])}",
        note["count"] > 1 and f"x {note['count']:,}",
    )
    return " ".join(filter(None, parts))
