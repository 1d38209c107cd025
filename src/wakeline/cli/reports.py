"""`wakeline incidents postmortem`, `wakeline handover` and `wakeline figures`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.cli import output
from wakeline.cli.commands import IncidentArgument, JsonOption, path_part, with_client
from wakeline.model.durations import SECOND, length_of_time
from wakeline.model.values import counted

if TYPE_CHECKING:
    from wakeline.cli.client import Client

LastOption = Annotated[str, typer.Option(help="How far back, such as 8h or 7d.")]
ProjectOption = Annotated[str | None, typer.Option(help="Only this project's.")]


@with_client
def postmortem(client: "Client", incident_id: IncidentArgument) -> None:
    """Print the draft of a postmortem, in Markdown."""
    reply = client.get(f"/api/incidents/{path_part(incident_id)}/postmortem")
    output.document(reply["markdown"].encode())


@with_client
def handover(
    client: "Client",
    last: LastOption = "12h",
    project: ProjectOption = None,
    json: JsonOption = False,
) -> None:
    """Print what the next shift has to know, in Markdown."""
    reply = client.get("/api/handover", last=last, project=project)
    if json:
        output.as_json(reply)
    else:
        output.document(reply["markdown"].encode())


@with_client
def figures(
    client: "Client",
    last: LastOption = "30d",
    project: ProjectOption = None,
    json: JsonOption = False,
) -> None:
    """Print how often the first suspect was right, response times, and the noisiest triggers."""
    reply = client.get("/api/figures", last=last, project=project)
    if json:
        output.as_json(reply)
        return
    first, per_wake = reply["first_suspect"], reply["firings_per_wake"]
    judged = f"{first['right']:,} of {first['with_feedback']:,} with feedback"
    sent = f"{counted(reply['firings'], 'firing')}, {counted(reply['wakes'], 'wake')}"
    output.table(
        [],
        [
            ("Incidents", f"{reply['incidents']:,}", f"since {output.moment(reply['since'])}"),
            ("First suspect right", _spelled(first["share"], ".0%"), judged),
            ("Firings per wake", _spelled(per_wake, ",.1f"), sent),
            ("Time to acknowledge", *_median(reply["time_to_acknowledge"])),
            ("Time to resolve", *_median(reply["time_to_resolve"])),
        ],
    )
    if noisiest := reply["noisiest_triggers"]:
        output.say()
        output.table(
            ["NOISIEST TRIGGER", "FIRINGS", "INCIDENTS OPENED"],
            [(one["trigger"], one["firings"], one["incidents_opened"]) for one in noisiest],
        )


def _spelled(number: float | None, style: str) -> str | None:
    return None if number is None else format(number, style)


def _median(timing: dict[str, Any]) -> tuple[str | None, str]:
    seconds = timing["median_seconds"]
    took = None if seconds is None else length_of_time(round(seconds * SECOND))
    return took, f"the median of {timing['incidents']:,}"
